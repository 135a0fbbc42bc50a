"""A set of labelled inputs, served in whole batches."""

from dataclasses import dataclass, replace
from itertools import pairwise

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Samples:
    """Chosen rows of an array. Selecting copies no inputs, so the array may exceed memory."""

    array: Tensor
    rows: Tensor
    labels: Tensor

    @classmethod
    def of(cls, inputs: Tensor, labels: Tensor) -> "Samples":
        return cls(inputs, torch.arange(len(inputs)), labels)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, selection: Tensor | slice) -> "Samples":
        return replace(self, rows=self.rows[selection], labels=self.labels[selection])

    def __add__(self, other: "Samples") -> "Samples":
        labels = torch.cat([self.labels, other.labels])
        if self.array is other.array:
            return Samples(self.array, torch.cat([self.rows, other.rows]), labels)
        return Samples.of(torch.cat([self.stored(), other.stored()]), labels)

    def stored(self) -> Tensor:
        """A copy of the inputs as they are stored: bytes for images."""
        return self.array.index_select(0, self.rows)

    def inputs(self, device: torch.device | None = None) -> Tensor:
        stored = self.stored()
        if device and device.type == "cuda" and not stored.is_cuda:
            # From pinned memory, the next batch is gathered while the GPU works on this one.
            stored = stored.pin_memory().to(device, non_blocking=True)
        return _as_network_input(stored)

    def copied_to(self, device: torch.device) -> "Samples":
        """A copy of these samples alone, made in pieces so that the host never holds them all."""
        inputs = self.array.new_empty(len(self), *self.array.shape[1:], device=device)
        for piece, rows in zip(inputs.split(1024), self.rows.split(1024), strict=True):
            piece.copy_(self.array.index_select(0, rows))
        return Samples(inputs, torch.arange(len(self), device=device), self.labels.to(device))

    def split_at_labels(self, labels: list[int]) -> list["Samples"]:
        """The samples, which must be sorted by label, cut before each of these labels."""
        cuts = [0, *torch.searchsorted(self.labels, torch.tensor(labels)).tolist(), len(self)]
        return [self[start:stop] for start, stop in pairwise(cuts) if stop > start] or [self]

    def families(self) -> list[Tensor]:
        """The positions of each family's samples, in the order of the labels."""
        counts = self.labels.unique(return_counts=True)[1]
        return list(self.labels.argsort(stable=True).split(counts.tolist()))


def _as_network_input(stored: Tensor) -> Tensor:
    """Byte images become one channel in [-1, 1]. Feature rows are scaled already."""
    if stored.dtype != torch.uint8:
        return stored
    return stored.unsqueeze(1).float().div_(127.5).sub_(1)
