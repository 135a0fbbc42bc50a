"""Feeds whole batches from arrays, in place of a DataLoader's one sample at a time."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from ..data.samples import Samples

# Of a GPU's free memory, what the samples may take. Activations need the rest.
RESIDENT_SHARE = 0.25


class Batches:
    """Batches of nearly equal size: a remainder of one or two would wreck BatchNorm."""

    def __init__(self, samples: Samples, size: int, device: torch.device, shuffle: bool) -> None:
        self.samples, self.size, self.device, self.shuffle = samples, size, device, shuffle
        self.latest_inputs: Tensor | None = None
        self.latest_positions = torch.arange(0)

    def __len__(self) -> int:
        count = len(self.samples)
        return min(math.ceil(count / self.size), max(1, count // 2))

    def __iter__(self) -> Iterator[list[Tensor]]:
        count = len(self.samples)
        if not count:
            return
        self._settle_on_gpu()
        order = torch.randperm(count) if self.shuffle else torch.arange(count)
        for positions in order.to(self.samples.rows.device).tensor_split(len(self)):
            batch = self.samples[positions]
            self.latest_positions, self.latest_inputs = positions, batch.inputs(self.device)
            task_labels = torch.zeros_like(batch.labels)
            yield [self.latest_inputs, batch.labels, task_labels]

    def _settle_on_gpu(self) -> None:
        if self.device.type != "cuda" or self.samples.array.is_cuda:
            return
        needed = len(self.samples) * self.samples.array[0].nbytes
        if needed < RESIDENT_SHARE * torch.cuda.mem_get_info(self.device)[0]:
            self.samples = self.samples.copied_to(self.device)
