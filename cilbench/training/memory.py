"""Exemplar memory, and the base of the methods that rehearse from it."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from ..data.samples import Samples
from ..nn.network import infer
from ..nn.parts import Part
from ..nn.prototypes import herd
from .strategy import Strategy


class Memory(Part):
    """Copies of at most `capacity` inputs, in equal shares per family, chosen by herding."""

    inputs: Tensor
    labels: Tensor

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self.capacity = capacity
        self.register_buffer("inputs", torch.empty(0))
        self.register_buffer("labels", torch.empty(0, dtype=torch.long))

    @property
    def samples(self) -> Samples:
        return Samples.of(self.inputs, self.labels)

    def update(self, backbone: nn.Module, new: Samples) -> None:
        quota = self.capacity // (int(new.labels.max()) + 1)
        features = infer(backbone, new)
        kept = new[torch.cat([family[herd(features[family], quota)] for family in new.families()])]
        if len(self.labels):
            # Herding ranks a family's exemplars, so a smaller share is the first few.
            old = self.samples
            kept = old[torch.cat([family[:quota] for family in old.families()])] + kept
        self.inputs, self.labels = kept.stored(), kept.labels


class Rehearsal(Strategy):
    """A method that keeps exemplars. `learn` ends by calling `remember`."""

    state: ClassVar[tuple[str, ...]] = ("model", "memory")

    def start(self, base: Samples) -> None:
        self.memory = Memory(self.settings.memory)
        self.remember(base)

    def remember(self, new: Samples) -> None:
        self.memory.update(self.model.backbone, new)
