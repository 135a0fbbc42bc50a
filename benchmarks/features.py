"""Times each feature through the command line and through Python, on a small and a large table.

The tables are synthetic: 40 families over eight years, with 200 counts per row. Runs are short, so
that all but the training shows. Python's times leave out the imports.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import scratch

import cilbench

FAMILIES, COLUMNS = 40, 200
SHORT = {"base.epochs": 2, "epochs": 1}


def write_table(rows: int) -> None:
    random = np.random.default_rng(0)
    families = random.integers(FAMILIES, size=rows)
    counts = random.poisson(random.gamma(1, 2, (FAMILIES, COLUMNS))[families])
    years = random.integers(2012 + families // 8, 2020)
    table = pd.DataFrame(counts).add_prefix("calls")
    table.head(rows // 10).to_csv("new.csv", index=False)
    named = table.assign(
        family=[f"family{n}" for n in families], date=[f"{y}-06-01" for y in years]
    )
    named.to_csv("table.csv", index=False)


def write_predictions() -> None:
    [run] = cilbench.load_runs(["plain"])
    table = run.predictions()
    table["family"] = np.array(run.record.families)[table["label"]]
    table[["session", "id", "family", "confidence"]].to_csv("guesses.csv", index=False)


def as_options(settings: dict) -> str:
    return " ".join(f"--set {key}={value}" for key, value in settings.items())


def running(out: str, protocol: str, **more) -> tuple[str, Callable]:
    settings = SHORT | more
    return (
        f"run --method replay --dataset mine --protocol {protocol} {as_options(settings)} "
        f"--out {out}",
        lambda: cilbench.run("replay", "mine", protocol=protocol, settings=settings, out=out),
    )


def features() -> Iterator[tuple[str, str, Callable]]:
    """A name, a command, and the same in Python."""
    yield "build", "build mine table.csv", lambda: cilbench.build("mine", "table.csv")
    yield "inspect", "inspect mine", lambda: cilbench.inspect("mine")
    yield "export a CSV", "export mine --out ids.csv", lambda: cilbench.export("mine", "ids.csv")
    yield "export arrays", "export mine --out x.npz", lambda: cilbench.export("mine", "x.npz")
    yield "run", *running("plain", "reference")
    yield "few-shot", *running("shots", "few-shot")
    yield "budget of bytes", *running("bytes", "reference", memory="1MB")
    yield "drift", *running("drift", "drift", labels_per_period=200, labelling="least-confident")
    yield (
        "tune, 4 trials",
        f"tune --method replay --dataset mine --trials 4 {as_options(SHORT)} --out tuning",
        lambda: cilbench.tune("replay", "mine", trials=4, settings=SHORT, out="tuning"),
    )
    write_predictions()
    yield (
        "score",
        "score guesses.csv --dataset mine --name theirs --out scored",
        lambda: cilbench.score("guesses.csv", "mine", "theirs", out="scored"),
    )
    yield "predict a tenth", "predict plain new.csv", lambda: cilbench.predict("plain", "new.csv")
    yield (
        "learn a tenth",
        "learn plain new.csv --family novel --out grown.safetensors",
        lambda: cilbench.learn("plain", "novel", "new.csv", out="grown.safetensors"),
    )
    yield "report", "report plain --format html", lambda: cilbench.report("plain", "html")


def seconds(rows: int, interface: str) -> pd.Series:
    """Every run but the first finds the base model of its stream in the cache, if it shares one."""
    scratch.remove(*(path.name for path in scratch.HOME.iterdir() if path.is_dir()))
    for path in scratch.HOME.iterdir():
        path.unlink()
    write_table(rows)
    times = {}
    for name, command, call in features():
        start = time.perf_counter()
        if interface == "Python":
            call()
        else:
            arguments = [sys.executable, "-m", "cilbench", *command.split()]
            subprocess.run(arguments, check=True, capture_output=True)
        times[name] = time.perf_counter() - start
    return pd.Series(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 200_000])
    options = parser.parse_args()
    scratch.move_in()
    # Once through on a tiny table, so that Python has imported everything.
    seconds(2000, "Python")
    times = {
        (rows, interface): seconds(rows, interface)
        for rows in options.rows
        for interface in ("CLI", "Python")
    }
    print(pd.DataFrame(times).round(1).to_string())


if __name__ == "__main__":
    main()
