"""The cache of base models, frozen features and converted files. All of it can be made again."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from filelock import FileLock, Timeout

from .leases import unless_needed
from .storage import home, write_text

Kind = Literal["builds", "base-models", "features"]
NOTE, LOCK = ".cilbench.json", ".lock"


@dataclass(frozen=True)
class Entry:
    """A folder of the cache, with a note of the files in it that cilbench wrote."""

    folder: Path

    @classmethod
    def of(cls, kind: Kind, name: str) -> "Entry":
        return cls(home() / "cache" / kind / name)

    @contextmanager
    def writing(self, about: str) -> Iterator[Path]:
        """Whatever appears in the folder meanwhile is cilbench's, even after a kill."""
        with FileLock(self.folder / LOCK):
            others = self._present() - self.own_files()
            self._save_note(about=about, all_but=sorted(others))
            try:
                yield self.folder
            finally:
                with suppress(OSError):
                    self._save_note(about=about, files=sorted(self._present() - others))

    def own_files(self) -> set[str]:
        note = self.note()
        if "all_but" in note:
            return self._present() - set(note["all_but"])
        return self._present() & set(note.get("files", []))

    def note(self) -> dict[str, Any]:
        path = self.folder / NOTE
        return json.loads(path.read_bytes()) if path.exists() else {}

    def empty(self) -> bool:
        """Remove cilbench's files, unless a command needs them. The lock stays for its waiters."""
        with (
            suppress(Timeout),
            FileLock(self.folder / LOCK, timeout=0),
            unless_needed(self.folder) as is_free,
        ):
            if is_free:
                for name in self.own_files():
                    (self.folder / name).unlink()
                (self.folder / NOTE).unlink(missing_ok=True)
            return is_free
        return False

    def _present(self) -> set[str]:
        files = (path for path in self.folder.rglob("*") if path.is_file())
        return {path.relative_to(self.folder).as_posix() for path in files} - {NOTE, LOCK}

    def _save_note(self, **content: Any) -> None:
        write_text(self.folder / NOTE, json.dumps(content))


class Item(NamedTuple):
    entry: Entry
    about: str
    megabytes: float
    days_old: float


def items() -> list[Item]:
    found = []
    for note in sorted(home().glob(f"cache/*/*/{NOTE}")):
        entry = Entry(note.parent)
        # A running command may rename a file between the listing and the look at it.
        with suppress(FileNotFoundError):
            if files := [(entry.folder / name).stat() for name in entry.own_files()]:
                age = (time.time() - max(file.st_mtime for file in files)) / 86400
                size = sum(file.st_size for file in files) / 1e6
                found.append(Item(entry, entry.note()["about"], size, max(0, age)))
    return found


def prune(days: float) -> list[Item]:
    """Remove what is at least this old and needed by no running command, and return it."""
    return [item for item in items() if item.days_old >= days and item.entry.empty()]
