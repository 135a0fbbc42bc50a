"""Frozen backbones beside a trainable copy."""

from collections.abc import Iterable
from typing import Literal, Self

import torch
from torch import Tensor, nn

from .network import frozen_copy
from .parts import Part

Fusion = Literal["weighted", "addition", "concatenation", "none"]
"""The ways in which `TwoBranches` can join its features."""


class TwoBranches(Part):
    """An `old` backbone that stays in eval mode, and a `new` one, with their features fused.

    In a weighted fusion, the new features have the weight `alpha`.
    """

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


class Branches(Part):
    """Any number of backbones, whose features lie side by side. Only the last one trains."""

    def __init__(self, branches: Iterable[nn.Module]) -> None:
        super().__init__()
        self.branches = nn.ModuleList(branches)

    def grow(self) -> None:
        """Freeze what the last branch has learned, and go on training a copy of it."""
        self.branches.insert(len(self.branches) - 1, frozen_copy(self.branches[-1]))

    def frozen(self) -> "Branches":
        """All but the last, to be a stage's teacher."""
        return Branches(self.branches[:-1])

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.branches[:-1].eval()
        return self

    def forward(self, inputs: Tensor, frozen_features: Tensor | None = None) -> Tensor:
        if frozen_features is None:
            return torch.cat([branch(inputs) for branch in self.branches], dim=1)
        return torch.cat([frozen_features, self.branches[-1](inputs)], dim=1)
