"""Trains 3x3 convolutions on small maps with far fewer multiplications, by the Fourier transform.

With one row and one column of zeros added, a padded convolution is a circular one, and so a product
at each frequency. A complex product is three real ones, of cosines that are a third of a turn
apart. We call each such cosine a wave. A map of 4x4 has 37 of them, in place of 16 cells times 9
taps, and one of 8x8 has 121 in place of 576. Every step is a matrix product.
"""

import math
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

# Past these, the transforms cost as much as they save. A stride leaves less to save.
MOST_CELLS, FEWEST_CHANNELS, FEWEST_SAMPLES = 64, 64, 24
PHASES = (0, 2 * math.pi / 3, 4 * math.pi / 3)


class Transforms(NamedTuple):
    from_cells: Tensor
    from_taps: Tensor
    to_cells: Tensor


class WaveConv(nn.Conv2d):
    """It uses waves only where they were measured to be faster: to train, on some CPUs."""

    def forward(self, maps: Tensor) -> Tensor:
        is_trained = torch.is_grad_enabled() and self.weight.requires_grad
        if is_trained and _suits_this_cpu(maps) and self._waves_save_work(maps):
            return convolve(maps, self.weight, self.stride[0])
        return super().forward(maps)

    def _waves_save_work(self, maps: Tensor) -> bool:
        is_small = math.prod([*maps.shape[2:], *self.stride]) <= MOST_CELLS
        return maps.ndim == 4 and is_small and len(maps) >= FEWEST_SAMPLES


def use_waves(network: nn.Module) -> None:
    """Its weights, and their names, stay as they are."""
    for layer in network.modules():
        if type(layer) is nn.Conv2d and _suits_waves(layer):
            layer.__class__ = WaveConv


def _suits_waves(layer: nn.Conv2d) -> bool:
    return (
        layer.kernel_size == (3, 3)
        and layer.stride[0] == layer.stride[1]
        and layer.padding == layer.dilation == (1, 1)
        and layer.padding_mode == "zeros"
        and layer.groups == 1
        and layer.bias is None
        and min(layer.in_channels, layer.out_channels) >= FEWEST_CHANNELS
    )


def _suits_this_cpu(maps: Tensor) -> bool:
    if torch.compiler.is_compiling() or not maps.is_cpu:
        return False
    if maps.dtype == torch.bfloat16:
        # With a matrix unit, the transforms' traffic may outweigh what they save.
        return not torch.cpu._is_amx_tile_supported()
    # With AVX-512 on AMD's CPUs, torch's fp32 products run at under half its convolutions' speed.
    is_fp32 = maps.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return is_fp32 and torch.backends.cpu.get_cpu_capability() == "AVX2"


def convolve(maps: Tensor, weight: Tensor, stride: int) -> Tensor:
    """What `conv2d(maps, weight, stride=stride, padding=1)` gives, in the type of the maps."""
    count, channels, height, width = maps.shape
    transforms = _transforms(height, width, stride, maps.dtype)
    cells = maps.permute(2, 3, 0, 1).reshape(height * width, -1)
    taps = weight.permute(2, 3, 0, 1).to(maps.dtype, memory_format=torch.contiguous_format)
    inputs = (transforms.from_cells @ cells).view(-1, count, channels)
    kernels = (transforms.from_taps @ taps.reshape(9, -1)).view(len(inputs), -1, channels)
    outputs: Tensor = transforms.to_cells @ _LinearPerWave.apply(inputs, kernels).flatten(1)
    grid = outputs.view(math.ceil(height / stride), math.ceil(width / stride), count, -1)
    return grid.permute(2, 3, 0, 1).contiguous(memory_format=torch.channels_last)


class _LinearPerWave(torch.autograd.Function):
    """Autograd alone would give the kernels' gradient transposed, which takes a slow copy."""

    generate_vmap_rule = True

    @staticmethod
    def forward(inputs: Tensor, kernels: Tensor) -> Tensor:
        return inputs @ kernels.mT

    @staticmethod
    def setup_context(context: Any, arguments: tuple[Tensor, Tensor], output: Tensor) -> None:
        context.save_for_backward(*arguments)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        inputs, kernels = context.saved_tensors
        return gradient @ kernels, gradient.mT @ inputs


@cache
def _transforms(height: int, width: int, stride: int, dtype: torch.dtype) -> Transforms:
    rows, columns = height + 1, width + 1
    waves = []
    for down, across in product(range(rows), range(columns)):
        frequency = 2 * math.pi * down / rows, 2 * math.pi * across / columns
        # Of two opposite frequencies, one stands for both. One that is its own opposite is real.
        opposite = -down % rows, -across % columns
        if (down, across) == opposite:
            waves.append((*frequency, 0.0, 1.0))
        elif (down, across) < opposite:
            waves += [(*frequency, phase, 8 / 3) for phase in PHASES]
    frequencies, phases, shares = torch.tensor(waves, dtype=torch.float64).split([2, 1, 1], dim=1)
    at_cells = frequencies @ _grid(range(height), range(width))
    at_taps = frequencies @ _grid(range(-1, 2), range(-1, 2))
    at_outputs = frequencies @ _grid(range(0, height, stride), range(0, width, stride))
    back = (at_outputs + 2 * phases).cos() * shares / (rows * columns)
    return Transforms(
        from_cells=(at_cells + phases).cos().to(dtype),
        from_taps=(phases - at_taps).cos().to(dtype),
        to_cells=back.T.to(dtype).contiguous(),
    )


def _grid(rows: range, columns: range) -> Tensor:
    return torch.tensor(list(product(rows, columns)), dtype=torch.float64).T
