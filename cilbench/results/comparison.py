"""The methods of one table: their figures over the seeds, their ranking and their differences."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from . import metrics, statistics
from .index import Identity
from .records import Record
from .runs import HARDLY_LEARNED, Run, sample_noise, without_outsiders
from .statistics import Estimate


@dataclass(frozen=True, eq=False)
class Entry:
    """One method with one configuration: a row of a table, with a run per seed.

    `label` is its name in tables. A `metric` is a key of `Run.curves`, such as "top1", and a
    `figure` is a key of `Run.summary`, such as "average_top1".
    """

    label: str
    runs: list[Run]

    @property
    def identity(self) -> Identity:
        """That of its first run."""
        return self.runs[0].identity

    @property
    def record(self) -> Record:
        """That of its first run."""
        return self.runs[0].record

    def curves(self, metric: str) -> NDArray[np.float64]:
        """A metric by seed (rows) and session (columns)."""
        return np.stack([run.curves[metric] for run in self.runs])

    def curve(self, metric: str) -> list[float]:
        """A metric in each session, as the mean over the seeds."""
        return [metrics.mean(seeds) for seeds in self.curves(metric).T]

    def by_seed(self, figure: str) -> dict[int, float]:
        """A figure of each run, under the run's seed."""
        return {run.identity.seed: run.summary[figure] for run in self.runs}

    def values(self, figure: str) -> list[float]:
        """A figure of each run, in the order of the seeds."""
        return list(self.by_seed(figure).values())

    def mean(self, figure: str) -> float:
        """A figure's mean over the seeds."""
        return metrics.mean(self.values(figure))

    @cached_property
    def accuracy(self) -> Estimate:
        """The average top-1 as `value`, and a 95% `margin` that covers test samples and seeds."""
        seeds = statistics.seed_noise(self.values("average_top1"))
        return Estimate(self.mean("average_top1"), [sample_noise(self.runs), *seeds])

    def lead_over(self, other: "Entry") -> Estimate:
        """Its `accuracy` minus the other's, with a `margin` and a `p_value` that are paired."""
        seeds = statistics.seed_noise_of_difference(
            self.by_seed("average_top1"), other.by_seed("average_top1")
        )
        lead = self.accuracy.value - other.accuracy.value
        return Estimate(lead, [sample_noise(self.runs, minus=other.runs), *seeds])

    @property
    def hardly_learns_added(self) -> bool:
        """Whether its last macro recall on the added families is under `HARDLY_LEARNED`."""
        return self.mean("last_added_macro_recall") < HARDLY_LEARNED


@dataclass(frozen=True)
class Difference:
    """How far one method's accuracy is above another's. `corrected_p` allows for all the pairs."""

    higher: Entry
    lower: Entry
    lead: Estimate
    corrected_p: float

    @property
    def is_significant(self) -> bool:
        return self.corrected_p < statistics.SIGNIFICANCE


@dataclass(frozen=True, eq=False)
class Comparison:
    """The methods that may share a table, since they ran on the same data with the same settings.

    `entries` has an `Entry` per method, and `unfit` those that did not fit in their memory.
    `reference` is the entry that the others are measured against, if there is one. `title` is for
    captions, while `name` is unique in a report and safe in a file name.
    """

    name: str
    title: str
    entries: list[Entry]
    reference: Entry | None
    unfit: list[Entry]

    @property
    def identity(self) -> Identity:
        """That of one of its runs, for what they share, such as `dataset` and `protocol`."""
        return self._typical.identity

    @property
    def record(self) -> Record:
        """That of one of its runs, for what they share, such as `settings` and `periods`."""
        return self._typical.record

    @property
    def featured(self) -> Entry:
        """The reference or, with none, the most accurate method that is no bound."""
        return self.reference or max(
            self.entries,
            key=lambda entry: (entry.record.role != "bound", entry.mean("average_top1")),
        )

    @property
    def sessions(self) -> list[str]:
        """The names of the sessions: their periods on a timeline, or else their numbers."""
        longest = max(len(entry.record.sessions) for entry in self.entries)
        return self.record.periods or [str(number) for number in range(longest)]

    @property
    def ranked(self) -> list[Entry]:
        """The entries, the most accurate first."""
        return sorted(self.entries, key=lambda entry: -entry.mean("average_top1"))

    @cached_property
    def differences(self) -> list[Difference]:
        """For each pair of entries: `higher`, `lower`, their `lead`, and `is_significant`."""
        pairs = list(combinations(self.ranked, 2))
        leads = [higher.lead_over(lower) for higher, lower in pairs]
        corrected = statistics.benjamini_hochberg([lead.p_value for lead in leads])
        return [
            Difference(*pair, lead, p)
            for pair, lead, p in zip(pairs, leads, corrected, strict=True)
        ]

    @property
    def _typical(self) -> Run:
        return without_outsiders(entry.runs[0] for entry in self.entries)[0]
