"""Groups runs into those that may share a table: the same data under the same settings."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import unknown
from ..layers import flatten
from ..storage import fingerprint
from . import metrics
from .runs import HARDLY_LEARNED, Identity, Record, Run, spell


@dataclass(frozen=True, eq=False)
class Entry:
    """One method with one configuration: a row of a table, with a run per seed."""

    label: str
    runs: list[Run]

    @property
    def identity(self) -> Identity:
        return self.runs[0].identity

    @property
    def record(self) -> Record:
        return self.runs[0].record

    def curves(self, metric: str) -> NDArray[np.float64]:
        """By seed (rows) and session (columns)."""
        return np.stack([run.curves[metric] for run in self.runs])

    def curve(self, metric: str) -> list[float]:
        return [metrics.mean(seeds) for seeds in self.curves(metric).T]

    def by_seed(self, figure: str) -> dict[int, float]:
        return {run.identity.seed: run.summary[figure] for run in self.runs}

    def values(self, figure: str) -> list[float]:
        return list(self.by_seed(figure).values())

    def mean(self, figure: str) -> float:
        return metrics.mean(self.values(figure))

    @property
    def hardly_learns_added(self) -> bool:
        return self.mean("last_added_macro_recall") < HARDLY_LEARNED


@dataclass(frozen=True, eq=False)
class Comparison:
    """`name` is unique in a report and safe in a file name. `reference` is measured against."""

    name: str
    title: str
    entries: list[Entry]
    reference: Entry | None

    @property
    def identity(self) -> Identity:
        return self.entries[0].identity

    @property
    def record(self) -> Record:
        return self.entries[0].record

    @property
    def featured(self) -> Entry:
        """The reference or, with none, the most accurate method that is no bound."""
        return self.reference or max(
            self.entries,
            key=lambda entry: (entry.record.role != "bound", entry.mean("average_top1")),
        )

    @property
    def sessions(self) -> list[str]:
        longest = max(len(entry.record.sessions) for entry in self.entries)
        return self.record.periods or [str(number) for number in range(longest)]


@dataclass(frozen=True)
class Report:
    """What a report writer is given. `against` names the method that others are tested against."""

    runs: Sequence[Run]
    against: str | None = None

    def __post_init__(self) -> None:
        methods = {run.identity.method for run in self.runs}
        if self.against and self.against.lower() not in methods:
            raise unknown("method among these runs", self.against, methods)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return self._group([run for run in self.runs if not run.identity.study])

    @cached_property
    def studies(self) -> list[Comparison]:
        return self._group([run for run in self.runs if run.identity.study])

    def _group(self, runs: list[Run]) -> list[Comparison]:
        groups = _grouped(runs, lambda run: (_name(run), fingerprint(_conditions(run))[:6]))
        namesakes = Counter(name for name, _ in groups)
        return [
            self._comparison(
                name if namesakes[name] == 1 else f"{name}-{key}", members, namesakes[name] > 1
            )
            for (name, key), members in groups.items()
        ]

    def _comparison(self, name: str, runs: list[Run], has_namesakes: bool) -> Comparison:
        common = _common_changes(runs)
        entries = []
        for members in _grouped(runs, _configuration).values():
            first = members[0]
            own = {key: value for key, value in first.identity.changes.items() if key not in common}
            by_seed = {run.identity.seed: run for run in members}
            label = first.record.title + (f" ({spell(own)})" if own else "")
            entries.append(Entry(label, [by_seed[seed] for seed in sorted(by_seed)]))
        entries = _told_apart(entries)
        reference = next(filter(self._is_reference, entries), None)
        return Comparison(name, _title(runs[0], common, has_namesakes), entries, reference)

    def _is_reference(self, entry: Entry) -> bool:
        if self.against:
            return entry.identity.method == self.against.lower()
        return entry.record.role == "proposed"


def _grouped(runs: Iterable[Run], key: Callable[[Run], Hashable]) -> dict[Any, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return groups


def _name(run: Run) -> str:
    parts = [run.identity.dataset, "synthetic" * run.record.synthetic, run.identity.study]
    return re.sub(r"[^a-z0-9]+", "-", "-".join(filter(None, parts)))


def _conditions(run: Run) -> list[Any]:
    """What runs in one table have in common: all but the seed and what their study varies."""
    name, varied = run.identity, {"seed", *run.identity.studied}
    settings = {
        key: value for key, value in flatten(run.record.settings).items() if key not in varied
    }
    return [name.dataset, run.record.fingerprint, name.protocol, name.study, settings]


def _common_changes(runs: list[Run]) -> dict[str, str]:
    """Those made to every run that has the setting. They go in the title, and others in a row."""
    changes = {key: value for run in runs for key, value in run.identity.changes.items()}
    for run in runs:
        has = {*run.record.config, *flatten(run.record.settings)}
        changes = {
            key: value
            for key, value in changes.items()
            if key not in has or run.identity.changes.get(key) == value
        }
    return changes


def _configuration(run: Run) -> Hashable:
    return (
        run.identity.method,
        spell(run.identity.levels),
        fingerprint(run.record.config),
        run.record.code,
    )


def _told_apart(entries: list[Entry]) -> list[Entry]:
    """Equal labels hide different code, or protocol files: add a hash of the difference."""
    uses = Counter((entry.label, spell(entry.identity.levels)) for entry in entries)
    return [
        Entry(f"{entry.label} [{fingerprint(_configuration(entry.runs[0]))[:4]}]", entry.runs)
        if uses[entry.label, spell(entry.identity.levels)] > 1
        else entry
        for entry in entries
    ]


def _title(run: Run, changes: dict[str, str], has_namesakes: bool) -> str:
    record, base = run.record, run.record.sessions[0].families
    details = ["synthetic data"] * record.synthetic
    details += [f"{base}+{len(record.families) - base} families"] * (
        "plan" not in run.identity.studied
    )
    details.append(f"protocol {run.identity.protocol}")
    details += [
        f"{key}={value}" for key, value in changes.items() if key not in ("evaluate", "plan")
    ]
    if record.settings["evaluate"] == "validation":
        details.append("validation data")
    if record.settings["order"] == "date" and record.order != "date":
        details.append(f"ordered by {record.order} for lack of dates")
    if has_namesakes:
        details.append(f"data {record.fingerprint[:6]}")
    return f"{run.identity.dataset} ({', '.join(details)})"
