"""Every metric, in percent, from saved predictions. A metric with no samples is NaN."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

TOP_K = 5


@dataclass(frozen=True)
class Outcome:
    """One session's test: true labels, the best-ranked labels, and twins of training inputs."""

    families: int
    labels: NDArray[np.int64]
    ranking: NDArray[np.int64]
    twins: NDArray[np.bool_]

    @cached_property
    def correct(self) -> NDArray[np.bool_]:
        return np.equal(self.ranking[:, 0], self.labels)

    @cached_property
    def confusion(self) -> NDArray[np.int64]:
        """Counts by true family (rows) and predicted family (columns)."""
        cells = self.labels * self.families + self.ranking[:, 0]
        return np.bincount(cells, minlength=self.families**2).reshape(self.families, -1)

    @cached_property
    def recalls(self) -> NDArray[np.float64]:
        return self._per_family(self.confusion.diagonal(), self.confusion.sum(axis=1))

    @property
    def f1_scores(self) -> NDArray[np.float64]:
        true, predicted = self.confusion.sum(axis=1), self.confusion.sum(axis=0)
        return self._per_family(2 * self.confusion.diagonal(), true + predicted)

    def _per_family(
        self, hits: NDArray[np.int64], totals: NDArray[np.int64]
    ) -> NDArray[np.float64]:
        return np.where(self.confusion.any(axis=1), 100 * hits / totals.clip(min=1), np.nan)


def mean(values: ArrayLike) -> float:
    known = np.asarray(values, dtype=float)
    known = known[~np.isnan(known)]
    return float(known.mean()) if known.size else float("nan")


def drops(accuracies: ArrayLike) -> NDArray[np.float64]:
    """PD per session: the accuracy of session 0 minus the accuracy then."""
    values = np.asarray(accuracies, dtype=float)
    return np.asarray(values[0] - values)


def average_drop(accuracies: ArrayLike) -> float:
    return mean(drops(accuracies)[1:])


def area_under_time(values: ArrayLike) -> float:
    """TESSERACT's AUT: the trapezoid rule over periods, as a mean. It bridges untested ones."""
    scores = np.asarray(values, dtype=float)
    periods = np.flatnonzero(~np.isnan(scores))
    if len(periods) < 2:
        return float("nan")
    return float(np.trapezoid(scores[periods], periods) / (periods[-1] - periods[0]))


def per_session(outcomes: Sequence[Outcome]) -> dict[str, NDArray[np.float64]]:
    base, rows = outcomes[0].families, []
    for outcome, earlier in zip(outcomes, [0, *(o.families for o in outcomes)], strict=False):
        correct, labels = outcome.correct, outcome.labels
        rows.append(
            {
                "top1": 100 * mean(correct),
                "top5": 100 * mean((outcome.ranking == labels[:, None]).any(axis=1)),
                "macro_recall": mean(outcome.recalls),
                "macro_f1": mean(outcome.f1_scores),
                "base_top1": 100 * mean(correct[labels < base]),
                "added_top1": 100 * mean(correct[labels >= base]),
                "added_macro_recall": mean(outcome.recalls[base:]),
                "newest_top1": 100 * mean(correct[labels >= max(earlier, base)]),
                "no_twin_top1": 100 * mean(correct[~outcome.twins]),
            }
        )
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return columns | {"pd": drops(columns["top1"]), "pd_base": drops(columns["base_top1"])}


def recall_history(outcomes: Sequence[Outcome]) -> NDArray[np.float64]:
    """Recall by family (rows) and session (columns)."""
    history = np.full((outcomes[-1].families, len(outcomes)), np.nan)
    for number, outcome in enumerate(outcomes):
        history[: outcome.families, number] = outcome.recalls
    return history


def forgetting(outcomes: Sequence[Outcome]) -> float:
    """The mean over families of their best earlier recall minus their last."""
    history = recall_history(outcomes)
    return mean(np.fmax.reduce(history[:, :-1], axis=1, initial=np.nan) - history[:, -1])
