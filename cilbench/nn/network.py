"""A classifier: a backbone that gives features, and a head that scores them."""

import copy
import math
from itertools import chain
from typing import TypeVar

import torch
from torch import Tensor, nn

from .. import registry
from ..data.samples import Samples
from .parts import Part

ModuleT = TypeVar("ModuleT", bound=nn.Module)

# Inference keeps no activations, but large images still need modest batches.
INFERENCE_VALUES = 2**19


class Backbone(Part):
    """A registered feature extractor, made for inputs of one shape."""

    def __init__(self, name: str, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.name, self.shape = name, tuple(shape)
        self.layers: nn.Module = registry.load("backbone", name)(self.shape)
        blank = torch.zeros(1, *shape, dtype=torch.uint8 if len(shape) == 2 else torch.float32)
        self.width = infer(self.layers, Samples.of(blank, torch.zeros(1))).shape[1]

    def forward(self, inputs: Tensor) -> Tensor:
        features: Tensor = self.layers(inputs)
        return features


class Network(Part):
    def __init__(self, backbone: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.backbone, self.head = backbone, head

    def forward(self, inputs: Tensor) -> Tensor:
        scores: Tensor = self.head(self.backbone(inputs))
        return scores


def frozen_copy(module: ModuleT) -> ModuleT:
    return copy.deepcopy(module).requires_grad_(False).eval()


@torch.no_grad()
def infer(module: nn.Module, samples: Samples) -> Tensor:
    """The module's outputs in eval mode, on the CPU. Its training modes are left as they were."""
    device = next(chain(module.parameters(), module.buffers())).device
    size = max(32, INFERENCE_VALUES // math.prod(samples.array.shape[1:]))
    modes = [(layer, layer.training) for layer in module.modules()]
    module.eval()
    batches = (samples[start : start + size] for start in range(0, len(samples) or 1, size))
    outputs = torch.cat([module(batch.inputs(device)).cpu() for batch in batches])
    for layer, training in modes:
        layer.training = training
    return outputs
