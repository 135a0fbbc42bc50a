"""How feature rows become a network's input."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..config.settings import ScalingRule
from ..config.types import Config

Rows = NDArray[np.float32]
"""The type of a table of features, with a row per sample."""

# A plain z-score would make a flag that is seldom set outweigh all the others.
SMALLEST_FLAG_DEVIATION = 0.25


class Scaling(Config):
    """Optionally sign(x) log(1 + |x|), then a shift and a scale. A missing value becomes 0."""

    logarithmic: bool
    mean: list[float]
    deviation: list[float]

    @classmethod
    def fit(cls, blocks: Callable[[], Iterable[NDArray[Any]]], rule: ScalingRule) -> "Scaling":
        """`blocks` gives the training rows in pieces, each time that it is called."""
        logarithmic = rule != "zscore"

        def values() -> Iterable[NDArray[np.float64]]:
            for block in blocks():
                yield _compressed(block.astype(np.float32), logarithmic, np).astype(np.float64)

        count: Any = 0
        total: Any = 0
        for block in values():
            count, total = count + (~np.isnan(block)).sum(axis=0), total + np.nansum(block, axis=0)
        count = np.maximum(count, 1)
        mean = total / count
        deviation = np.sqrt(sum(np.nansum((b - mean) ** 2, axis=0) for b in values()) / count)
        deviation[deviation < 1e-12] = 1
        if rule == "auto":
            is_flag = flag_columns(blocks())
            deviation[is_flag] = deviation[is_flag].clip(min=SMALLEST_FLAG_DEVIATION * np.log(2))
        return cls(logarithmic=logarithmic, mean=mean.tolist(), deviation=deviation.tolist())

    @classmethod
    def for_flags(cls, blocks: Iterable[NDArray[Any]]) -> "Scaling":
        """For rows of zeros and ones alone, where one pass in their own type is enough."""
        total: Any = 0
        count = 0
        for block in blocks:
            total, count = total + block.sum(axis=0, dtype=np.uint32), count + len(block)
        mean = total / count
        deviation = np.sqrt(mean * (1 - mean)).clip(min=SMALLEST_FLAG_DEVIATION)
        return cls(logarithmic=False, mean=mean.tolist(), deviation=deviation.tolist())

    def __call__(self, rows: NDArray[Any]) -> Rows:
        mean, deviation = np.array([self.mean, self.deviation], np.float32)
        scaled: Rows = self.apply(rows.astype(np.float32), mean, deviation, np)
        return scaled

    def apply(self, rows: Any, mean: Any, deviation: Any, library: Any) -> Any:
        """`library` is numpy or torch, to match the arrays."""
        return library.nan_to_num((_compressed(rows, self.logarithmic, library) - mean) / deviation)

    def undo(self, scaled: Rows) -> Rows:
        rows: Rows = (scaled * self.deviation + self.mean).astype(np.float32)
        return np.copysign(np.expm1(np.abs(rows)), rows) if self.logarithmic else rows


def flag_columns(blocks: Iterable[NDArray[Any]]) -> NDArray[np.bool_]:
    """Which columns hold nothing but 0, 1 and missing values."""
    is_flag: Any = True
    for block in blocks:
        is_flag = is_flag & ((block == 0) | (block == 1) | (block != block)).all(axis=0)
    return np.asarray(is_flag)


def _compressed(rows: Any, logarithmic: bool, library: Any) -> Any:
    return library.copysign(library.log1p(abs(rows)), rows) if logarithmic else rows
