"""The flat tables of a DEX file: its strings, classes and methods. Nothing is disassembled.

Packers leave tables that overrun the file or point outside each other. Only those entries are lost.
"""

import struct
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from .members import Content

MAGIC = b"dex\n"
HEADER_SIZE = 0x70
# Where the header gives each table's length and position.
STRINGS, TYPES, METHODS, CLASSES = 0x38, 0x40, 0x58, 0x60
# Code names types and methods by 16-bit numbers.
MAX_ENTRIES = 2**16
# Without a limit, strings that overlap would take time by the square of the file's size.
MAX_STRING_BYTES = 1024

Numbers = NDArray[np.int64]


class Dex:
    """`text` is the stretch of the file that holds the strings, each ended by a zero."""

    def __init__(self, content: Content) -> None:
        is_dex = content[: len(MAGIC)] == MAGIC and len(content) >= HEADER_SIZE
        self._data = content if is_dex else bytes(HEADER_SIZE)
        self.text, self._starts = self._locate_strings()
        self._type_names = self._column(TYPES, "<u4", 0, 4)
        self._defined_types = self._column(CLASSES, "<u4", 0, 32)

    def strings(self) -> Iterator[bytes]:
        return filter(None, self._read(self._starts))

    def strings_starting(self, prefixes: Iterable[bytes]) -> Iterator[bytes]:
        """Those that start with the first four bytes of a prefix, which may hold the final zero."""
        heads = np.ndarray(len(self.text) - 3, ">u4", self.text, strides=1)[self._starts]
        heads, wanted = heads.astype(np.uint32), np.zeros(len(heads), bool)
        for head in {prefix[:4] for prefix in prefixes}:
            wanted |= heads >> 8 * (4 - len(head)) == int.from_bytes(head)
        return self._read(self._starts[wanted])

    def strings_around(self, positions: Iterable[int]) -> Iterator[bytes]:
        """Those that hold these positions of `text`."""
        starts = np.sort(self._starts, kind="stable")
        places = np.searchsorted(starts, np.fromiter(positions, np.int64), "right") - 1
        return self._read(starts[np.unique(places[places >= 0])])

    def classes(self) -> Iterator[bytes]:
        """Those that it defines, as in Lcom/example/Main;."""
        return filter(None, self._types(self._defined_types))

    def methods(self) -> Iterator[bytes]:
        """All that it defines or refers to, as in Ljava/io/File;->delete."""
        return self._methods(np.arange(len(self._type_names)), ())

    def outside_methods(self, defined_elsewhere: Container[int]) -> Iterator[bytes]:
        """Those whose class is not defined here, and whose class's hash is not one of these."""
        is_outside = np.ones(len(self._type_names), bool)
        is_outside[self._defined_types[self._defined_types < len(is_outside)]] = False
        return self._methods(np.flatnonzero(is_outside), defined_elsewhere)

    def _methods(self, types: Numbers, unwanted: Container[int]) -> Iterator[bytes]:
        owners = {
            number: owner + b"->"
            for number, owner in zip(types.tolist(), self._types(types), strict=True)
            if owner and hash(owner) not in unwanted
        }
        method_types = self._column(METHODS, "<u2", 0, 8)
        wanted = np.isin(method_types, list(owners), kind="table" if owners else None)
        names = self._read(_look_up(self._starts, self._column(METHODS, "<u4", 4, 8)[wanted]))
        pairs = zip(method_types[wanted].tolist(), names, strict=True)
        return (owners[number] + name for number, name in pairs if name)

    def _types(self, numbers: Numbers) -> Iterator[bytes]:
        return self._read(_look_up(self._starts, _look_up(self._type_names, numbers)))

    def _read(self, starts: Numbers) -> Iterator[bytes]:
        """The strings that start there. One at -1 is empty, and so is one that is too long."""
        text, find = self.text, self.text.find
        return (
            text[start:end] if (end := find(0, start, start + MAX_STRING_BYTES)) > 0 else b""
            for start in starts.tolist()
        )

    def _column(self, table: int, dtype: str, offset: int, entry_size: int) -> Numbers:
        """One field of every entry that is within the file."""
        count, start = struct.unpack_from("<II", self._data, table)
        count = min(count, (len(self._data) - start) // entry_size)
        if table != STRINGS:
            count = min(count, MAX_ENTRIES)
        if count <= 0:
            return np.zeros(0, np.int64)
        return np.ndarray(count, dtype, self._data, start + offset, entry_size).astype(np.int64)

    def _locate_strings(self) -> tuple[bytes, Numbers]:
        """The text, and where each string starts in it. One outside the file starts at zeros."""
        offsets, padding = self._column(STRINGS, "<u4", 0, 4), bytes(8)
        inside = (offsets >= HEADER_SIZE) & (offsets < len(self._data))
        if not inside.any():
            return padding, np.zeros(0, np.int64)
        first, last = int(offsets[inside].min()), int(offsets[inside].max())
        ending = bytes(self._data[last : last + MAX_STRING_BYTES]).partition(b"\0")[0]
        text = b"".join([self._data[first:last], ending, padding])
        starts = np.where(inside, offsets - first, len(text) - len(padding))
        # A string's length comes first, in up to five bytes. All but the last are over 127.
        longer = np.arange(len(starts))
        for _ in range(4):
            longer = longer[np.frombuffer(text, np.uint8)[starts[longer]] > 127]
            starts[longer] += 1
        return text, starts + 1


def outside_calls(files: Sequence[Dex]) -> Iterator[bytes]:
    """The methods that the code refers to, of classes that none of its files defines."""
    # Hashes, since a hostile file's names may add up to many times its size.
    defined = set(map(hash, chain(*map(Dex.classes, files)))) if len(files) > 1 else set()
    return chain.from_iterable(dex.outside_methods(defined) for dex in files)


def _look_up(table: Numbers, numbers: Numbers) -> Numbers:
    """-1 for a number that is -1 or past the table's end."""
    found: Numbers = np.append(table, -1)[np.minimum(numbers, len(table))]
    return found
