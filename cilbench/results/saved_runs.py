"""What the saved runs of strategies and detectors share: names, and which ones are current."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd

from ..config.search import Searched
from ..running.storage import fingerprint, read_versioned
from .index import PREDICTIONS, RECORD, Identity, Listing
from .records import Provenance


@dataclass(frozen=True)
class SavedRun[RecordT: Provenance]:
    identity: Identity
    folder: Path
    record: RecordT
    requested: float
    """When a command last asked for it. A run of format 1 does not say, and has 0."""
    searched: Searched
    definitions: dict[str, str]

    record_class: ClassVar[type[Any]]

    @classmethod
    def open(cls, out: Path, listing: Listing) -> Self:
        folder = out / listing.folder
        record = read_versioned(cls.record_class, folder / RECORD)
        return cls(
            listing.identity,
            folder,
            record,
            listing.requested,
            listing.searched,
            listing.definitions,
        )

    def predictions(self) -> pd.DataFrame:
        return pd.read_parquet(self.folder / PREDICTIONS)

    @property
    def name(self) -> str:
        """Unique to all that the run's results depend on."""
        return self.folder.name

    @property
    def version(self) -> list[Any]:
        """What must be equal for two runs to be repeats of one experiment."""
        settings = {key: value for key, value in self.record.settings.items() if key != "seed"}
        return [self.record.fingerprint, settings, self.record.config, self.record.code]

    def meanings(self) -> dict[Hashable, Any]:
        """What each of the names that it was asked for under stood for at the time."""
        raise NotImplementedError

    def meanings_for_others(self) -> dict[Hashable, Any]:
        """The same of names that its command read, but that only other runs depend on."""
        return {}


def current[RunT: SavedRun[Any]](runs: Iterable[RunT]) -> list[RunT]:
    """Of one folder's runs, those whose names no later run has given another meaning."""
    latest: dict[Hashable, Any] = {}
    kept = []
    for run in sorted(runs, key=lambda run: -run.requested):
        meanings = run.meanings()
        if all(latest.get(name, meaning) == meaning for name, meaning in meanings.items()):
            kept.append(run)
            if run.requested:
                latest = run.meanings_for_others() | latest | meanings
    return kept


def name_columns(runs: Sequence[SavedRun[Any]]) -> list[dict[str, Any]]:
    """Each run's dataset, method, variant and seed, with a hash after a name that is ambiguous."""

    def corpus(run: SavedRun[Any]) -> tuple[Hashable, ...]:
        return run.identity.dataset, run.record.settings.get("duplicates")

    def experiment(run: SavedRun[Any]) -> tuple[Hashable, ...]:
        name = run.identity
        return name.dataset, run.record.fingerprint, name.protocol, name.method, name.variant

    meanings: dict[Hashable, set[str]] = defaultdict(set)
    for run in runs:
        meanings[corpus(run)].add(run.record.fingerprint)
        meanings[experiment(run)].add(fingerprint(run.version))
    rows = [run.identity.columns for run in runs]
    for run, row in zip(runs, rows, strict=True):
        if len(meanings[corpus(run)]) > 1:
            row["dataset"] += f"@{run.record.fingerprint[:6]}"
        if len(meanings[experiment(run)]) > 1:
            row["variant"] += f" @{fingerprint(run.version)[:6]}"
    return rows
