"""Decides, from the settings and the device, how a run computes."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import torch

from ..data.stream import Stream
from ..errors import CilbenchError, Unrunnable
from ..nn.precision import Precision, has_bf16
from .devices import describe_device

# The pixels that base training must go through on a GPU: 760,000 images of 256x256.
PIXELS_THAT_REPAY_COMPILING = 5e10


class Arithmetic(NamedTuple):
    """What a result depends on of the way that it is computed."""

    device_type: str
    precision: Precision
    compiles: bool
    autotunes: bool

    @classmethod
    def on(cls, devices: Sequence[torch.device], stream: Stream) -> Self:
        lacking = [device for device in devices if not has_bf16(device)]
        if lacking and stream.settings.precision == "bf16":
            raise CilbenchError(
                f"The {describe_device(lacking[0])} has no instructions for bf16, and would be "
                "slower with it. Leave out precision=bf16."
            )
        return cls._resolved(devices[0].type, stream, "fp32" if lacking else "bf16")

    @classmethod
    def on_a_cluster(cls, device_type: str, stream: Stream) -> Self:
        """Tasks are planned before their nodes are known. Most GPUs have bf16, and few CPUs."""
        return cls._resolved(device_type, stream, "bf16" if device_type == "cuda" else "fp32")

    @classmethod
    def _resolved(cls, device_type: str, stream: Stream, best: Precision) -> Self:
        settings = stream.settings
        if settings.autotune and device_type != "cuda":
            raise CilbenchError("The setting autotune would have no effect: it is for NVIDIA GPUs.")
        precision = best if settings.precision == "auto" else settings.precision
        return cls(device_type, precision, _compiles(device_type, stream), settings.autotune)

    def check(self, device: torch.device) -> None:
        if self.precision == "bf16" and not has_bf16(device):
            name = describe_device(device)
            raise Unrunnable(f"Its device, the {name}, has no bf16. Add --set precision=fp32.")


def _compiles(device_type: str, stream: Stream) -> bool:
    """The stream alone decides, so that all its methods compute alike, in any command."""
    settings = stream.settings
    if settings.compile != "auto":
        return settings.compile
    if device_type != "cuda" or settings.frozen or len(stream.input_shape) != 2:
        return False
    pixels = settings.base.epochs * stream.training_sizes[0] * math.prod(stream.input_shape)
    return pixels >= PIXELS_THAT_REPAY_COMPILING
