"""Features from several depths of a backbone, not only from its end."""

import math
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..data.samples import Samples
from .network import Backbone, infer
from .parts import Part

# Maps are averaged down to about this many values, which keeps some of their layout.
VALUES_PER_DEPTH = 512
CENTRED_ON = 4096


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
        depths = self._depths(inputs) if self.which == "all" else [self.backbone(inputs)]
        joined = torch.cat(depths, dim=1)
        if not len(self.centre):
            return joined
        centred = joined - self.centre
        parts = centred.split([depth.shape[1] for depth in depths], dim=1)
        units = [functional.normalize(part) for part in parts]
        return torch.cat(units, dim=1) / math.sqrt(len(units))

    def _depths(self, inputs: Tensor) -> list[Tensor]:
        found, layers = [_pooled(inputs)], self.backbone.layers

        def keep(layer: nn.Module, arguments: object, output: Tensor) -> None:
            found.append(_pooled(output))

        hooks = [
            layers.get_submodule(name).register_forward_hook(keep)
            for name in getattr(layers, "depths", ())
        ]
        try:
            output = self.backbone(inputs)
        finally:
            for hook in hooks:
                hook.remove()
        return [*found, output]


def _pooled(values: Tensor) -> Tensor:
    if values.ndim == 4:
        side = max(1, round((VALUES_PER_DEPTH / values.shape[1]) ** 0.5))
        values = functional.adaptive_avg_pool2d(values, min(side, values.shape[2]))
    return values.flatten(1).float()
