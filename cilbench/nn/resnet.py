"""torchvision's ResNets on one channel, for images."""

import math
from itertools import product

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional

from ..errors import CilbenchError
from .waves import use_waves

STEM_STRIDE = 4


class PaddingFreeConv(nn.Module):
    """A padded 3x3 convolution on maps of 1x1 or 2x2, as one matrix product.

    There every output sees the whole map. Weights that would only ever meet padding are dropped:
    with 32x32 inputs, that is half of a ResNet's.
    """

    def __init__(self, convolution: nn.Conv2d, side: int) -> None:
        super().__init__()
        centres = range(0, side, convolution.stride[0])
        taps = [
            (row - centre_row + 1) * 3 + column - centre_column + 1
            for centre_row, centre_column in product(centres, repeat=2)
            for row, column in product(range(side), repeat=2)
        ]
        used = sorted(set(taps))
        self.taps, self.side = [used.index(tap) for tap in taps], len(centres)
        kernels = convolution.weight.detach().flatten(2).transpose(1, 2)
        self.weight = nn.Parameter(kernels[:, used].contiguous())

    def forward(self, maps: Tensor) -> Tensor:
        cells = maps.permute(0, 2, 3, 1).flatten(1)
        weight = self._taps_by_cell(maps.dtype)
        outputs = functional.linear(cells, weight.view(-1, cells.shape[1]))
        grid = torch.unflatten(outputs, 1, (-1, self.side, self.side))
        return grid.contiguous(memory_format=torch.channels_last)

    def _taps_by_cell(self, dtype: torch.dtype) -> Tensor:
        weight = self.weight.to(dtype)
        if self.side == 1:
            return weight
        # Unlike slices, unbound taps share one gradient tensor.
        unbound = weight.unbind(dim=1)
        return torch.cat([unbound[tap] for tap in self.taps], dim=1)


def resnet18(shape: tuple[int, ...]) -> nn.Module:
    return _for_bytes(torchvision.models.resnet18(), shape)


def resnet34(shape: tuple[int, ...]) -> nn.Module:
    return _for_bytes(torchvision.models.resnet34(), shape)


def _for_bytes(resnet: torchvision.models.ResNet, shape: tuple[int, ...]) -> nn.Module:
    if len(shape) != 2:
        raise CilbenchError("A ResNet needs images. For a feature table, use --set backbone=mlp.")
    stem = nn.Conv2d(1, 64, kernel_size=7, stride=2, padding=3, bias=False)
    nn.init.kaiming_normal_(stem.weight, mode="fan_out", nonlinearity="relu")
    resnet.conv1, resnet.fc = stem, nn.Identity()
    # Pooling before the ReLU gives the same values, and leaves it a quarter of the work.
    resnet.relu, resnet.maxpool = nn.Identity(), nn.Sequential(resnet.maxpool, resnet.relu)
    resnet.depths = ("layer1", "layer2", "layer3")
    if shape[0] == shape[1]:
        skip_padding(resnet, shape[0])
    use_waves(resnet)
    network: nn.Module = resnet.to(memory_format=torch.channels_last)
    return network


def skip_padding(resnet: torchvision.models.ResNet, image_size: int) -> None:
    side = math.ceil(image_size / STEM_STRIDE)
    for block in [*resnet.layer1, *resnet.layer2, *resnet.layer3, *resnet.layer4]:
        for name in ("conv1", "conv2"):
            convolution = getattr(block, name)
            if side <= 2:
                setattr(block, name, PaddingFreeConv(convolution, side))
            side = math.ceil(side / convolution.stride[0])
