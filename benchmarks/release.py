"""Times whole comparisons beside another release's, each in a new process from a cold cache.

PYTHON is that of an environment with the other release in it. Each release builds its own copy of
the dataset. Imports are timed apart. OMP_NUM_THREADS sets the number of threads.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import scratch
from proportions import paper_epochs

BASELINES = ("simplecil", "replay", "icarl", "bic", "foster", "lwf")
THREE = ("replay", "icarl", "lwf")


class Work(NamedTuple):
    dataset: str
    file: str
    methods: tuple[str, ...]
    protocol: str
    settings: dict
    jobs: int | None = None


ON_IMAGES = {"image_size": 64, "batch_size": 128, "memory": 2000}
WORK = {
    "reference": Work("andmal2020", "andmal2020_dynamic.csv.gz", BASELINES, "reference", {}),
    "table": Work(
        "andmal2020",
        "andmal2020_dynamic.csv.gz",
        BASELINES,
        "reference",
        paper_epochs(5, BASELINES),
    ),
    "images": Work("amd3", "amd3_64.npz", THREE, "quick", ON_IMAGES | paper_epochs(25, THREE)),
}

PROGRAM = """
import json, sys, time
dataset, file, methods, protocol, settings, jobs = json.loads(sys.argv[1])
began = time.perf_counter()
import cilbench
cilbench.Strategy
imports = time.perf_counter() - began
cilbench.build(dataset, file)
began = time.perf_counter()
options = {"protocol": protocol, "settings": settings, "jobs": jobs}
results = cilbench.compare(methods, dataset, device="cpu", **options)
seconds = time.perf_counter() - began
top1 = results.groupby("method")["top1"].mean().to_dict()
print(json.dumps({"imports": imports, "seconds": seconds} | top1))
"""


def run(work: Work, python: Path) -> dict:
    scratch.remove("cache", "datasets", "results")
    command = [python, "-c", PROGRAM, json.dumps(work)]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=Path)
    parser.add_argument("data", type=Path, help="the folder with the corpora")
    parser.add_argument("work", nargs="*", help=f"of {', '.join(WORK)}")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--fp32", action="store_true", help="also time this release without bf16")
    parser.add_argument("--jobs", type=int, help="run this many jobs at once, on either side")
    options = parser.parse_args()
    theirs, ours, data = options.python.absolute(), Path(sys.executable), options.data.resolve()
    sides = {"other release": (theirs, {}), "this release": (ours, {})}
    if options.fp32:
        sides["this release, fp32"] = ours, {"precision": "fp32"}
    scratch.move_in()
    for name in options.work or WORK:
        work, rows = WORK[name], []
        for seed in range(options.rounds):
            for side, (python, own) in sides.items():
                settings = work.settings | own | {"seed": seed}
                given = work._replace(
                    file=str(data / work.file), settings=settings, jobs=options.jobs
                )
                rows.append({"seed": seed, "side": side} | run(given, python))
        table = pd.DataFrame(rows).set_index(["seed", "side"])
        table.insert(2, "ratio", table["seconds"].xs("other release", level=1) / table["seconds"])
        print(f"\n{name}\n{table.round(2).to_string()}", flush=True)


if __name__ == "__main__":
    main()
