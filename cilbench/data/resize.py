"""Exact area averaging of grey images."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
"""The type of a grey image, or of a stack of them."""


def resize(pixels: Pixels, size: int) -> Pixels:
    """Resample the last two axes to `size`: each new pixel is the mean of the area it covers.

    The arithmetic is in integers, so every machine gets the same bytes.
    """
    height, width = pixels.shape[-2:]
    if height == width == size:
        return pixels
    sums = _area_sums(np.moveaxis(pixels, -2, 0), size)
    sums = _area_sums(np.moveaxis(sums, -1, 0), size)
    area = height * width
    means = ((sums + area // 2) // area).astype(np.uint8)
    return np.ascontiguousarray(np.moveaxis(means, (0, 1), (-1, -2)))


def _area_sums(lines: NDArray[np.integer], size: int) -> NDArray[np.int64]:
    """Sums over `size` equal spans of the first axis, times `size`."""
    count = len(lines)
    if count % size == 0:
        spans = lines.reshape(size, count // size, *lines.shape[1:])
        return _sum(spans, axis=1) * size
    whole, part = np.divmod(np.arange(size + 1) * count, size)
    spans = np.stack([_sum(lines[start:stop], axis=0) for start, stop in pairwise(whole)])
    cut = lines[np.minimum(whole, count - 1)] * part.reshape(-1, *[1] * (lines.ndim - 1))
    sums: NDArray[np.int64] = spans * size + np.diff(cut, axis=0)
    return sums


def _sum(values: NDArray[np.integer], axis: int) -> NDArray[np.int64]:
    # Narrow accumulators are several times faster, and bytes cannot overflow them here.
    accumulator = np.uint32 if values.dtype == np.uint8 else np.int64
    return np.asarray(values.sum(axis, dtype=accumulator), dtype=np.int64)
