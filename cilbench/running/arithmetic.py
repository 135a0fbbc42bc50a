"""Decides, from the settings and the device, how a run computes."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch

from ..data.stream import Stream
from ..errors import CilbenchError, Unrunnable
from ..nn.precision import Precision, has_bf16
from .devices import describe_device


class Arithmetic(NamedTuple):
    """What a result depends on of the way that it is computed."""

    device_type: str
    precision: Precision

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
        wanted = stream.settings.precision
        return cls(device_type, best if wanted == "auto" else wanted)

    def check(self, device: torch.device) -> None:
        if self.precision == "bf16" and not has_bf16(device):
            name = describe_device(device)
            raise Unrunnable(f"Its device, the {name}, has no bf16. Add --set precision=fp32.")
