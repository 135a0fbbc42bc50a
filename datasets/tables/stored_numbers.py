"""A table's numbers, kept on disk in blocks: small counts and flags as bytes, others as float32."""

import weakref
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cilbench import Positions


class _Part(NamedTuple):
    """The columns of one block that have one type."""

    places: Positions
    dtype: np.dtype[Any]
    offset: int


class Numbers:
    """A missing value is NaN. So is every value of a column that a block lacks."""

    def __init__(self, width: int, workspace: Path | None) -> None:
        self.rows = 0
        self.known = np.zeros(width, np.int64)
        """For each column, how many values are not missing."""
        self.lowest, self.highest = np.full(width, np.inf), np.full(width, -np.inf)
        self.fits_bytes = np.ones(width, bool)
        self._workspace = workspace
        self._file = TemporaryFile(dir=workspace)  # noqa: SIM115
        self._blocks: list[tuple[int, list[_Part]]] = []
        weakref.finalize(self, self._file.close)

    def append(self, rows: int, columns: Mapping[int, NDArray[Any]]) -> None:
        narrow = [place for place, values in columns.items() if values.itemsize == 1]
        parts = []
        for group in (narrow, sorted(columns.keys() - narrow)):
            if group:
                places, values = np.array(group), np.stack([columns[place] for place in group])
                parts += self._write(places, values)
        self._blocks.append((rows, parts))
        self.rows += rows

    def holds_ones_and_blanks(self) -> NDArray[np.bool_]:
        found: NDArray[np.bool_] = (self.lowest == 1) & (self.highest == 1)
        return found & (self.known < self.rows)

    def sample(self, places: Sequence[int], rows: Positions) -> NDArray[np.float32]:
        """Some rows, in ascending order, by column."""
        pieces, start = [], 0
        for count, parts in self._blocks:
            chosen = rows[(start <= rows) & (rows < start + count)] - start
            piece = np.full((len(places), len(chosen)), np.nan, np.float32)
            if len(chosen):
                for targets, values in self._read(count, parts, places):
                    piece[targets] = values[:, chosen]
            pieces.append(piece)
            start += count
        return np.concatenate(pieces, axis=1)

    def matrix(self, places: Sequence[int], flags: Collection[int]) -> NDArray[Any]:
        """These columns by row, memory-mapped. In those that are `flags`, a blank is 0."""
        is_flag = np.isin(places, list(flags))
        is_complete = is_flag | (self.known[places] == self.rows)
        dtype = np.uint8 if (self.fits_bytes[places] & is_complete).all() else np.float32
        with TemporaryFile(dir=self._workspace) as file:
            for count, parts in self._blocks:
                block = np.zeros((len(places), count), dtype)
                for targets, values in self._read(count, parts, places):
                    if values.dtype != np.uint8 and is_flag[targets].any():
                        values = np.where(is_flag[targets, None], np.nan_to_num(values), values)
                    block[targets] = values
                file.write(_transposed(block).data)
            file.flush()
            return np.memmap(file, dtype, "r", shape=(self.rows, len(places)))

    def _write(self, places: Positions, values: NDArray[Any]) -> list[_Part]:
        if values.itemsize > 1 or values.min() < 0:
            with np.errstate(over="ignore"):
                # Equal rows must be equal bytes, whatever the sign of a zero or a NaN.
                values = values.astype(np.float32) + np.float32(0)
            missing = np.isnan(values)
            values[missing] = np.nan
            self.known[places] -= missing.sum(axis=1)
            fits = (missing | (values == np.clip(np.rint(values), 0, 255))).all(axis=1)
            self.fits_bytes[places] &= fits
            is_narrow = fits & ~missing.any(axis=1)
            groups: list[tuple[NDArray[Any], NDArray[Any]]] = [
                (places[is_narrow], values[is_narrow].astype(np.uint8)),
                (places[~is_narrow], values[~is_narrow]),
            ]
        else:
            groups = [(places, values.view(np.uint8))]
        self.known[places] += values.shape[1]
        self.lowest[places] = np.fmin(self.lowest[places], np.fmin.reduce(values, axis=1))
        self.highest[places] = np.fmax(self.highest[places], np.fmax.reduce(values, axis=1))
        parts = []
        for group, stored in groups:
            parts.append(_Part(group, stored.dtype, self._file.seek(0, 2)))
            self._file.write(np.ascontiguousarray(stored).tobytes())
        return parts

    def _read(
        self, count: int, parts: list[_Part], places: Sequence[int]
    ) -> Iterator[tuple[Positions, NDArray[Any]]]:
        """For each part of a block, which of `places` it holds, and their values."""
        targets = np.full(len(self.known), -1)
        targets[places] = np.arange(len(places))
        for part in parts:
            self._file.seek(part.offset)
            data = self._file.read(len(part.places) * count * part.dtype.itemsize)
            wanted = targets[part.places] >= 0
            yield (
                targets[part.places][wanted],
                np.frombuffer(data, part.dtype).reshape(-1, count)[wanted],
            )


def _transposed(block: NDArray[Any]) -> NDArray[Any]:
    """In strips that fit the processor's cache, which is several times faster than at once."""
    rows = np.empty(block.shape[::-1], block.dtype)
    for start in range(0, len(block), 64):
        rows[:, start : start + 64] = block[start : start + 64].T
    return rows
