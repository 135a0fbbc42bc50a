"""How far a device's arithmetic is from the CPU's in double precision."""

import copy

import torch
from torch import Tensor, nn

from ..nn.compiling import Compiler, run_layers
from ..nn.precision import Precision, computing_in
from .devices import working_on

# TF32 keeps 11 bits, and so would exceed the limit for fp32.
LARGEST_ERROR: dict[Precision, float] = {"fp32": 1e-4, "bf16": 5e-2}


class _Probe(nn.Module):
    """Each kind of layer that has kernels of its own, and no ReLU, which rounding can flip."""

    def __init__(self) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            nn.Conv2d(32, 32, 3, bias=False), nn.BatchNorm2d(32), nn.Tanh(), nn.Conv2d(32, 32, 3)
        )
        self.recurrence = nn.LSTM(32, 32, batch_first=True)
        self.head = nn.Linear(32, 32)

    def forward(self, images: Tensor, precision: Precision) -> Tensor:
        with computing_in(precision, images.device):
            maps = run_layers(self.convolutions, images)
        steps = maps.to(images.dtype).flatten(2).transpose(1, 2)
        scores: Tensor = self.head(self.recurrence(steps)[0])
        return scores


def relative_error(device: torch.device, precision: Precision) -> float:
    """The worst among a small network's outputs and gradients. It is NaN if any of them is."""
    probe, images = _probe_and_images()
    expected = _step(copy.deepcopy(probe).double(), images.double(), "fp32")
    with working_on(device):
        return _worst_error(_step(probe.to(device), images.to(device), precision), expected)


def compiled_error(device: torch.device) -> float:
    """The same, of the compiled step against the plain one. It raises if nothing compiles."""
    probe, images = _probe_and_images()
    probe, images = probe.to(device), images.to(device)
    with working_on(device):
        expected = _step(probe, images, "fp32")
        with Compiler(len(images), is_required=True).in_use():
            return _worst_error(_step(probe, images, "fp32"), expected)


def _probe_and_images() -> tuple[_Probe, Tensor]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return _Probe(), torch.randn(16, 32, 8, 8)


def _worst_error(found: list[Tensor], expected: list[Tensor]) -> float:
    errors = [(a - b).norm() / b.norm() for a, b in zip(found, expected, strict=True)]
    return torch.stack(errors).max().item()


def _step(probe: _Probe, images: Tensor, precision: Precision) -> list[Tensor]:
    scores = probe(images, precision)
    gradients = torch.autograd.grad(scores.square().sum(), list(probe.parameters()))
    return [tensor.detach().cpu() for tensor in (scores, *gradients)]
