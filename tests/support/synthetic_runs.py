"""Saves runs whose predictions a test chooses, with no training and no dataset."""

from pathlib import Path

import numpy as np
import pandas as pd

from cilbench import Settings
from cilbench.results.index import PREDICTIONS, RECORD, Identity, Listing
from cilbench.results.records import Record, SessionRecord
from cilbench.results.saved_predictions import RANKS, UNKNOWN


def save_run(out, method, answers, families, ends, seed=0, seconds=1.0, changes=None, **record):
    """`answers` has the columns session, id, family, taken_for and, optionally, group."""
    identity = Identity(dataset="made-up", protocol="default", method=method, seed=seed)
    listing = Listing(identity=identity, folder=identity.folder(Path(out).name), requested=1)
    folder = Path(out, listing.folder)
    folder.mkdir(parents=True)
    label_of = {family: label for label, family in enumerate(families)}
    table = answers.assign(
        label=answers["family"].map(label_of),
        **dict.fromkeys(RANKS, -1) | {RANKS[0]: answers["taken_for"].map(label_of)},
        twin=False,
        before=-1,
        confidence=np.float32(1),
        distance=np.nan,
    )
    table = table.drop(columns=["family", "taken_for"]).sort_values(["session", "label"])
    table.to_parquet(folder / PREDICTIONS, index=False)
    table[["session", "confidence"]][:0].to_parquet(folder / UNKNOWN, index=False)
    costs = {} if record.get("role") == "outside" else {"seconds": seconds, "retained_bytes": 10**6}
    defaults = {
        **{"title": method, "role": "baseline", "fingerprint": "0", "synthetic": True},
        "settings": Settings(seed=seed, **changes or {}).model_dump(mode="json"),
        **{"config": {}, "device": "cpu", "versions": {}, "order": "name", "periods": None},
        **{"view": "table", "kind": "values", "inputs": "0", "shape": [1], "families": families},
        "sessions": [SessionRecord(families=end, **costs) for end in ends],
    }
    (folder / RECORD).write_text(Record(**defaults | record).model_dump_json(), "utf-8")
    listing.save(Path(out))


def answers_of(samples, families, ends, is_right):
    """Each session tests the families seen so far. A wrong answer is one of the first two."""
    other = np.where(samples["family"] == families[0], families[1], families[0])
    table = samples.assign(taken_for=samples["family"].where(is_right, other))
    sessions = (
        table[table["family"].isin(families[:end])].assign(session=number)
        for number, end in enumerate(ends)
    )
    return pd.concat(sessions, ignore_index=True)


def save_methods(out, accuracies, families=("a", "b", "c"), size=600, **record):
    """A run per method. Each is right on all that a less accurate one is right on."""
    random, ends = np.random.default_rng(0), [2, len(families)]
    samples = pd.DataFrame({"family": np.resize(families, size), "group": np.arange(size)})
    samples["id"], difficulty = samples["group"].astype(str), random.permutation(size) / size
    for method, accuracy in accuracies.items():
        answers = answers_of(samples, families, ends, difficulty < accuracy)
        save_run(out, method, answers, list(families), ends, **record)
