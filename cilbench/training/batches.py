"""Feeds whole batches from arrays, in place of a DataLoader's one sample at a time."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from ..data.decoding import unchanged
from ..data.samples import Samples

# Of a GPU's free memory, what the samples may take. Activations need the rest.
RESIDENT_SHARE = 0.25
DECODED_VALUES = 2**24


class Batches:
    """Batches of nearly equal size: a remainder of one or two would wreck BatchNorm."""

    def __init__(self, samples: Samples, size: int, device: torch.device, shuffle: bool) -> None:
        self.samples, self.size, self.device, self.shuffle = samples, size, device, shuffle
        self.latest_inputs = torch.empty(0)
        self.latest_positions = self.latest_labels = torch.arange(0)

    def __len__(self) -> int:
        count = len(self.samples)
        return min(math.ceil(count / self.size), max(1, count // 2))

    def __iter__(self) -> Iterator[list[Tensor]]:
        count = len(self.samples)
        if not count:
            return
        self._settle()
        order = torch.randperm(count) if self.shuffle else torch.arange(count)
        order = order.to(self.samples.rows.device)
        epoch = self.samples[order]
        all_labels = epoch.labels.to(self.device)
        columns = order, epoch.rows, all_labels, torch.zeros_like(all_labels)
        batches = zip(*(column.tensor_split(len(self)) for column in columns), strict=True)
        for positions, rows, labels, task_labels in batches:
            inputs = Samples(epoch.array, rows, labels, epoch.decode).inputs(self.device)
            self.latest_positions, self.latest_inputs = positions, inputs
            self.latest_labels = labels
            yield [inputs, labels, task_labels]

    def positions_of(self, inputs: Tensor, labels: Tensor) -> Tensor:
        """Of the latest batch as plugins have left it. A row that they have added has -1."""
        if labels is self.latest_labels:
            return self.latest_positions.to(self.device)
        latest = _keys(self.latest_inputs, self.latest_labels)
        known = dict(zip(latest, self.latest_positions.tolist(), strict=True))
        positions = [known.get(key, -1) for key in _keys(inputs, labels)]
        return torch.tensor(positions, device=self.device)

    def _settle(self) -> None:
        """Do once what would else be done for every batch, where there is room for the result."""
        samples, row = self.samples, self.samples.array[0]
        if self.device.type != "cuda":
            if samples.decode is not unchanged and len(samples) * row.numel() <= DECODED_VALUES:
                self.samples = Samples.of(samples.inputs(), samples.labels)
        elif not samples.array.is_cuda:
            free = torch.cuda.mem_get_info(self.device)[0]
            if len(samples) * row.nbytes < RESIDENT_SHARE * free:
                self.samples = samples.copied_to(self.device)


def _keys(inputs: Tensor, labels: Tensor) -> Iterator[tuple[bytes, bytes]]:
    for row, label in zip(inputs.detach().cpu().numpy(), labels.cpu().numpy(), strict=True):
        yield row.tobytes(), label.tobytes()
