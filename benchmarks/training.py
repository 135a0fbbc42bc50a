"""Times cilbench beside stock Avalanche: the same data, epochs, batch size and samples per epoch.

Runs alternate, each from a cold cache. Imports are left out, and timed once apart.
The table rows need `andmal2020` to be built; the images are synthetic.
"""

import argparse
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

began = time.perf_counter()
import stock  # noqa: E402
from cilbench.datasets import demo  # noqa: E402

import cilbench  # noqa: E402
from cilbench.storage import home  # noqa: E402

IMPORT_SECONDS = time.perf_counter() - began
METHODS = ("finetune", "replay", "lwf", "icarl")
IMAGES = {"backbone": "resnet34", "batch_size": 128}
# name: dataset, protocol, settings, whether only the base session is run
CPU_WORK = {
    "table": ("andmal2020", "reference", {}, False),
    "table-base": ("andmal2020", "reference", {}, True),
    "32": ("images", "quick", IMAGES | {"base.epochs": 6}, False),
    "32-base": ("images", "quick", IMAGES | {"base.epochs": 3}, True),
    "64-base": ("images", "quick", IMAGES | {"base.epochs": 2, "image_size": 64}, True),
}
GPU_WORK = {
    "256": ("images", "quick", IMAGES | {"base.epochs": 10, "image_size": 256}, False),
    "256-base": ("images", "quick", IMAGES | {"base.epochs": 10, "image_size": 256}, True),
}


def timed(work: Callable[[], float]) -> tuple[float, float]:
    for folder in (home() / "cache" / "base-models", home() / "out"):
        shutil.rmtree(folder, ignore_errors=True)
    start = time.perf_counter()
    accuracy = work()
    return time.perf_counter() - start, accuracy


def ours(methods: list[str], dataset: str, protocol: str, settings: dict, device: str) -> float:
    options = {"protocol": protocol, "settings": settings, "device": device}
    return cilbench.compare(methods, dataset, out=home() / "out", **options)["top1"].mean()


def our_base(dataset: str, protocol: str, settings: dict, device: str) -> float:
    strategy = cilbench.strategy(
        "finetune", dataset, protocol=protocol, settings=settings, device=device
    )
    benchmark = cilbench.benchmark(dataset, protocol=protocol, settings=settings)
    test = benchmark.stream.sessions[0].test
    return (
        100
        * (cilbench.infer(strategy.model, test).argmax(dim=1) == test.labels).float().mean().item()
    )


def measure(name: str, work: tuple, device: str, repeats: int) -> None:
    *request, base_only = work
    request.append(device)
    rounds = []
    for _ in range(repeats):
        if base_only:
            theirs = [timed(partial(stock.run, "finetune", *request, sessions=1))]
            rounds.append((theirs, [timed(partial(our_base, *request))], None))
            continue
        theirs, alone = [], []
        for method in METHODS:
            theirs.append(timed(partial(stock.run, method, *request, sessions=None)))
            alone.append(timed(partial(ours, [method], *request)))
        rounds.append((theirs, alone, timed(partial(ours, list(METHODS), *request))))

    def seconds(side: int) -> float:
        return statistics.median(sum(taken for taken, _ in each[side]) for each in rounds)

    print(
        f"{name}: Avalanche {seconds(0):.1f} s; cilbench {seconds(1):.1f} s, "
        f"{seconds(0) / seconds(1):.2f}x"
    )
    if not base_only:
        shared = statistics.median(each[2][0] for each in rounds)
        print(f"  with the shared base model {shared:.1f} s, {seconds(0) / shared:.2f}x")
    for method, theirs, mine in zip(
        ["base"] if base_only else METHODS, *rounds[0][:2], strict=True
    ):
        print(
            f"  {method}: {theirs[0]:.1f} s, top-1 {theirs[1]:.1f}; {mine[0]:.1f} s, top-1 "
            f"{mine[1]:.1f}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", help=f"of {', '.join(CPU_WORK | GPU_WORK)}")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    gpu = options.device == "cuda"
    names = options.work or list(GPU_WORK if gpu else CPU_WORK)
    with tempfile.TemporaryDirectory() as scratch:
        if any(name.startswith("table") for name in names):
            cilbench.inspect("andmal2020")
            shutil.copytree(
                home() / "datasets" / "andmal2020", Path(scratch, "datasets", "andmal2020")
            )
        os.environ["CILBENCH_HOME"] = scratch
        corpus = demo.generate(Path(scratch, "corpus"), largest=1000 if gpu else 200)
        cilbench.build("images", corpus, settings={"plan": "9+3", "image_size": 256 if gpu else 64})
        print(f"Imports: {IMPORT_SECONDS:.1f} s")
        for name in names:
            measure(name, (CPU_WORK | GPU_WORK)[name], options.device, options.repeats)


if __name__ == "__main__":
    main()
