"""Checks that a method keeps to what the few-shot and dated schedules give it."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import torch

from .. import api, registry
from ..data.stream import Stream
from ..results.runs import Run
from ..running.labelling import Labelling
from ..running.request import Request
from ..running.sweep import Sweep
from ..training.base_features import BaseFeatures
from .trial import Trial, clustered_rows, require, trial_of

DEBUTS = (2010, 2010, 2011, 2012)
LAST_YEAR, PER_YEAR, BUDGET = 2013, 12, 9


def runs_on_few_shots(method: str | Path) -> None:
    with trial_of(method) as trial:
        trial.settings["shots"] = 2
        trial.trained()


def sees_no_later_period(method: str | Path) -> None:
    """The samples of 2012 are spoilt, which must not change what the model of 2010 predicts."""
    table = _dated_table()
    spoilt = table.copy()
    spoilt.loc[table["year"] >= 2012, ["f0", "f1"]] *= -9
    with trial_of(method) as trial:
        first, second = (_run(trial, each, {}).predictions() for each in (table, spoilt))
        same = first.query("session == 0").equals(second.query("session == 0"))
        require(same, "a later period must have no effect on an earlier session")


def sees_no_label_outside_the_budget(method: str | Path) -> None:
    """The samples that the budget leaves unlabelled are spoilt, which must change no model."""
    if not registry.load("method", str(method)).takes_known_families:
        return
    # Only the honest run could read cached features, which round otherwise than fresh ones.
    with trial_of(method) as trial, mock.patch.object(BaseFeatures, "in_use", nullcontext):
        settings = {"labels_per_period": BUDGET}
        honest = _run(trial, _dated_table(), settings)
        spoilt = _run(trial, _dated_table(), settings, spoil_unlabelled=True)
        models = ((run.folder / "model.safetensors").read_bytes() for run in (honest, spoilt))
        require(len(set(models)) == 1, "the method must learn from its labelled samples alone")


def _dated_table() -> pd.DataFrame:
    rows = [(f, year) for f, debut in enumerate(DEBUTS) for year in range(debut, LAST_YEAR + 1)]
    labels, years = np.repeat(rows, PER_YEAR, axis=0).T
    families = [f"family {label}" for label in labels]
    return pd.DataFrame(clustered_rows(labels)).add_prefix("f").assign(family=families, year=years)


def _run(
    trial: Trial, table: pd.DataFrame, settings: Mapping[str, Any], spoil_unlabelled: bool = False
) -> Run:
    table.to_csv(trial.folder / "dated.csv", index=False)
    api.build("dated", trial.folder / "dated.csv")
    takes_known = registry.load("method", trial.method).takes_known_families
    out = trial.folder / f"out-{spoil_unlabelled}"
    protocol = "drift" if takes_known else "timeline"
    settings = {**trial.settings, **settings}
    sweep = Sweep(Request([trial.method], ["dated"], None, protocol, settings, 1, "cpu", out))
    if spoil_unlabelled:
        _spoil_unlabelled(sweep.jobs[0].stream)
    runs = sweep.execute()
    sweep.execution.failures.raise_any()
    return runs[0]


def _spoil_unlabelled(stream: Stream) -> None:
    """In the stream that the run is about to use. A random choice needs no model."""
    labelling, array = Labelling(stream), stream.sessions[0].train.array.clone()
    for number, session in enumerate(stream.sessions):
        rows, chosen = session.train.rows, labelling.choose(number, None)
        array[rows[~torch.isin(rows, chosen.rows)]] = 99
    stream.sessions = [replace(s, train=replace(s.train, array=array)) for s in stream.sessions]
