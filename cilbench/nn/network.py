"""A classifier: a backbone that gives features, and a head that scores them."""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain

import torch
from torch import Tensor, nn

from .. import registry
from ..data.samples import Samples
from ..running.allocator import keeping_freed_memory
from .compiling import run_layers
from .parts import Part
from .precision import Precision, computing_in

# The sizes of a batch in inference. A CPU is fastest while the batch's maps fit in its cache.
VALUES_ON_A_CPU, FEWEST_ON_A_CPU = 2**19, 8
MOST_IMAGES_ON_A_GPU, MOST_ROWS_ON_A_GPU = 1024, 8192
# A ResNet-50's maps take about 130 bytes per pixel. The rest is for wider networks and other jobs.
GPU_BYTES_PER_VALUE = 1024
BATCHES_BETWEEN_WAITS = 32

KnownOutputs = Callable[[nn.Module, Samples], Tensor | None]
known_outputs: ContextVar[KnownOutputs | None] = ContextVar("known_outputs", default=None)
"""What `infer` asks before it computes anything."""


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
    """A classifier: its `backbone` turns inputs into features, and its `head` those into scores."""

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


def frozen_copy[ModuleT: nn.Module](module: ModuleT) -> ModuleT:
    """A copy of a module, in eval mode, whose parameters never train. It makes a good teacher."""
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


def infer(module: nn.Module, samples: Samples) -> Tensor:
    """A module's outputs for these samples, in eval mode, with no gradients, and on the CPU.

    The module's training modes are left as they were.
    """
    known = known_outputs.get()
    outputs = known(module, samples) if known else None
    return infer_anew(module, samples) if outputs is None else outputs


@torch.no_grad()
def infer_anew(module: nn.Module, samples: Samples) -> Tensor:
    device = device_of(module)
    size = _inference_batch_size(samples, device)
    step = size if device.type == "cpu" else size * BATCHES_BETWEEN_WAITS

    def outputs_from(start: int) -> Tensor:
        some = samples[start : start + step]
        batches = (some[row : row + size] for row in range(0, max(1, len(some)), size))
        return torch.cat([module(batch.inputs(device)) for batch in batches]).cpu()

    with in_eval_mode(module), keeping_freed_memory(samples, device):
        first = outputs_from(0)
        outputs = first.new_empty(len(samples), *first.shape[1:])
        outputs[:step] = first
        for start in range(step, len(samples), step):
            outputs[start : start + step] = outputs_from(start)
    return outputs


def _inference_batch_size(samples: Samples, device: torch.device) -> int:
    values = math.prod(samples.array.shape[1:])
    if device.type != "cuda":
        return max(FEWEST_ON_A_CPU, VALUES_ON_A_CPU // values)
    # By its whole memory and not what is free, since a batch's size can change its rounding.
    room = torch.cuda.mem_get_info(device)[1] // GPU_BYTES_PER_VALUE
    most = MOST_IMAGES_ON_A_GPU if samples.array.ndim > 2 else MOST_ROWS_ON_A_GPU
    return max(1, min(most, room // values))
