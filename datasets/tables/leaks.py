"""Tells whether one column gives the label away.

A strong feature is no leak: measurements may part two classes cleanly, and one family may have a
flag to itself. What gives a leak away is its form, that of a code, a vote or a numbering;
or else that it all but tells the label in a table where most columns say little.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Codes = NDArray[np.intp]
Values = NDArray[np.float32]

_ROWS_EXAMINED = 5000
_CLASSES_EXAMINED = 200
# The share of a blind guess's mistakes that a column must prevent, and how many those must be.
_GIVEAWAY = 0.95
_FLAG_GIVEAWAY = 0.98
_FEWEST_MISTAKES = 10
# One measurement may part a few families, and one permission a few from the rest, but not so many.
_MANY_CLASSES = 5


def rows_to_examine(classes: pd.Series) -> Codes:
    """All rows that have a class; of a large table, as many from each of its largest classes."""
    labelled = classes[classes >= 0]
    if len(labelled) > _ROWS_EXAMINED:
        largest = labelled.value_counts().index[:_CLASSES_EXAMINED]
        shuffled = labelled[labelled.isin(largest)].sample(frac=1, random_state=0)
        labelled = shuffled.groupby(shuffled).head(_ROWS_EXAMINED // len(largest))
    return np.sort(labelled.index.to_numpy())


def counts_rows(values: Values, rows: Codes) -> bool:
    """Whether it rises by one with each row. It may start again where tables were joined."""
    return len(rows) >= 10 and float(np.mean(np.diff(values) == np.diff(rows))) >= 0.9


def is_whole(values: Values) -> bool:
    return bool(np.all((values == np.rint(values)) | np.isnan(values)))


class Labels:
    """The classes of the examined rows."""

    def __init__(self, classes: Codes, is_new: NDArray[np.bool_], are_verdicts: bool) -> None:
        """`is_new` is false for a row that repeats an earlier one, and so is no more evidence."""
        self.classes = _codes(classes)
        # Shuffled, so that equal values do not keep the order of a file that is sorted by label.
        self.new_rows = np.random.default_rng(0).permutation(np.flatnonzero(is_new))
        self.count = len(np.unique(classes))
        self.are_verdicts = are_verdicts and self.count == 2

    def go_with(self, values: Values) -> bool:
        """Whether a column that is called a label behaves as one."""
        codes = _codes(values)
        if not codes.any():
            return True
        is_coarser = _prevented(self.classes, codes, fewest=1) >= 0.5
        return is_coarser or (_is_reused(codes) and _prevented(codes, self.classes) >= 0.5)

    def decide(self, values: Values) -> bool:
        """Whether each class has one value."""
        return _prevented(self.classes, _codes(values), fewest=1) == 1

    def leak(self, values: Values, rows_of_table: int) -> str | None:
        """What the column seems to be, if it gives the label away."""
        is_flag = _is_flag(values)
        if self.count < 2 or (is_flag and self.count > 2):
            return None
        codes = _codes(values)
        if is_flag:
            share = _prevented(codes, self.classes, fewest=2 * _FEWEST_MISTAKES)
            return "a copy of the label" if share >= _FLAG_GIVEAWAY else None
        if self.are_verdicts and self._is_vote(values, codes):
            return "a count of scanners, or a code of the family"
        if self._is_code_of_class(codes) or (is_whole(values) and self._is_finer_code(codes)):
            return "a code of the label"
        if _is_numbering(values, rows_of_table) and self._follow_the_order_of(values):
            return "a numbering of rows that are sorted by label"
        return None

    def suspicion(self, values: Values) -> str | None:
        """Like `leak`, for the forms that true features have too where classes lie far apart."""
        values, classes = values[self.new_rows], self.classes[self.new_rows]
        if _is_flag(values):
            return self._suspicion_of_flag(values.astype(np.intp), classes)
        is_known = ~np.isnan(values)
        values, classes = values[is_known], classes[is_known]
        count = np.count_nonzero(np.bincount(classes))
        if count >= _MANY_CLASSES:
            is_blurred = _mixing(values, classes) <= 0.15
        else:
            spans_codes = count == self.count and np.ptp(values) <= count
            is_blurred = bool(spans_codes) and _mixing(values, classes) <= 0.05
        return "a blurred code of the label, or a score of it" if is_blurred else None

    def lie_far_apart(self, columns: Collection[Values]) -> bool:
        """Whether the class explains most of the variance in a quarter of the columns."""
        return 4 * sum(self._explained(values) > 0.5 for values in columns) >= len(columns)

    def _explained(self, values: Values) -> float:
        known = pd.Series(values, dtype=float)
        variance = known.var()
        return known.groupby(self.classes).transform("mean").var() / variance if variance else 0.0

    def _suspicion_of_flag(self, flags: Codes, classes: Codes) -> str | None:
        if self.are_verdicts and _prevented(flags, classes) >= _GIVEAWAY:
            return "a copy of the label"
        flagged, unflagged = classes[flags == 1], classes[flags == 0]
        if self.count < _MANY_CLASSES or min(len(flagged), len(unflagged)) < 4 * _FEWEST_MISTAKES:
            return None
        with_flag, without = (np.count_nonzero(np.bincount(each)) for each in (flagged, unflagged))
        parts_classes = with_flag + without == self.count and min(with_flag, without) > 1
        return "a code of a coarser label" if parts_classes else None

    def _follow_the_order_of(self, values: Values) -> bool:
        return _mixing(values[self.new_rows], self.classes[self.new_rows]) <= 0.25

    def _is_code_of_class(self, codes: Codes) -> bool:
        return int(codes.max()) < len(codes) / 2 and _prevented(self.classes, codes) >= _GIVEAWAY

    def _is_finer_code(self, codes: Codes) -> bool:
        codes, classes = codes[self.new_rows], self.classes[self.new_rows]
        return _is_reused(codes) and _prevented(codes, classes) >= _GIVEAWAY

    def _is_vote(self, values: Values, codes: Codes) -> bool:
        """One verdict has a few values, such as no detections, and the other has the rest."""
        for verdict in (0, 1):
            counts = np.bincount(codes[self.classes == verdict], minlength=codes.max() + 1)
            is_usual = counts >= max(2, 0.05 * counts.sum())
            if _prevented(is_usual[codes].astype(np.intp), self.classes) >= _GIVEAWAY:
                return True
        return is_whole(values) and self._are_parted_by_a_threshold(codes)

    def _are_parted_by_a_threshold(self, codes: Codes) -> bool:
        lean = np.cumsum(np.bincount(codes, weights=2 * self.classes - 1))
        cuts = (lean.argmin(), lean.argmax())
        return any(
            _prevented((codes > cut).astype(np.intp), self.classes) >= _GIVEAWAY for cut in cuts
        )


def _is_flag(values: Values) -> bool:
    return bool(np.all((values == 0) | (values == 1)))


def _mixing(values: Values, classes: Codes) -> float:
    """How often the class changes in the order of the values: 0 if the least, 1 if by chance."""
    sizes = np.bincount(classes)
    least = np.count_nonzero(sizes) - 1
    by_chance = len(classes) - (sizes**2).sum() / len(classes)
    if by_chance - least < _FEWEST_MISTAKES:
        return 1.0
    changes = np.count_nonzero(np.diff(classes[np.argsort(values)]))
    return float((changes - least) / (by_chance - least))


def _is_numbering(values: Values, rows_of_table: int) -> bool:
    """Evenly spaced; or whole numbers that only rise or fall, or that leave few gaps."""
    gaps = np.diff(np.sort(values))
    if not np.mean(gaps > 0) >= 0.9:
        # Past 2**24, neighbouring numbers are stored as one.
        return bool(values.min() > 2**24 and np.all(np.diff(values) >= 0))
    if not is_whole(values):
        return bool(np.mean(np.isclose(gaps, np.median(gaps), rtol=0.05, atol=0)) >= 0.9)
    rising = np.mean(np.diff(values) > 0)
    is_dense = np.all(gaps > 0) and gaps.sum() <= 10 * rows_of_table * np.gcd.reduce(
        np.minimum(gaps, 2**31).astype(np.int64)
    )
    return bool(rising >= 0.9 or rising <= 0.1 or is_dense)


def _is_reused(codes: Codes) -> bool:
    """Values that only a row or two have would seem to predict anything."""
    return bool(5 * (codes.max() + 1) <= len(codes))


def _codes(values: NDArray[Any]) -> Codes:
    """Ranks. Being missing is a value too."""
    return np.unique(values, return_inverse=True)[1]


def _prevented(known: Codes, guessed: Codes, fewest: int = _FEWEST_MISTAKES) -> float:
    """The share of mistakes in guessing one thing that knowing another prevents.

    This is Goodman and Kruskal's lambda, but what is known of a single row helps no guess.
    """
    is_shared = np.bincount(known)[known] > 1
    if is_shared.mean() < 0.5:
        return 0.0
    known, guessed = known[is_shared], guessed[is_shared]
    blind_mistakes = len(guessed) - np.bincount(guessed).max()
    if blind_mistakes < fewest:
        return 0.0
    span = guessed.max() + 1
    pairs, counts = np.unique(known * span + guessed, return_counts=True)
    right = np.zeros(known.max() + 1, np.intp)
    np.maximum.at(right, pairs // span, counts)
    return float(1 - (len(guessed) - right.sum()) / blind_mistakes)
