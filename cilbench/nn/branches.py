"""A frozen backbone beside a trainable copy of it."""

from typing import Literal, Self

import torch
from torch import Tensor, nn

from .parts import Part

Fusion = Literal["weighted", "addition", "concatenation", "none"]


class TwoBranches(Part):
    def __init__(self, old: nn.Module, new: nn.Module, fusion: Fusion, alpha: float = 0.5) -> None:
        super().__init__()
        self.old, self.new = old, new
        self.fusion, self.alpha = fusion, alpha

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.old.eval()
        return self

    def forward(self, inputs: Tensor, old_features: Tensor | None = None) -> Tensor:
        old = self.old(inputs) if old_features is None else old_features
        return self.fuse(old, self.new(inputs))

    def fuse(self, old: Tensor, new: Tensor) -> Tensor:
        match self.fusion:
            case "weighted":
                return old.lerp(new.to(old), self.alpha)
            case "addition":
                return new + old
            case "concatenation":
                return torch.cat([old, new], dim=1)
            case "none":
                return new
