"""Finds the tables in a folder or a zip."""

import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

from cilbench import CilbenchError

TABLES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx")
ARRAYS = (".npz",)
_PAPERWORK = (
    *(".txt", ".md", ".pdf", ".html", ".docx", ".bib", ".names", ".log", ".json", ".yaml", ".yml"),
    *(".py", ".ipynb", ".sh", ".npy", ".pkl", ".p", ".ini", ".db", ".crc", ".md5", ".sha256"),
    *("readme", "license", "licence", "_success"),
)


def kind_of(path: Path) -> tuple[str, ...] | None:
    """ARRAYS or TABLES, if a file, folder or zip holds those and nothing that may be a sample."""
    if path.is_file() and path.name.lower().endswith((".txt", ".txt.gz")):
        return TABLES
    kinds = set()
    try:
        for name in _names_within(path):
            kind = next((kind for kind in (ARRAYS, TABLES) if name.endswith(kind)), None)
            if kind is None and not is_paperwork(name):
                return None
            kinds.add(kind)
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        return None
    return next((kind for kind in (ARRAYS, TABLES) if kind in kinds), None)


def is_paperwork(name: str) -> bool:
    return name.lower().endswith(_PAPERWORK)


@contextmanager
def unpacked(
    root: Path,
    suffixes: tuple[str, ...],
    password: str,
    workspace: Path | None = None,
    labels: Iterable[Path] = (),
) -> Iterator[dict[Path, str]]:
    """The files of a kind, each with its name below `root`, but for the files of `labels`.

    Zipped ones exist only meanwhile.
    """
    if root.is_file() and not is_zip(root):
        yield {root: root.name}
        return
    with TemporaryDirectory(dir=workspace) as scratch:
        names, origins = {}, {}
        for number, path in enumerate(sorted(walk(root))):
            name = path.relative_to(root if root.is_dir() else root.parent).as_posix()
            if path.name.lower().endswith(suffixes):
                names[path] = name
            elif is_zip(path):
                folder = Path(scratch, f"{number}.zip")
                origins[str(folder)] = str(path)
                for file in _extract(path, suffixes, password, folder):
                    inner = file.relative_to(folder).as_posix()
                    names[file] = inner if path == root else f"{name}/{inner}"
        if not names:
            raise CilbenchError(f"{root} holds no {' or '.join(suffixes)} file.")
        label_files = {path.resolve() for path in labels}
        names = {path: name for path, name in names.items() if path.resolve() not in label_files}
        if not names:
            raise CilbenchError(f"{root} holds nothing but the label files.")
        try:
            yield names
        except CilbenchError as error:
            message = str(error)
            for folder_name, origin in origins.items():
                message = message.replace(folder_name, origin)
            raise CilbenchError(message) from error


def walk(root: Path) -> Iterator[Path]:
    """Lazily, so that one look at a huge folder is quick."""
    if not root.is_dir():
        yield root
        return
    with os.scandir(root) as entries:
        for entry in entries:
            if not _is_hidden(entry.name):
                path = Path(entry.path)
                if not (path.is_symlink() and root.resolve().is_relative_to(path.resolve())):
                    yield from walk(path)


def _names_within(root: Path) -> Iterator[str]:
    for path in walk(root):
        if is_zip(path):
            with zipfile.ZipFile(path) as archive:
                yield from (name.lower() for name in members(archive))
        else:
            yield path.name.lower()


def _extract(path: Path, suffixes: tuple[str, ...], password: str, folder: Path) -> list[Path]:
    try:
        with zipfile.ZipFile(path) as archive:
            return [
                Path(archive.extract(name, folder, password.encode()))
                for name in sorted(members(archive))
                if name.lower().endswith(suffixes)
            ]
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise CilbenchError(
            f"Cannot unpack {path}: {error}. Unpack it yourself, or give --set password=..."
        ) from error


def members(archive: zipfile.ZipFile) -> Iterator[str]:
    for name in archive.namelist():
        if not name.endswith("/") and not any(map(_is_hidden, PurePath(name).parts)):
            yield name


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.is_dir()


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$", "__MACOSX"))
