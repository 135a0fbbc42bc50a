"""Reads arrays in pieces, so that memory does not grow with their number of rows."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .corpus import Inputs

Positions = NDArray[np.intp]
"""The type of an array of places, such as the rows of a fold."""

VALUES_PER_BLOCK = 2**21


def in_blocks(rows: Positions, shape: Sequence[int]) -> Iterator[Positions]:
    size = max(1, VALUES_PER_BLOCK // math.prod(shape))
    return (rows[start : start + size] for start in range(0, len(rows), size))


def read_blocks(inputs: Inputs, rows: Positions) -> Iterator[NDArray[Any]]:
    for some in in_blocks(rows, inputs[int(rows[0])].shape):
        if isinstance(inputs, np.ndarray):
            yield np.asarray(inputs[some])
        else:
            yield np.stack([inputs[row] for row in some.tolist()])
