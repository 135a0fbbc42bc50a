"""The exemplars that a method keeps."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ..data.decoding import unchanged
from ..data.samples import Samples
from ..nn.parts import Part


class Memory(Part):
    """The exemplars that a `Rehearsal` method keeps: copies of samples, with their fields.

    `capacity` is the number of exemplars that was last shared out between the families.
    """

    inputs: Tensor
    labels: Tensor

    def __init__(self, capacity: int, field_names: Sequence[str] = ()) -> None:
        super().__init__()
        self.capacity, self.field_names = capacity, list(field_names)
        self.decode: Callable[[Tensor], Tensor] = unchanged
        self.register_buffer("inputs", torch.empty(0))
        self.register_buffer("labels", torch.empty(0, dtype=torch.long))
        for name in field_names:
            self.register_buffer(f"field:{name}", torch.empty(0))

    @property
    def samples(self) -> Samples:
        """The exemplars. Each family's are in order, the best first."""
        fields = {name: self.get_buffer(f"field:{name}") for name in self.field_names}
        return Samples.of(self.inputs, self.labels, self.decode).with_fields(**fields)

    def store(self, samples: Samples) -> None:
        """Keep these samples in place of all that it has."""
        self.inputs, self.labels, self.decode = samples.raw(), samples.labels, samples.decode
        for name in self.field_names:
            delattr(self, f"field:{name}")
        self.field_names = list(samples.fields)
        for name, values in samples.fields.items():
            self.register_buffer(f"field:{name}", values.clone())
