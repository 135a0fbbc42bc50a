"""A classifier: a backbone that gives features, and a head that scores them."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import TypeVar

import torch
from torch import Tensor, nn

from .. import registry
from ..data.samples import Samples
from .compiling import run_layers
from .parts import Part
from .precision import Precision, computing_in

ModuleT = TypeVar("ModuleT", bound=nn.Module)

# Inference keeps no activations, but large images still need modest batches.
INFERENCE_VALUES = 2**19


class Backbone(Part):
    """A registered feature extractor, made for inputs of one shape.

    Its layers compute in `precision`, in training and in inference. Its features are always fp32,
    and so are the heads, losses and sums that take them.
    """

    def __init__(self, name: str, shape: tuple[int, ...], precision: Precision = "fp32") -> None:
        super().__init__()
        self.name, self.shape, self.precision = name, tuple(shape), precision
        self.layers: nn.Module = registry.load("backbone", name)(self.shape)
        blank = torch.zeros(1, 1, *shape) if len(shape) == 2 else torch.zeros(1, *shape)
        self.width = infer(self.layers, Samples.of(blank, torch.zeros(1))).shape[1]

    def forward(self, inputs: Tensor) -> Tensor:
        with computing_in(self.precision, inputs.device):
            features = run_layers(self.layers, inputs)
        return features.to(inputs.dtype)


class Network(Part):
    def __init__(self, backbone: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.backbone, self.head = backbone, head

    def forward(self, inputs: Tensor) -> Tensor:
        scores: Tensor = self.head(self.backbone(inputs))
        return scores


class WithConfidence(nn.Module):
    """A head's scores and, in one more column, how sure it is that it knows the family at all.

    That is the head's own `confidence(features, scores)`, or else its top score.
    """

    def __init__(self, head: nn.Module) -> None:
        super().__init__()
        self.head = head

    def forward(self, features: Tensor) -> Tensor:
        scores, own = self.head(features), getattr(self.head, "confidence", None)
        confidence = own(features, scores) if own else scores.max(dim=1).values
        return torch.column_stack([scores, confidence.to(scores)])


def scores_and_confidence(model: Network, samples: Samples) -> tuple[Tensor, Tensor]:
    outputs = infer(nn.Sequential(model.backbone, WithConfidence(model.head)), samples)
    return outputs[:, :-1], outputs[:, -1]


def frozen_copy(module: ModuleT) -> ModuleT:
    return copy.deepcopy(module).requires_grad_(False).eval()


def device_of(module: nn.Module) -> torch.device:
    return next(chain(module.parameters(), module.buffers())).device


@contextmanager
def in_eval_mode(module: nn.Module) -> Iterator[None]:
    modes = [(layer, layer.training) for layer in module.modules()]
    module.eval()
    try:
        yield
    finally:
        for layer, training in modes:
            layer.training = training


@torch.no_grad()
def infer(module: nn.Module, samples: Samples) -> Tensor:
    """The module's outputs in eval mode, on the CPU. Its training modes are left as they were."""
    device = device_of(module)
    size = max(32, INFERENCE_VALUES // math.prod(samples.array.shape[1:]))
    with in_eval_mode(module):
        first = module(samples[:size].inputs(device)).cpu()
        outputs: Tensor = first.new_empty(len(samples), *first.shape[1:])
        outputs[:size] = first
        for start in range(size, len(samples), size):
            rows = slice(start, start + size)
            outputs[rows] = module(samples[rows].inputs(device)).cpu()
    return outputs
