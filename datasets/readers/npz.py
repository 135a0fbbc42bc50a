"""NumPy .npz files of images or feature rows, with their families; alone, or several."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cilbench import (
    CilbenchError,
    Corpus,
    NewFiles,
    NewSamples,
    Pixels,
    Reader,
    Source,
    TableSettings,
    resize,
)

from ..tables.arrays import Array, Arrays, arrays_by_side, as_sheet, inputs_of
from ..tables.corpus import corpus_of, describe, describe_new, new_samples
from ..tables.files import ARRAYS, kind_of, unpacked
from ..tables.table import Table, chosen_keys


def read(source: Source) -> Corpus:
    settings = source.settings
    table, images = _load(source.path, settings, source.workspace, source.labels)
    if images is None:
        return corpus_of(table, source)
    if source.task == "detection":
        raise CilbenchError(f"{source.path} holds images, but detection needs rows of features.")
    corpus, _ = describe(table, source)
    corpus.inputs = images
    return corpus


def read_new(new: NewFiles) -> Iterator[NewSamples]:
    is_square = new.shape is not None and len(new.shape) == 2
    side = new.shape[0] if new.shape and is_square else None
    table, images = _load(new.path, new.settings, None)
    if (images is None) != bool(new.features):
        held, taken = ("rows", "images") if images is None else ("images", "rows")
        raise CilbenchError(f"{new.path} holds {held}, but the model takes {taken}.")
    if images is None:
        _name_by_position(table, new.features)
        yield new_samples(table, new)
    else:
        ids, families = describe_new(table, new)
        yield NewSamples(ids, resize(images, side) if side else images, families)


def _name_by_position(table: Table, features: Sequence[str]) -> None:
    """Columns without names can be matched only with numbered ones, such as f0, f1, f2."""
    if "feature_0" not in table.names:
        return
    start = table.names.index("feature_0")
    numbered = [match for name in features if (match := re.fullmatch(r"(\D*)(\d+)", name))]
    stems = {match[1] for match in numbered}
    if len(numbered) < len(features) or len(stems) > 1:
        raise CilbenchError(
            f"{table.path} does not name its columns, and the model needs such as "
            f"'{features[0]}'. Save the names in an array 'feature_names', or give a table."
        )
    width = len(table.names) - start
    if width == len(features):
        table.names[start:] = [match[0] for match in sorted(numbered, key=lambda m: int(m[2]))]
    elif stems != {"feature_"} or max(int(match[2]) for match in numbered) + 1 != width:
        raise CilbenchError(
            f"{table.path} has samples of shape {(width,)}, but the model takes {(len(features),)}."
        )


def _load(
    root: Path,
    settings: TableSettings,
    workspace: Path | None,
    labels: Sequence[Path] = (),
) -> tuple[Table, Pixels | None]:
    """What describes the samples, with their features; or else with their images."""
    with unpacked(root, ARRAYS, settings.password, workspace, labels) as names:
        sheets, inputs = [], []
        for path, companions in _with_companions(list(names)).items():
            for side, arrays in arrays_by_side(path, *companions).items():
                inputs.append(_checked_inputs(arrays, path))
                sheets.append((names[path], as_sheet(path, side, arrays, chosen_keys(settings))))
        shapes = {array.shape[1:] for array in inputs}
        if len(shapes) != 1:
            raise CilbenchError(f"{root} has samples of several shapes, or none: {sorted(shapes)}.")
        images = None if len(shapes.pop()) == 1 else _images(inputs)
        return Table(root, sheets, settings, workspace), images


def _with_companions(paths: list[Path]) -> dict[Path, list[Path]]:
    """2013_X_train.npz has its labels in 2013_meta_train.npz, or in 2013_y_train.npz."""
    by_name = {(path.parent, path.name.lower()): path for path in paths}
    companions = {}
    for path in paths:
        names = {re.sub(r"(?<![a-z])x(?![a-z])", word, path.name.lower()) for word in ("meta", "y")}
        found = (by_name.get((path.parent, name), path) for name in sorted(names))
        companions[path] = [other for other in found if other != path]
    taken = {other for others in companions.values() for other in others}
    return {path: others for path, others in companions.items() if path not in taken}


def _checked_inputs(arrays: Arrays, path: Path) -> Array:
    inputs = inputs_of(arrays)
    if inputs is None:
        found = ", ".join(array.name for array in arrays.values()) or "none"
        raise CilbenchError(f"{path} needs an array 'images' or 'x', but has: {found}.")
    if (
        len(inputs.shape) not in (2, 3, 4)
        or inputs.dtype.kind not in "buif"
        or 0 in inputs.shape[1:]
    ):
        raise CilbenchError(
            f"{path}: {inputs.dtype} of shape {inputs.shape} are no images or rows."
        )
    return inputs


def _images(inputs: list[Array]) -> Pixels:
    path = inputs[0].path
    stored = np.concatenate([array.load() for array in inputs])
    if not len(stored):
        raise CilbenchError(f"{path} holds no images.")
    images = _grey(_as_bytes(stored, path), path)
    side = max(images.shape[1:])
    return np.stack([resize(image, side) for image in images])


def _as_bytes(images: NDArray[Any], path: Path) -> Pixels:
    if images.dtype == np.uint8:
        return images
    low, high = images.min(), images.max()
    if not 0 <= low <= high <= 255:
        raise CilbenchError(f"{path}: pixels run from {low} to {high}, not within 0-1 or 0-255.")
    pixels: Pixels = np.rint(images * (255.0 if high <= 1 else 1.0)).astype(np.uint8)
    return pixels


def _grey(images: Pixels, path: Path) -> Pixels:
    if images.ndim == 3:
        return images
    if images.shape[-1] not in (1, 3):
        images = np.moveaxis(images, 1, -1)
    if images.shape[-1] == 1:
        return images[..., 0]
    if images.shape[-1] != 3:
        raise CilbenchError(f"{path}: images must have one channel or three.")
    return np.stack([np.asarray(Image.fromarray(image).convert("L")) for image in images])


reader = Reader(
    read, lambda path: kind_of(path) == ARRAYS, read_new, unused_settings=("family_level",)
)
