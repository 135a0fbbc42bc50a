"""A backbone that is never trained, and turns each image into one row of features."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from ..config.settings import Pooling
from ..data.decoding import as_one_channel
from ..data.samples import Samples
from ..running.allocator import keeping_freed_memory
from .depths import at_every_depth, in_bands, in_squares, pooled
from .network import Backbone, device_of, in_eval_mode
from .parts import Part

VALUES_PER_DEPTH = 1024
# The deeper maps of a smaller image are too coarse to say where anything is.
SMALLEST_SIDE = 128
# Of one batch. A CPU is fastest while a batch's maps fit in its cache.
PIXELS_ON_A_CPU, PIXELS_ON_A_GPU = 2**19, 2**23


class FrozenBackbone(Part):
    """Each layer named in the backbone's `depths`, pooled, and its output, side by side."""

    def __init__(self, backbone: Backbone, pooling: Pooling) -> None:
        super().__init__()
        self.backbone, self.pooling = backbone.requires_grad_(False), pooling

    @staticmethod
    def shape_for(image: tuple[int, ...]) -> tuple[int, ...]:
        """The shape to make the backbone for, if it is to read images of this one."""
        return tuple(max(side, SMALLEST_SIDE) for side in image)

    @property
    def batch_size(self) -> int:
        pixels = PIXELS_ON_A_CPU if device_of(self).type == "cpu" else PIXELS_ON_A_GPU
        return max(1, pixels // self.backbone.shape[0] ** 2)

    def widths(self) -> list[int]:
        """How many features each depth gives."""
        blank = torch.zeros(1, 1, *self.backbone.shape, device=device_of(self))
        with in_eval_mode(self):
            return [depth.shape[1] for depth in self._depths(blank)]

    @torch.no_grad()
    def read(self, images: Tensor) -> Tensor:
        """The features of these images of bytes, on the CPU.

        Libraries choose how to add up by the size of a batch, so every batch is filled to one size:
        an image's features then have the same bits, whichever images are read with it.
        """
        size, device, rows = self.batch_size, device_of(self), []
        samples = Samples.of(images, torch.zeros(len(images)), as_one_channel)
        with in_eval_mode(self), keeping_freed_memory(samples, device):
            for positions in torch.arange(len(images)).split(size):
                filled = functional.pad(positions, (0, size - len(positions)))
                rows.append(self(samples[filled].inputs(device))[: len(positions)])
        return torch.cat(rows).cpu()

    def forward(self, images: Tensor) -> Tensor:
        if images.shape[2:] != self.backbone.shape:
            images = functional.interpolate(images, self.backbone.shape, mode="bilinear")
        return torch.cat(self._depths(images), dim=1)

    def _depths(self, images: Tensor) -> list[Tensor]:
        grid = in_bands if self.pooling == "bands" else in_squares
        return at_every_depth(
            self.backbone, images, partial(pooled, grid=grid, count=VALUES_PER_DEPTH)
        )
