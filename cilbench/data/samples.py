"""A set of labelled inputs, served in whole batches."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import pairwise

import torch
from torch import Tensor

from ..errors import CilbenchError
from .decoding import unchanged
from .fields import Fields, joined


@dataclass(frozen=True, eq=False)
class Samples:
    """Chosen rows of an array. Selecting copies no inputs, so the array may exceed memory.

    The array is in the dataset's narrow form, and `decode` turns rows of it into a network's input.
    """

    array: Tensor
    rows: Tensor
    labels: Tensor
    decode: Callable[[Tensor], Tensor] = unchanged
    fields: Fields = field(default_factory=dict)

    @classmethod
    def of(
        cls, array: Tensor, labels: Tensor, decode: Callable[[Tensor], Tensor] = unchanged
    ) -> "Samples":
        """All the rows of an array, with a label for each."""
        return cls(array, torch.arange(len(array)), labels, decode)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, selection: Tensor | slice) -> "Samples":
        fields = {name: values[selection] for name, values in self.fields.items()}
        return Samples(
            self.array, self.rows[selection], self.labels[selection], self.decode, fields
        )

    def __add__(self, other: "Samples") -> "Samples":
        labels = torch.cat([self.labels, other.labels])
        if self.decode != other.decode:
            both = Samples.of(torch.cat([self.inputs(), other.inputs()]), labels)
        elif self.array is other.array:
            both = replace(self, rows=torch.cat([self.rows, other.rows]), labels=labels)
        else:
            both = Samples.of(torch.cat([self.raw(), other.raw()]), labels, self.decode)
        return replace(both, fields=joined(self.fields, len(self), other.fields, len(other)))

    def with_fields(self, /, **fields: Tensor) -> "Samples":
        """These samples, each with its row of these tensors, which then follows it around."""
        for name, values in fields.items():
            if values.shape[:1] != (len(self),):
                raise CilbenchError(
                    f"The field {name} has the shape {list(values.shape)}, but it needs one row "
                    f"for each of the {len(self)} samples."
                )
        added = {name: values.detach().to(self.labels.device) for name, values in fields.items()}
        return replace(self, fields={**self.fields, **added})

    def raw(self) -> Tensor:
        """A copy of the rows as the dataset stores them: bytes for images, and unscaled."""
        return self.array.index_select(0, self.rows)

    def inputs(self, device: torch.device | None = None) -> Tensor:
        """The rows as a network takes them."""
        raw = self.raw()
        if device and device.type == "cuda" and not raw.is_cuda:
            # From pinned memory, the next batch is gathered while the GPU works on this one.
            raw = raw.pin_memory().to(device, non_blocking=True)
        return self.decode(raw.to(device))

    def copy(self) -> "Samples":
        """These samples alone, in an array of their own."""
        return Samples.of(self.raw(), self.labels, self.decode).with_fields(**self.fields)

    def copied_to(self, device: torch.device) -> "Samples":
        """A copy that is made in pieces, so that the host never holds all of it."""
        array = self.array.new_empty(len(self), *self.array.shape[1:], device=device)
        for piece, rows in zip(array.split(1024), self.rows.split(1024), strict=True):
            piece.copy_(self.array.index_select(0, rows))
        rows = torch.arange(len(self), device=device)
        return Samples(array, rows, self.labels.to(device), self.decode).with_fields(**self.fields)

    def split_at_labels(self, labels: list[int]) -> list["Samples"]:
        """The samples, which must be sorted by label, cut before each of these labels."""
        cuts = [0, *torch.searchsorted(self.labels, torch.tensor(labels)).tolist(), len(self)]
        return [self[start:stop] for start, stop in pairwise(cuts) if stop > start] or [self]

    def families(self) -> list[Tensor]:
        """The positions of each family's samples, in the order of the labels."""
        counts = self.labels.unique(return_counts=True)[1]
        return list(self.labels.argsort(stable=True).split(counts.tolist()))
