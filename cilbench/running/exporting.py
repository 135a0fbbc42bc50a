"""Writes a stream's sessions as an .npz file, a block of inputs at a time."""

import hashlib
import os
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..data.resize import resize
from ..data.stream import Stream
from .outside_streams import session_tables
from .progress import progress_bar
from .storage import exists_already, replacing

Arrays = dict[str, NDArray[Any]]


def export_sessions(stream: Stream, out: Path) -> pd.DataFrame:
    """Returns each session's numbers of samples. A file that holds them already is left alone."""
    sessions = session_tables(stream)
    parts = {
        f"{number}/{part}": table
        for number, session in enumerate(sessions)
        for part, table in session.items()
    }
    arrays = _about(stream)
    for name, table in parts.items():
        arrays[f"{name}/labels"] = table["label"].to_numpy(np.int64)
        arrays[f"{name}/ids"] = table["id"].to_numpy(str)
    signature = _signature(stream, arrays)
    if not os.path.lexists(out):
        _write(out, stream, arrays, parts, signature)
    elif _signature_in(out) != signature:
        raise exists_already(out)
    periods = stream.schedule.periods
    return pd.DataFrame(
        {"session": number}
        | ({"period": periods[number]} if periods else {})
        | {"families": stream.ends[number]}
        | {part: len(table) for part, table in session.items()}
        for number, session in enumerate(sessions)
    )


def _about(stream: Stream) -> Arrays:
    card, last = stream.dataset.card, stream.schedule.tests[-1]
    # The last period's test may hold families that no session trains on.
    never_seen = last.loc[last["label"] >= len(stream.families), "family"].unique()
    return {
        "families": np.array([*stream.families, *never_seen], str),
        "seen": np.array(stream.ends),
        "periods": np.array(stream.schedule.periods or [], str),
        "features": np.array(card.features, str),
        "seed": np.array(stream.settings.seed),
        "synthetic": np.array(card.synthetic),
    }


def _signature(stream: Stream, arrays: Arrays) -> bytes:
    """Equal only for files of equal content. It is kept as the zip's comment."""
    digest = hashlib.sha256(f"{stream.view.digest} {stream.shape}".encode())
    for name, array in arrays.items():
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return f"cilbench sessions {digest.hexdigest()}".encode()


def _signature_in(path: Path) -> bytes | None:
    with suppress(zipfile.BadZipFile, OSError), zipfile.ZipFile(path) as archive:
        return archive.comment
    return None


def _write(
    out: Path, stream: Stream, arrays: Arrays, parts: dict[str, pd.DataFrame], signature: bytes
) -> None:
    # Byte images hardly shrink, and deflating them would take most of the time.
    compression = zipfile.ZIP_STORED if stream.holds_images else zipfile.ZIP_DEFLATED
    dtype = np.lib.format.dtype_to_descr(stream.dataset.inputs(stream.view_name).dtype)
    with (
        replacing(out) as scratch,
        zipfile.ZipFile(scratch, "w", compression, compresslevel=1) as archive,
        progress_bar("Writing the sessions", sum(map(len, parts.values()))) as bar,
    ):
        archive.comment = signature
        for name, array in arrays.items():
            with _member(archive, name) as file:
                np.lib.format.write_array(file, array, allow_pickle=False)
        for name, table in parts.items():
            header = {"descr": dtype, "fortran_order": False, "shape": (len(table), *stream.shape)}
            with _member(archive, f"{name}/inputs") as file:
                np.lib.format.write_array_header_1_0(file, header)
                for block in _inputs(stream, table):
                    file.write(block.tobytes())
                    bar.update(len(block))


def _member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    return archive.open(f"{name}.npy", "w", force_zip64=True)


def _inputs(stream: Stream, table: pd.DataFrame) -> Iterator[NDArray[Any]]:
    for block in stream.dataset.blocks(stream.view_name, table.index.to_numpy()):
        yield resize(block, stream.shape[0]) if stream.holds_images else block
