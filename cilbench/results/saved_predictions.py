"""The files of a run's predictions, and what is measured from them, once in a process."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from numpy.typing import NDArray

from . import bootstrap, metrics
from .index import PREDICTIONS
from .records import Record

UNKNOWN = "unknown.parquet"
RANKS = [f"rank{place + 1}" for place in range(metrics.TOP_K)]
REMEMBERED_RUNS = 4096

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class SavedPredictions:
    """Equal for as long as the files are the same, so that it can be the key of a cache."""

    folder: Path
    written: int
    families: tuple[int, ...]
    """How many each session knows."""
    format: int
    ranks: tuple[str, ...]

    @classmethod
    def of(cls, folder: Path, record: Record) -> "SavedPredictions":
        return cls(
            folder.absolute(),
            (folder / PREDICTIONS).stat().st_mtime_ns,
            tuple(session.families for session in record.sessions),
            record.format,
            tuple(RANKS[:1] if record.is_outside else RANKS),
        )

    def outcomes(self) -> list[metrics.Outcome]:
        tested, unknown = self._tested(), self._unknown()
        # By columns, in which NumPy compares a few long ones much faster.
        ranking = np.stack([tested.pop(rank) for rank in self.ranks]).T
        return [
            metrics.Outcome(
                families,
                tested["label"][rows],
                ranking[rows],
                tested["twin"][rows],
                before=tested["before"][rows],
                confidence=tested["confidence"][rows],
                unknown_confidence=unknown["confidence"][other_rows],
                distances=tested["distance"][rows],
            )
            for families, rows, other_rows in zip(
                self.families, self._by_session(tested), self._by_session(unknown), strict=True
            )
        ]

    def has_groups(self) -> bool:
        return "group" in pq.read_schema(self.folder / PREDICTIONS).names

    def answers(self, by_group: bool) -> tuple[list[bootstrap.Answers], NDArray[Any]]:
        """Those of each session, and the names of the groups: twin groups, or else sample ids."""
        table = self._columns(PREDICTIONS, ["session", "label", RANKS[0]])
        correct = table["label"] == table[RANKS[0]]
        if by_group:
            groups, names = pd.factorize(self._columns(PREDICTIONS, ["group"])["group"])
        else:
            file = pq.ParquetFile(self.folder / PREDICTIONS, read_dictionary=["id"])
            ids = file.read(["id"], use_threads=False)["id"].combine_chunks()
            groups, names = ids.indices.to_numpy(), ids.dictionary.to_numpy(zero_copy_only=False)
        sessions = self._by_session(table)
        return [bootstrap.Answers(groups[rows], correct[rows]) for rows in sessions], names

    def _by_session(self, table: Columns) -> list[slice]:
        starts = table["session"].searchsorted(np.arange(len(self.families) + 1, dtype=np.int32))
        return [slice(*ends) for ends in pairwise(starts)]

    def _tested(self) -> Columns:
        names = ["session", "label", "twin", "before", "confidence", "distance", *self.ranks]
        if self.format > 1:
            return self._columns(PREDICTIONS, names)
        table = pd.read_parquet(self.folder / PREDICTIONS)
        table = table.assign(confidence=np.nan, distance=np.nan)
        table["copy"] = table.groupby(["session", "id"]).cumcount()
        table["before"] = table.groupby(["id", "copy"])[RANKS[0]].shift(fill_value=-1)
        return {name: table[name].to_numpy() for name in names}

    def _unknown(self) -> Columns:
        names = ["session", "confidence"]
        if self.format > 1:
            return self._columns(UNKNOWN, names)
        return dict.fromkeys(names, np.empty(0))

    def _columns(self, file: str, names: list[str]) -> Columns:
        table = pq.ParquetFile(self.folder / file).read(names, use_threads=False)
        return {name: table[name].to_numpy() for name in names}


class Measures(NamedTuple):
    by_session: dict[str, NDArray[np.float64]]
    whole: dict[str, float]


@lru_cache(REMEMBERED_RUNS)
def measured(predictions: SavedPredictions) -> Measures:
    outcomes = predictions.outcomes()
    curves = metrics.per_session(outcomes)
    for curve in curves.values():
        curve.flags.writeable = False
    whole = {
        "forgetting": metrics.forgetting(outcomes),
        "twin_share": 100 * metrics.mean(outcomes[-1].twins),
    }
    return Measures(curves, whole | metrics.by_distance(outcomes[-1]))


@lru_cache(REMEMBERED_RUNS)
def resampled(predictions: SavedPredictions, by_group: bool) -> bootstrap.Resampled:
    return bootstrap.resample(*predictions.answers(by_group))
