"""Intervals and tests. Where there are too few seeds or samples, they are NaN."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isnan, nan
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

CONFIDENCE = 0.95
SIGNIFICANCE = 0.05
SMALLEST_P_VALUE = 1e-12


class Noise(NamedTuple):
    """The variance that one source of chance gives a figure, and its degrees of freedom."""

    variance: float
    freedom: float


@dataclass(frozen=True)
class Estimate:
    """A figure and the sources of chance in it, such as the seeds and the test samples.

    Each source has its own t interval, and their margins add as squares (Banerjee's interval).
    Welch's is narrower, but with two or three seeds it finds differences where there are none.
    """

    value: float
    noises: Sequence[Noise]

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval."""
        return self._margin(1 - CONFIDENCE)

    @property
    def p_value(self) -> float:
        """Two-sided: the level at which the interval just reaches zero, found by bisection."""
        if isnan(self.margin):
            return nan
        low, high = SMALLEST_P_VALUE, 1.0
        while high > 1.0001 * low:
            level = (low * high) ** 0.5
            low, high = (low, level) if self._margin(level) < abs(self.value) else (level, high)
        return high

    def _margin(self, level: float) -> float:
        squares = (
            variance * special.stdtrit(freedom, level / 2) ** 2 for variance, freedom in self.noises
        )
        return float(sum(squares) ** 0.5)


def margin(values: ArrayLike) -> float:
    """Half the width of the t interval of the mean."""
    known = np.asarray(values, dtype=float)
    known = known[~np.isnan(known)]
    return Estimate(known.mean(), seed_noise(known.tolist())).margin if len(known) > 1 else nan


def seed_noise(values: Sequence[float]) -> list[Noise]:
    """Of their mean. One seed shows none."""
    if len(values) < 2:
        return []
    return [Noise(float(np.var(values, ddof=1)) / len(values), len(values) - 1)]


def seed_noise_of_difference(
    first: Mapping[int, float], second: Mapping[int, float]
) -> list[Noise]:
    """Paired where both have the same seeds. Otherwise they are taken to vary equally much."""
    if first.keys() == second.keys():
        return seed_noise(differences(first, second))
    freedom = len(first) + len(second) - 2
    if not freedom:
        return []
    squares = sum(len(side) * float(np.var(list(side.values()))) for side in (first, second))
    return [Noise(squares / freedom * (1 / len(first) + 1 / len(second)), freedom)]


def differences(first: Mapping[int, float], second: Mapping[int, float]) -> list[float]:
    """First minus second, on the seeds that both have."""
    return [first[seed] - second[seed] for seed in first if seed in second]


def paired_p_value(differences: Sequence[float]) -> float:
    """Of the two-sided paired t-test, which is undefined where the differences do not vary."""
    if len(differences) < 2 or np.ptp(differences) < 1e-9:
        return nan
    [(variance, freedom)] = seed_noise(differences)
    return float(2 * special.stdtr(freedom, -abs(np.mean(differences)) / variance**0.5))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, over the tests that could be made."""
    adjusted = np.array(p_values, dtype=float)
    order = _smallest_first(adjusted)
    scaled = adjusted[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.maximum.accumulate(scaled).clip(max=1)
    return [float(value) for value in adjusted]


def benjamini_hochberg(p_values: Sequence[float]) -> list[float]:
    """The correction that limits the share of false findings, over the tests that could be made."""
    adjusted = np.array(p_values, dtype=float)
    order = _smallest_first(adjusted)[::-1]
    adjusted[order] = np.minimum.accumulate(
        adjusted[order] * len(order) / np.arange(len(order), 0, -1)
    )
    return [float(value) for value in adjusted]


def _smallest_first(p_values: np.ndarray) -> np.ndarray:
    return np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
