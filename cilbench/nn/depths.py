"""Features from several depths of a backbone, not only from its end."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..data.decoding import unchanged
from ..data.samples import Samples
from .network import Backbone, infer
from .parts import Part

# Maps are averaged down to about this many values, which keeps some of their layout.
VALUES_PER_DEPTH = 512
CENTRED_ON = 4096

Grid = Callable[[float], tuple[int, int]]
"""Lays out about so many cells, as rows and columns."""


class Depths(Part):
    """The input, each layer named in the backbone's `depths`, and its output, side by side.

    Each is centred and scaled to the same length, so that none outweighs the others.
    """

    centre: Tensor

    def __init__(self, backbone: Backbone, which: Literal["all", "last"]) -> None:
        super().__init__()
        self.backbone, self.which = backbone, which
        self.register_buffer("centre", next(backbone.parameters()).new_empty(0))

    def centre_on(self, samples: Samples) -> None:
        some = samples[torch.randperm(len(samples))[:CENTRED_ON]]
        self.centre = infer(self, some).mean(dim=0).to(self.centre)

    def forward(self, inputs: Tensor) -> Tensor:
        if self.which == "all":
            pool = partial(pooled, grid=in_squares, count=VALUES_PER_DEPTH)
            depths = [pool(inputs), *at_every_depth(self.backbone, inputs, pool)]
        else:
            depths = [self.backbone(inputs)]
        joined = torch.cat(depths, dim=1)
        if not len(self.centre):
            return joined
        centred = joined - self.centre
        parts = centred.split([depth.shape[1] for depth in depths], dim=1)
        units = [functional.normalize(part) for part in parts]
        return torch.cat(units, dim=1) / math.sqrt(len(units))


def at_every_depth(
    backbone: Backbone, inputs: Tensor, pool: Callable[[Tensor], Tensor]
) -> list[Tensor]:
    """The pooled output of each layer named in the backbone's `depths`, and then its own."""
    layers, found = backbone.layers, []
    as_maps = getattr(layers, "as_maps", unchanged)

    def keep(layer: nn.Module, arguments: object, output: Tensor) -> None:
        found.append(pool(as_maps(output)))

    with ExitStack() as hooks:
        for name in getattr(layers, "depths", ()):
            hooks.enter_context(layers.get_submodule(name).register_forward_hook(keep))
        output = backbone(inputs)
    return [*found, output]


def in_squares(cells: float) -> tuple[int, int]:
    side = max(1, round(cells**0.5))
    return side, side


def in_bands(cells: float) -> tuple[int, int]:
    """In an image of bytes the row says where in the file a byte is, and the column says little."""
    return max(1, round(cells)), 1


def pooled(values: Tensor, grid: Grid, count: int) -> Tensor:
    """A row for each sample. Maps are first averaged down to about `count` values."""
    if values.ndim == 4:
        _, channels, height, width = values.shape
        rows, columns = grid(count / channels)
        values = functional.adaptive_avg_pool2d(values, (min(rows, height), min(columns, width)))
    return values.flatten(1).float()
