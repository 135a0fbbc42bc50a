"""Times cilbench beside stock Avalanche on a GPU, under the `paper` protocol, on synthetic images.

`steps` is the speed of base training, once its first epoch is over. `comparison` is the whole of
Replay, iCaRL and LwF for a share of the paper's epochs: of the paper's six baselines, these are the
ones that Avalanche can run.
"""

import argparse
import statistics
import sys
import time

import scratch
import stock
import torch
from proportions import paper_epochs
from synthetic import build_synthetic
from training import our_comparison, timed

from cilbench.running.execution import Execution
from cilbench.running.setups import Setup
from cilbench.training import SupervisedPlugin

METHODS = ("replay", "icarl", "lwf")
OURS = {"cilbench": {"compile": False}, "cilbench, compiled": {"compile": True}}


class EpochTimer(SupervisedPlugin):
    def __init__(self) -> None:
        super().__init__()
        self.seconds: list[float] = []

    def before_training_epoch(self, strategy, **kwargs) -> None:
        self.began = time.perf_counter()

    def after_training_epoch(self, strategy, **kwargs) -> None:
        torch.cuda.synchronize()
        self.seconds.append(time.perf_counter() - self.began)


def steps(settings: dict, epochs: int) -> None:
    settings, timers = settings | {"base.epochs": epochs}, {"Avalanche": EpochTimer()}
    stock.run("finetune", "synthetic", "paper", settings, "cuda", 1, (timers["Avalanche"],))
    for side, own in OURS.items():
        execution, timers[side] = Execution("cuda"), EpochTimer()
        [job] = Setup.of("synthetic", "paper", settings | own).jobs(["finetune"], execution)
        samples = job.stream.sessions[0].train
        job.base_model.trained_on(samples, execution.devices[0], [timers[side]])
    theirs = statistics.median(timers["Avalanche"].seconds[1:])
    for side, timer in timers.items():
        first, usual = timer.seconds[0], statistics.median(timer.seconds[1:])
        print(
            f"  {side}: {len(samples) / usual:,.0f} images a second, {theirs / usual:.2f}x; "
            f"the first epoch takes {first - usual:.1f} s longer"
        )


def comparison(settings: dict, divisor: int) -> None:
    settings, theirs = settings | paper_epochs(divisor, METHODS), 0.0
    options = {"dataset": "synthetic", "protocol": "paper", "device": "cuda"}
    for method in METHODS:
        seconds, top1 = timed(stock.run, method, settings=settings, sessions=None, **options)
        print(f"  Avalanche, {method}: {seconds:.1f} s, average top-1 {top1:.1f}")
        theirs += seconds
    for side, own in OURS.items():
        seconds, top1 = timed(our_comparison, METHODS, settings=settings | own, **options)
        print(f"  {side}: {seconds:.1f} s, {theirs / seconds:.2f}x, average top-1 {top1:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="+", choices=["steps", "comparison"])
    parser.add_argument("--samples", type=int, default=24_000)
    parser.add_argument("--side", type=int, default=256)
    parser.add_argument("--epochs", type=int, default=3, help="for steps")
    parser.add_argument("--divisor", type=int, default=25, help="of the paper's epochs")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    scratch.move_in()
    build_synthetic(options.samples, options.side)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    settings = {"image_size": options.side}
    for work in options.work:
        print(f"{work}, on {options.samples:,} synthetic images of {options.side}x{options.side}")
        if work == "steps":
            steps(settings, options.epochs)
        else:
            comparison(settings, options.divisor)


if __name__ == "__main__":
    main()
