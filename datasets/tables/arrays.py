"""Opens a NumPy .npz file, dense or SciPy's sparse kind, as sheets."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy
from numpy.typing import NDArray

from cilbench import SIDES, CilbenchError

from . import headings
from .sheets import Block, Sheet, empty_as_null, rows_in_a_block

INPUTS = ("images", "x", "features", "inputs", "data")
_FEATURE_NAMES = ("feature_names", "columns")


class Array(NamedTuple):
    """An array in a file, not yet read."""

    path: Path
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    is_sparse: bool = False

    def load(self) -> NDArray[Any]:
        if self.dtype.hasobject:
            raise CilbenchError(
                f"Cannot read '{self.name}' in {self.path} without unpickling it. "
                "Save numbers and strings (astype(str)), not objects."
            )
        with _opened(self.path) as archive, archive.open(f"{self.name}.npy") as file:
            return npy.read_array(file)

    def row_blocks(self) -> Iterator[NDArray[Any]]:
        rows, width = self.shape
        step = rows_in_a_block(width)
        starts = range(0, rows, step)
        with _opened(self.path) as archive:
            if self.is_sparse:
                from scipy.sparse import load_npz

                matrix = load_npz(self.path).tocsr()
                yield from (matrix[start : start + step].toarray() for start in starts)
                return
            with archive.open(f"{self.name}.npy") as file:
                _, is_by_column, _ = _header(file)
                if is_by_column:
                    yield from np.split(self.load(), starts[1:])
                    return
                for start in starts:
                    count = min(step, rows - start)
                    data = file.read(count * width * self.dtype.itemsize)
                    yield np.frombuffer(data, self.dtype).reshape(count, width)


Arrays = dict[str, Array]


def arrays_by_side(*paths: Path) -> dict[str, Arrays]:
    """X_train and y_train as {"train": {"x": ..., "y": ...}}. Plain names have the side ""."""
    sides: dict[str, Arrays] = {}
    for array in (array for path in paths for array in _list_arrays(path)):
        words = headings.column_key(array.name).split("_")
        side = next((word for word in words if word in SIDES and len(words) > 1), "")
        name = "_".join(word for word in words if word != side)
        sides.setdefault(side, {})[name] = array
    shared = sides.pop("", {})
    if not sides or (inputs_of(shared) and not any(map(inputs_of, sides.values()))):
        return {"": shared}
    return {side: shared | arrays for side, arrays in sides.items()}


def inputs_of(arrays: Arrays) -> Array | None:
    return next((arrays[name] for name in INPUTS if name in arrays), None)


def as_sheet(path: Path, side: str, arrays: Arrays, landmarks: set[str]) -> Sheet:
    """The arrays that describe the samples, and then the features, if the inputs are rows."""
    inputs = inputs_of(arrays)
    described = _descriptions(arrays, inputs, landmarks)
    if inputs is None or len(inputs.shape) != 2:
        if inputs and not described:
            described = {"": pa.nulls(inputs.shape[0], pa.string())}
        return Sheet(path, list(described), iter([list(described.values())]), side)

    def blocks() -> Iterator[Block]:
        start = 0
        for rows in inputs.row_blocks():
            yield [*(cells.slice(start, len(rows)) for cells in described.values()), *rows.T]
            start += len(rows)

    names = _unnamed_features(inputs.shape[1])
    for array in (arrays[name] for name in _FEATURE_NAMES if name in arrays):
        if array.shape == inputs.shape[1:] and array.dtype.kind in "SU":
            names = array.load().astype(str).tolist()
    return Sheet(path, [*described, *names], blocks(), side)


def _unnamed_features(count: int) -> list[str]:
    return [f"feature_{place}" for place in range(count)]


def _descriptions(arrays: Arrays, inputs: Array | None, landmarks: set[str]) -> dict[str, pa.Array]:
    loaded = {
        name: _one_per_row(array.load())
        for name, array in arrays.items()
        if array.shape and array is not inputs
        if name in landmarks or headings.may_have_role(name)
    }
    count = inputs.shape[0] if inputs else max(map(len, loaded.values()), default=0)
    if {"y", "y_mal_family"} <= loaded.keys():
        loaded |= _apigraph_labels(loaded["y"], loaded["y_mal_family"])
    elsewhere = [name for name, values in loaded.items() if values.shape != (count,)]
    for name in elsewhere:
        # Such as class_names or family_names, which have one entry for each class.
        if name in {*landmarks, *headings.CLASSES, *headings.DATES, *headings.SPLITS} or (
            name.endswith("family")
        ):
            raise CilbenchError(
                f"{arrays[name].path} has {count} samples, "
                f"but {name} has shape {arrays[name].shape}."
            )
    return {name: _cells(values) for name, values in loaded.items() if name not in elsewhere}


def _one_per_row(values: NDArray[Any]) -> NDArray[Any]:
    """A column vector, or one-hot labels, as a plain vector."""
    if values.ndim == 2 and values.shape[1] == 1:
        return values[:, 0]
    is_one_hot = values.ndim == 2 and values.dtype.kind in "buif" and (values.sum(1) == 1).all()
    return values.argmax(1) if is_one_hot and (values.max(1) == 1).all() else values


def _apigraph_labels(y: NDArray[Any], named: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """There y is 0 for benign rows, and the names cover only the other rows."""
    is_malware = y != 0
    if len(named) == is_malware.sum():
        families = np.full(len(y), "", object)
        families[is_malware] = named.astype(str)
        named = families
    return {"y": is_malware.astype(int), "y_mal_family": named}


def _cells(values: NDArray[Any]) -> pa.Array:
    return empty_as_null(pa.array(values.astype(str), pa.string()))


def _list_arrays(path: Path) -> list[Array]:
    arrays = {}
    with _opened(path) as archive:
        for member in archive.namelist():
            if (name := member.removesuffix(".npy")) != member:
                with archive.open(member) as file:
                    shape, _, dtype = _header(file)
                arrays[name] = Array(path, name, shape, dtype)
    if {"format", "shape", "data"} <= arrays.keys():
        shape = tuple(arrays["shape"].load().tolist())
        return [Array(path, "x", shape, arrays["data"].dtype, is_sparse=True)]
    return list(arrays.values())


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    if npy.read_magic(file) == (1, 0):
        return npy.read_array_header_1_0(file)
    return npy.read_array_header_2_0(file)


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise CilbenchError(f"{path} is not an .npz file, or is damaged: {error}.") from error
