"""Where data lives, and how files are written so that none is ever half there."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from platformdirs import user_data_path

from ..errors import CilbenchError

if TYPE_CHECKING:
    import pandas as pd
    from pydantic import BaseModel


# A split hashes every group's name, and `json.dumps` would make an encoder for each.
_SORTED_JSON = json.JSONEncoder(sort_keys=True)


def home() -> Path:
    return Path(os.environ.get("CILBENCH_HOME") or user_data_path("cilbench")).expanduser()


@contextmanager
def scratch_file(path: Path) -> Iterator[Path]:
    """A file beside `path` to write to, which is gone afterwards unless it has been renamed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield scratch
    except OSError as error:
        # A full disk names no file, and the user does not know the scratch one.
        if error.errno and error.filename in (None, str(scratch)):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` once it is whole and on disk."""
    with scratch_file(path) as scratch:
        yield scratch
        with scratch.open("rb+") as file:
            sync(file)
        scratch.replace(path)


def sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())


def clear_partial_files(folder: Path) -> None:
    """Remove what a kill left half-written. The caller must hold the folder's lock."""
    for path in folder.glob("." + "[0-9a-f]" * 32 + ".partial"):
        path.unlink(missing_ok=True)


def write_new(path: Path, content: bytes) -> Path:
    """For a path that a user names: a file that is there and differs is not cilbench's to lose."""
    if path.exists() and path.read_bytes() != content:
        raise exists_already(path)
    return write_bytes(path, content)


def exists_already(path: Path) -> CilbenchError:
    return CilbenchError(f"{path} exists already. Move it, or choose another --out.")


def write_bytes(path: Path, content: bytes) -> Path:
    """Write or replace a file so that it is never half there, and return its path."""
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    return path


def write_text(path: Path, text: str) -> Path:
    """Write text as UTF-8, in the way of `write_bytes`."""
    return write_bytes(path, text.encode())


def write_table(path: Path, table: "pd.DataFrame") -> None:
    with replacing(path) as scratch:
        table.to_parquet(scratch, index=False)


def csv_text(table: "pd.DataFrame") -> str:
    """A table as CSV. A text that a spreadsheet would run as a formula gets an apostrophe first."""
    texts = table.select_dtypes(exclude=["number", "bool"]).columns
    safe = table.assign(**{name: table[name].map(_as_text) for name in texts})
    return safe.rename(columns=_as_text).to_csv(index=False, lineterminator="\n")


def _as_text(value: Any) -> Any:
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


def read_versioned[ModelT: BaseModel](model: type[ModelT], path: Path) -> ModelT:
    return parse_versioned(model, path.read_bytes(), path)


def parse_versioned[ModelT: BaseModel](
    model: type[ModelT], text: str | bytes, path: Path
) -> ModelT:
    """Parse JSON that carries a `format` number, which this release must know."""
    try:
        content = json.loads(text)
        newest = model.model_fields["format"].default
        if content["format"] > newest:
            raise CilbenchError(
                f"{path} is in format {content['format']}, but this cilbench reads up to format "
                f"{newest}. Upgrade cilbench."
            )
        return model.model_validate(content)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise CilbenchError(f"{path} is damaged, or was not written by cilbench.") from error


def fingerprint(value: Any) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(_SORTED_JSON.encode(value).encode()).hexdigest()[:16]
