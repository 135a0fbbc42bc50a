"""Times cilbench beside stock Avalanche on the CPU, with the same data, epochs and batch size.

The two sides alternate, each from a cold cache, and each round has a seed of its own.
Comparisons keep the `paper` protocol's proportion of base epochs to later ones.
The table rows need `andmal2020` to be built; the images are synthetic.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import pandas as pd
import scratch
import stock
from proportions import paper_epochs

import cilbench
from cilbench.datasets import demo

METHODS = ("finetune", "replay", "lwf", "icarl")
SHARED = "all four"


class Work(NamedTuple):
    dataset: str
    protocol: str
    settings: dict
    base_only: bool = False


def images(size: int) -> dict:
    return {"image_size": size, "batch_size": 128}


TABLE = Work("andmal2020", "reference", paper_epochs(10, METHODS))
WORK = {
    "table": TABLE,
    "table-base": TABLE._replace(base_only=True),
    "32": Work("images", "quick", paper_epochs(25, METHODS)),
    "64-base": Work("images", "quick", images(64) | {"base.epochs": 20}, base_only=True),
    "256-base": Work("images", "quick", images(256) | {"base.epochs": 1}, base_only=True),
}


def our_comparison(methods: tuple[str, ...], dataset: str, **options) -> float:
    return cilbench.compare(methods, dataset, out="out", **options)["top1"].mean()


def our_base(dataset: str, device: str, **options) -> float:
    model = cilbench.strategy("finetune", dataset, device=device, **options).model
    test = cilbench.benchmark(dataset, **options).stream.sessions[0].test
    return 100 * (cilbench.infer(model, test).argmax(dim=1) == test.labels).float().mean().item()


def timed(train: Callable[..., float], *arguments, **options) -> tuple[float, float]:
    scratch.remove("cache/base-models", "out")
    start = time.perf_counter()
    accuracy = train(*arguments, **options)
    return time.perf_counter() - start, accuracy


def one_round(work: Work, seed: int) -> Iterator[tuple[str, str, float, float]]:
    """Each run's side, method, seconds and average top-1."""
    options = {
        "dataset": work.dataset,
        "protocol": work.protocol,
        "settings": work.settings | {"seed": seed},
        "device": "cpu",
    }
    if work.base_only:
        yield "Avalanche", "base", *timed(stock.run, "finetune", sessions=1, **options)
        yield "cilbench", "base", *timed(our_base, **options)
        return
    for method in METHODS:
        yield "Avalanche", method, *timed(stock.run, method, sessions=None, **options)
        yield "cilbench", method, *timed(our_comparison, (method,), **options)
    yield "shared base", SHARED, *timed(our_comparison, METHODS, **options)


def measure(name: str, work: Work, rounds: int, import_seconds: float) -> None:
    runs = pd.DataFrame(
        [(seed, *run) for seed in range(rounds) for run in one_round(work, seed)],
        columns=["seed", "side", "method", "seconds", "top1"],
    )
    seconds = runs.pivot_table("seconds", "seed", "side", aggfunc="sum", sort=False)
    theirs = seconds.pop("Avalanche")
    print(f"\n{name}: Avalanche {theirs.median():.1f} s")
    for side, ours in seconds.items():
        ratios = theirs / ours
        with_imports = (theirs + import_seconds) / (ours + import_seconds)
        print(
            f"  {side}: {ours.median():.1f} s, {ratios.median():.2f}x ({ratios.min():.2f} to "
            f"{ratios.max():.2f}); with imports {with_imports.median():.2f}x"
        )
    accuracies = runs[runs["method"] != SHARED].pivot_table("top1", ["method", "side"], "seed")
    print(accuracies.assign(mean=accuracies.mean(axis=1)).round(1), flush=True)


def time_imports() -> float:
    """Both sides pay this, once per command."""
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import avalanche"], check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", help=f"of {', '.join(WORK)}")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    work = {name: WORK[name] for name in options.work or WORK}
    scratch.move_in(*{each.dataset for each in work.values()} - {"images"})
    corpus = demo.generate("corpus", largest=200)
    cilbench.build("images", corpus, settings={"plan": "9+3", "image_size": 256})
    import_seconds = time_imports()
    print(f"Imports: {import_seconds:.1f} s")
    for name, each in work.items():
        measure(name, each, options.rounds, import_seconds)


if __name__ == "__main__":
    main()
