"""Every metric, in percent, from saved predictions. A metric with no samples is NaN."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

TOP_K = 5

# Of the distance from a test sample to the nearest training sample.
UNITS = {
    "image": "grey levels, as the root mean square over pixels",
    "flags": "flags that differ",
    "counts": "hundredths of a standard deviation, as the root mean square over columns",
    "values": "hundredths of a standard deviation, as the root mean square over columns",
}
_UPPER_ENDS = (0, 1, 4, 16)
BANDS = ("0", "0 to 1", "1 to 4", "4 to 16", "over 16")


@dataclass(frozen=True)
class Outcome:
    """One session's test: true labels, the best-ranked labels, and twins of training inputs.

    `before` is the previous session's answer, or -1 where it knew nothing of the family.
    `unknown_confidence` is of the test samples of families still to come.
    """

    families: int
    labels: NDArray[np.int64]
    ranking: NDArray[np.int64]
    twins: NDArray[np.bool_]
    before: NDArray[np.int64]
    confidence: NDArray[np.float32]
    unknown_confidence: NDArray[np.float32]
    distances: NDArray[np.float64]

    @cached_property
    def correct(self) -> NDArray[np.bool_]:
        return np.equal(self.ranking[:, 0], self.labels)

    @property
    def top5(self) -> float:
        """NaN for a method that gives only its best answer."""
        if self.ranking.shape[1] < TOP_K:
            return float("nan")
        return 100 * mean((self.ranking == self.labels[:, None]).any(axis=1))

    @property
    def confusion(self) -> NDArray[np.int64]:
        """Counts by true family (rows) and predicted family (columns)."""
        cells = self.labels * self.families + self.ranking[:, 0]
        return np.bincount(cells, minlength=self.families**2).reshape(self.families, -1)

    @cached_property
    def recalls(self) -> NDArray[np.float64]:
        return self._per_family(self._count(self.labels))

    @property
    def f1_scores(self) -> NDArray[np.float64]:
        return self._per_family((self._count(self.labels) + self._count(self.ranking[:, 0])) / 2)

    def _per_family(self, totals: NDArray[Any]) -> NDArray[np.float64]:
        hits, is_tested = self._count(self.labels[self.correct]), self._count(self.labels) > 0
        return np.where(is_tested, 100 * hits / np.where(is_tested, totals, 1), np.nan)

    def _count(self, labels: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.bincount(labels, minlength=self.families)


def mean(values: ArrayLike) -> float:
    known = np.asarray(values)
    if known.dtype == bool:
        return np.count_nonzero(known) / known.size if known.size else float("nan")
    known = known[~np.isnan(known)].astype(float)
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


def harmonic_mean(first: float, second: float) -> float:
    return 0.0 if first + second == 0 else 2 * first * second / (first + second)


def auroc(known: NDArray[np.float32], unknown: NDArray[np.float32]) -> float:
    """The chance that a known sample has a higher confidence than an unknown one. A tie is half."""
    if not (len(known) and len(unknown)):
        return float("nan")
    ordered, known = np.sort(unknown), np.sort(known)
    below = ordered.searchsorted(known, "left") + ordered.searchsorted(known, "right")
    return float(100 * below.mean() / (2 * len(unknown)))


def fpr95(known: NDArray[np.float32], unknown: NDArray[np.float32]) -> float:
    """The share of unknown samples that pass the highest threshold that 95% of known ones pass."""
    if not (len(known) and len(unknown)):
        return float("nan")
    threshold = np.sort(known)[len(known) * 5 // 100]
    return 100 * mean(unknown >= threshold)


def in_bands(distances: ArrayLike) -> dict[str, NDArray[np.bool_]]:
    """Which samples each band holds. A band includes its upper end, and NaN is in none."""
    values = np.asarray(distances, dtype=float)
    places = np.searchsorted(_UPPER_ENDS, values)
    return {band: (places == place) & ~np.isnan(values) for place, band in enumerate(BANDS)}


def by_distance(outcome: Outcome) -> dict[str, float]:
    """The share of the samples in each band of distance, and their top-1."""
    figures, is_measured = {}, ~np.isnan(outcome.distances)
    for band, members in in_bands(outcome.distances).items():
        figures[band_figure("share", band)] = 100 * mean(members[is_measured])
        figures[band_figure("top1", band)] = 100 * mean(outcome.correct[members])
    return figures


def band_figure(measure: str, band: str) -> str:
    return f"{measure}_at_distance_{band.replace(' ', '_')}"


def per_session(outcomes: Sequence[Outcome]) -> dict[str, NDArray[np.float64]]:
    base, rows = outcomes[0].families, []
    for outcome, earlier in zip(outcomes, [0, *(o.families for o in outcomes)], strict=False):
        correct, labels = outcome.correct, outcome.labels
        rows.append(
            {
                "top1": 100 * mean(correct),
                "top5": outcome.top5,
                "macro_recall": mean(outcome.recalls),
                "macro_f1": mean(outcome.f1_scores),
                "base_top1": 100 * mean(correct[labels < base]),
                "added_top1": 100 * mean(correct[labels >= base]),
                "added_macro_recall": mean(outcome.recalls[base:]),
                "newest_top1": 100 * mean(correct[labels >= max(earlier, base)]),
                "no_twin_top1": 100 * mean(correct[~outcome.twins]),
                "harmonic": harmonic_mean(
                    mean(outcome.recalls[:base]), mean(outcome.recalls[base:])
                ),
                "negative_flips": 100
                * mean(((outcome.before == labels) & ~correct)[outcome.before >= 0]),
                "unknown_auroc": auroc(outcome.confidence, outcome.unknown_confidence),
                "unknown_fpr95": fpr95(outcome.confidence, outcome.unknown_confidence),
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
