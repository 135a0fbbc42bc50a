"""Ways to sum up a family's features."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

Centre = Literal["median", "mean"]
"""The kinds of centre that a `prototype` can be."""


def prototype(features: Tensor, centre: Centre = "mean", percentile: float = 100) -> Tensor:
    """One vector that stands for a family: the centre of its samples' features.

    It leaves out the samples that lie beyond the given percentile of distance from the centre of
    all.
    """
    kept = features[_inliers(features, centre, percentile)] if percentile < 100 else features
    return _centre(kept, centre)


def _inliers(features: Tensor, centre: Centre, percentile: float) -> Tensor:
    # In single precision, rounding would decide between samples that are equally far.
    precise = features.double()
    distances = (precise - _centre(precise, centre)).norm(dim=1)
    mask: Tensor = distances <= distances.quantile(percentile / 100)
    return mask


def _centre(features: Tensor, centre: Centre) -> Tensor:
    # Unlike torch.median, the quantile averages the middle two of an even count.
    return features.quantile(0.5, dim=0) if centre == "median" else features.mean(dim=0)


def herd(features: Tensor, count: int) -> Tensor:
    """Positions of up to `count` samples, each bringing their mean closest to the family's."""
    unit = functional.normalize(features).numpy()
    mean, half_squares = unit.mean(axis=0), (unit**2).sum(axis=1) / 2
    shortfall, chosen = mean.copy(), []
    for _ in range(min(count, len(unit))):
        best = int((unit @ shortfall - half_squares).argmax())
        chosen.append(best)
        half_squares[best] = float("inf")
        shortfall += mean - unit[best]
    return torch.tensor(chosen, dtype=torch.long)
