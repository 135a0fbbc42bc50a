"""How a batch of stored rows becomes a network's input, on whichever device it is."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor

from .scaling import Scaling


def unchanged(inputs: Tensor) -> Tensor:
    return inputs


def as_one_channel(images: Tensor) -> Tensor:
    """Bytes become values from -1 to 1."""
    return images.unsqueeze(1).float().div_(127.5).sub_(1)


@dataclass(frozen=True)
class _Scaled:
    scaling: Scaling
    constants: dict[torch.device, Tensor] = field(default_factory=dict, compare=False)

    def __call__(self, rows: Tensor) -> Tensor:
        if rows.device.type == "cpu" and self.scaling.logarithmic:
            # On a CPU, torch's log1p can take thirty times as long as NumPy's.
            return torch.from_numpy(self.scaling(rows.numpy()))
        if rows.device not in self.constants:
            values = torch.tensor([self.scaling.mean, self.scaling.deviation])
            self.constants[rows.device] = values.to(rows.device)
        mean, deviation = self.constants[rows.device]
        scaled: Tensor = self.scaling.apply(rows.float(), mean, deviation, torch)
        return scaled


def decoder(scaling: Scaling | None) -> Callable[[Tensor], Tensor]:
    """Only images have no scaling."""
    return as_one_channel if scaling is None else _Scaled(scaling)
