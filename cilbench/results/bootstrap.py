"""Draws the test samples anew, whole twin groups at a time, to see how far accuracy rests on them.

Every run gets the same draws, so the differences between runs are paired.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .statistics import Noise

DRAWS = 2000
# Groups are dealt into pools by a hash, and a draw takes whole pools. Pools of independent groups
# are independent too, so the variance is the same, and a draw costs no more for a million samples.
POOLS = 2048
FEWEST_GROUPS = 5


class Answers(NamedTuple):
    """For each test sample of one session: its group's number, and whether the answer is right."""

    groups: NDArray[np.integer[Any]]
    correct: NDArray[np.bool_]


@dataclass(frozen=True)
class Resampled:
    """`averages` has a run's average top-1 in each draw.

    `groups` is Kish's effective number, which is low where a few carry much of the average.
    """

    averages: NDArray[np.float64]
    groups: float


def resample(sessions: Sequence[Answers], names: NDArray[Any]) -> Resampled:
    """`names` has a name for each number of a group. Runs are paired by these names."""
    pool_of = (pd.util.hash_array(names, categorize=False) % POOLS).astype(np.intp)
    tested = [session for session in sessions if len(session.groups)]
    tallies = np.empty((2, len(tested), POOLS), np.float32)
    shares = np.zeros(len(names))
    for number, (groups, correct) in enumerate(tested):
        pools = pool_of[groups]
        tallies[:, number] = np.bincount(pools, correct, POOLS), np.bincount(pools, None, POOLS)
        shares += np.bincount(groups, minlength=len(names)) / len(groups) / len(tested)
    # Whole numbers add up exactly, so any machine gives the same result.
    hits, sizes = (tallies.reshape(-1, POOLS) @ _times_drawn()).reshape(2, -1, DRAWS).astype(float)
    # As in the run's own average, a session with no test sample does not count.
    with np.errstate(invalid="ignore"):
        averages = 100 * np.nansum(hits / sizes, axis=0) / np.count_nonzero(sizes, axis=0)
    return Resampled(averages, float(1 / np.sum(shares**2)))


def noise(runs: Sequence[Resampled], minus: Sequence[Resampled] = ()) -> Noise:
    """What the test samples add to the mean of some runs, or to its lead over that of others."""
    both = [*runs, *minus]
    groups = min(run.groups for run in both)
    if groups < FEWEST_GROUPS:
        return Noise(np.nan, np.nan)
    averages = np.mean([run.averages for run in runs], axis=0)
    if minus:
        averages -= np.mean([run.averages for run in minus], axis=0)
    # No draw shows a kind of group that the test samples happen to lack, such as one with a wrong
    # answer. As in Agresti and Coull's interval, there is room for two of them.
    unseen = 2 * (100 / groups) ** 2
    return Noise(float(np.nanvar(averages, ddof=1)) + unseen, groups - 1)


@cache
def _times_drawn() -> NDArray[np.float32]:
    """By pool (rows) and draw (columns). NumPy promises that `RandomState` will never change."""
    random = np.random.RandomState(0)
    draws = (random.randint(POOLS, size=POOLS) for _ in range(DRAWS))
    return np.array([np.bincount(draw, minlength=POOLS) for draw in draws], np.float32).T
