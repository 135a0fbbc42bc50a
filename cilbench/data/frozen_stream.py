"""A stream whose samples are a frozen backbone's features, and no longer images."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..config.settings import Settings
from ..running.feature_cache import FeatureCache
from .blocks import in_blocks
from .scaling import Scaling
from .stream import Stream

ON_TOP = "mlp"


class FrozenStream(Stream):
    """Methods see a table. Twins and distances remain those of the images."""

    def __init__(self, features: FeatureCache, settings: Settings) -> None:
        super().__init__(features.dataset, settings)
        self.features = features

    @property
    def trained_backbone(self) -> str:
        return ON_TOP

    @property
    def input_shape(self) -> tuple[int, ...]:
        return (sum(self.features.widths),)

    @property
    def inputs_key(self) -> list[Any]:
        return [self.features.key, self.settings.scaling, self.ends[0]]

    @cached_property
    def scaling(self) -> Scaling:
        """With `auto` each depth is scaled as a whole, so that its faint features stay faint."""
        if self.settings.scaling != "auto":
            return Scaling.fit(self._base_blocks, self.settings.scaling)
        count, widths = len(self.base_rows), self.features.widths
        total: Any = sum(block.sum(axis=0, dtype=np.float64) for block in self._base_blocks())
        mean = total / count
        squares = sum(np.square(block - mean).sum(axis=0) for block in self._base_blocks())
        variances = np.split(squares / count, np.cumsum(widths)[:-1])
        deviation = np.repeat([np.sqrt(depth.mean()) or 1.0 for depth in variances], widths)
        return Scaling(logarithmic=False, mean=mean.tolist(), deviation=deviation.tolist())

    def _base_blocks(self) -> Iterator[NDArray[Any]]:
        features = self.features.array()
        return (features[rows] for rows in in_blocks(self.base_rows, self.input_shape))

    def _inputs(self) -> NDArray[Any]:
        return self.features.array()
