"""Intervals and tests over seeds. Where there are too few seeds, they are NaN."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

CONFIDENCE = 0.95


def margin(values: ArrayLike) -> float:
    """Half the width of the t interval of the mean."""
    known = np.asarray(values, dtype=float)
    known = known[~np.isnan(known)]
    if len(known) < 2:
        return float("nan")
    quantile = stats.t.ppf((1 + CONFIDENCE) / 2, len(known) - 1)
    return float(quantile * known.std(ddof=1) / np.sqrt(len(known)))


def differences(first: Mapping[int, float], second: Mapping[int, float]) -> list[float]:
    """First minus second, on the seeds that both have."""
    return [first[seed] - second[seed] for seed in first if seed in second]


def paired_p_value(differences: Sequence[float]) -> float:
    """Of the two-sided paired t-test, which is undefined where the differences do not vary."""
    if len(differences) < 2 or np.ptp(differences) < 1e-9:
        return float("nan")
    return float(stats.ttest_1samp(differences, 0).pvalue)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, over the tests that could be made."""
    adjusted = np.array(p_values, dtype=float)
    order = np.argsort(adjusted)[: np.count_nonzero(~np.isnan(adjusted))]
    scaled = adjusted[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.maximum.accumulate(scaled).clip(max=1)
    return [float(value) for value in adjusted]
