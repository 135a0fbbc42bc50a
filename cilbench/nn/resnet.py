"""torchvision's ResNets on one channel, for images."""

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional

from ..errors import CilbenchError


class PaddingFreeConv(nn.Conv2d):
    """A 3x3 convolution that does not multiply by its padding on maps of up to 2x2.

    There every output sees the whole map, so the layer is one matrix product. With 32x32 inputs
    that is true of nearly all of a ResNet's weights.
    """

    def forward(self, maps: Tensor) -> Tensor:
        height, width = maps.shape[2:]
        if height > 2 or width > 2:
            return super().forward(maps)
        rows, columns = range(0, height, self.stride[0]), range(0, width, self.stride[1])
        kernels = self.weight.permute(0, 2, 3, 1)
        taps = [
            kernels[:, 1 - row : 1 - row + height, 1 - column : 1 - column + width].flatten(1)
            for row in rows
            for column in columns
        ]
        outputs = functional.linear(maps.permute(0, 2, 3, 1).flatten(1), torch.cat(taps))
        return outputs.view(len(maps), len(rows), len(columns), self.out_channels).permute(
            0, 3, 1, 2
        )


def resnet18(shape: tuple[int, ...]) -> nn.Module:
    return _for_bytes(torchvision.models.resnet18(), shape)


def resnet34(shape: tuple[int, ...]) -> nn.Module:
    return _for_bytes(torchvision.models.resnet34(), shape)


def _for_bytes(resnet: nn.Module, shape: tuple[int, ...]) -> nn.Module:
    if len(shape) != 2:
        raise CilbenchError("A ResNet needs images. For a feature table, use --set backbone=mlp.")
    stem = nn.Conv2d(1, 64, kernel_size=7, stride=2, padding=3, bias=False)
    nn.init.kaiming_normal_(stem.weight, mode="fan_out", nonlinearity="relu")
    resnet.conv1, resnet.fc = stem, nn.Identity()
    resnet.depths = ("layer1", "layer2", "layer3")  # type: ignore[assignment]
    for layer in resnet.modules():
        if isinstance(layer, nn.Conv2d) and layer.kernel_size == (3, 3):
            layer.__class__ = PaddingFreeConv
    return resnet.to(memory_format=torch.channels_last)
