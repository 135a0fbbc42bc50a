"""The stream that `export` hands to a method outside cilbench, and that `score` holds it to."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from .. import registry
from ..config.protocols import check_run_keys
from ..data.corpus import unique_ids
from ..data.stream import Stream
from ..errors import CilbenchError
from .idle_settings import refuse_all_but_stream_settings
from .labelling import Labelling
from .setups import Setup


def outside_setup(dataset: str, protocol: str | Path | None, given: Mapping[str, Any]) -> Setup:
    setup = Setup.of(dataset, protocol, given)
    if protocol and str(protocol).lower() not in registry.definitions("protocol"):
        setup.check_keys([])
    else:
        # An installed protocol has no slips, and looking for them would import Avalanche.
        check_run_keys(setup.overrides, {})
    refuse_all_but_stream_settings(setup.overrides, setup.dataset, setup.settings)
    if setup.settings.labels_per_period and setup.settings.labelling != "random":
        raise CilbenchError(
            f"With labelling={setup.settings.labelling} a model chooses its own samples, so the "
            "sessions are not known beforehand. Use --set labelling=random."
        )
    return setup


def stream_of(setup: Setup, seed: int | None = None) -> Stream:
    if seed is not None:
        setup = replace(setup, overrides=setup.overrides | {"seed": seed})
    return Stream(setup.dataset, setup.settings)


def session_tables(stream: Stream) -> list[dict[str, pd.DataFrame]]:
    """Each session's train, test and unknown samples: an id and a label, by row of the dataset."""
    ids = pd.Series(unique_ids(stream.dataset.samples["id"]))
    sessions = []
    for number, (end, scored) in enumerate(zip(stream.ends, stream.schedule.tests, strict=True)):
        train = stream.train_table[stream.train_table["session"] == number]
        if stream.settings.labels_per_period:
            train = train.loc[Labelling(stream).choose(number, None).rows.numpy()]
        is_seen = scored["label"] < end
        parts = {"train": train, "test": scored[is_seen], "unknown": scored[~is_seen]}
        sessions.append(
            {part: table[["label"]].assign(id=ids[table.index]) for part, table in parts.items()}
        )
    return sessions
