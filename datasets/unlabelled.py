"""Reads the samples that a saved model is to score or learn, exactly as a build would have."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cilbench import CilbenchError, ReadSettings, log, resize

from . import npz, table
from .conversion import Options, convert
from .folder import SYNTHETIC_MARKER
from .sample_files import list_files


def read(
    path: Path, shape: tuple[int, ...], features: list[str], settings: ReadSettings
) -> Iterator[tuple[list[str], NDArray[Any]]]:
    """Batches of names and inputs, for a model that takes images of `shape`, or `features`."""
    if npz.reader.accepts(path):
        names, inputs = npz.read_inputs(path, shape)
        yield names, inputs
    elif features and table.accepts(path):
        yield table.read_features(path, features, settings)
    elif features:
        raise CilbenchError(f"This model takes rows of a feature table, and {path} is no table.")
    else:
        yield from _images(path, shape[0], settings)


def _images(
    path: Path, size: int, settings: ReadSettings
) -> Iterator[tuple[list[str], NDArray[Any]]]:
    for file in list_files(path):
        alone = path.is_file() and file.offset_in_zip is None
        name = str(path if alone else path.joinpath(*file.parts))
        result, pixels = convert(file, Options(size, False, settings.password))
        if not result.problem:
            image = np.frombuffer(pixels, np.uint8).reshape(1, result.side, result.side)
            yield [name], resize(image, size)
        elif alone:
            raise CilbenchError(f"Cannot read {name}: {result.problem}.")
        elif file.parts[-1] != SYNTHETIC_MARKER:
            log.warning(f"Skipped {name}: {result.problem}.")
