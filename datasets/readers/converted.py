"""Converts files on every core, and keeps what is made, so that nothing is made twice."""

import hashlib
import math
import os
import sqlite3
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray

from cilbench import CilbenchError, NamedView, Source, log, progress_bar, resize

from ..views.checks import STORED_AS
from .conversion import FACTS, HASHES, Converter, Facts, convert_task
from .pictures import uses_16_bits
from .sample_files import SampleFile

FILES_PER_TASK = 16
# Below this, starting the workers costs more than they save.
PARALLEL_FROM_BYTES = 2**26
PARALLEL_FROM_FILES = 1000


class Converted:
    """What is made of `files`, by position. The arrays stay on disk, whatever their number."""

    def __init__(self, files: Sequence[SampleFile], views: Sequence[str], source: Source) -> None:
        size, password = source.settings.image_size, source.settings.password
        converter = Converter(views, size, password)
        self.views, self.size = list(converter.views.values()), size
        self._arguments = ([named.reference for named in self.views], size, password)
        # Each part is kept under all that it depends on. The facts' views cover the APK reader.
        reading = " ".join(named.code for named in converter.identity_views)
        self._file_keys = [
            _key(f"{file.path} {file.offset_in_zip} {file.stamp} {password} {reading}")
            for file in files
        ]
        self._part_keys = {FACTS: FACTS} | {
            named.name: f"{named.name} {named.code} {size}" for named in self.views
        }
        if source.labels:
            self._part_keys[HASHES] = HASHES
        self._failed: dict[int, Facts] = {}

        path = source.workspace / "converted.sqlite"
        try:
            self._store = sqlite3.connect(path)
            weakref.finalize(self, self._store.close)
            self._complete(files)
        except sqlite3.DatabaseError as error:
            raise CilbenchError(
                f"Cannot keep the converted files in {path}: {error}. Free some space, "
                "run `cilbench cache prune`, or set CILBENCH_HOME to a folder on another disk."
            ) from error
        self.facts = [self._facts(position) for position in range(len(files))]
        self.black: set[int] = set()
        if uses_16_bits(facts.depth for facts in self.facts):
            for position, facts in enumerate(self.facts):
                if facts.depth == "8 bits in 16":
                    self.facts[position] = facts.blackened()
                    self.black.add(position)

    def hashes(self) -> list[str]:
        """Of each APK, between spaces, if there are label files to join."""
        return [self.part(position, HASHES).decode() for position in range(len(self.facts))]

    def part(self, position: int, name: str) -> bytes:
        return self._select("content", position, name) or b""

    def length(self, position: int, name: str) -> int:
        return self._select("length(content)", position, name) or 0

    def _select(self, column: str, position: int, name: str) -> Any:
        query = f"SELECT {column} FROM parts WHERE file = ? AND part = ?"
        key = [self._file_keys[position], self._part_keys.get(name)]
        row = self._store.execute(query, key).fetchone()
        return row[0] if row else None

    def _facts(self, position: int) -> Facts:
        return self._failed.get(position) or Facts.from_bytes(self.part(position, FACTS))

    def _lacking(self, position: int) -> list[str]:
        query = "SELECT part FROM parts WHERE file = ?"
        kept = {part for (part,) in self._store.execute(query, [self._file_keys[position]])}
        lacking = [name for name, key in self._part_keys.items() if key not in kept]
        return [] if lacking and FACTS in kept and self._facts(position).problem else lacking

    def _complete(self, files: Sequence[SampleFile]) -> None:
        self._store.executescript(
            "PRAGMA page_size = 16384;"
            "CREATE TABLE IF NOT EXISTS parts (file, part, content, PRIMARY KEY (file, part))"
        )
        waiting = [
            (at, file, parts) for at, file in enumerate(files) if (parts := self._lacking(at))
        ]
        size = sum(file.size for _, file, _ in waiting)
        large = size > PARALLEL_FROM_BYTES or len(waiting) > PARALLEL_FROM_FILES
        pool = Parallel(n_jobs=-1 if large else 1, batch_size=1, return_as="generator_unordered")
        tasks = [waiting[i : i + FILES_PER_TASK] for i in range(0, len(waiting), FILES_PER_TASK)]
        with progress_bar(f"Converting {len(waiting):,} files", len(waiting)) as bar:
            for results in pool(delayed(convert_task)(task, *self._arguments) for task in tasks):
                with self._store:
                    for position, made in results.items():
                        self._keep(position, made)
                bar.update(len(results))
        if reused := len(files) - len(waiting):
            log.info(f"Converted {len(waiting):,} files; {reused:,} were done before.")

    def _keep(self, position: int, made: dict[str, bytes] | OSError) -> None:
        if isinstance(made, OSError):
            # Not kept, since a disk or a permission may be mended by the next build.
            self._failed[position] = Facts(problem=f"cannot be read ({made.strerror})")
            return
        file = self._file_keys[position]
        rows = [(file, self._part_keys[name], content) for name, content in made.items()]
        self._store.executemany("INSERT OR REPLACE INTO parts VALUES (?, ?, ?)", rows)


class Arrays:
    """The samples in one view, by position. Those at `rows` decide the size of the images."""

    def __init__(self, converted: Converted, named: NamedView, rows: Sequence[int]) -> None:
        self._converted, self._name, self._kind = converted, named.name, named.view.kind
        facts = converted.facts
        of_apps = {converted.length(row, named.name) for row in rows if not facts[row].depth}
        if len(of_apps) > 1:
            width = np.dtype(STORED_AS[self._kind]).itemsize
            raise CilbenchError(
                f"The view '{named.name}' gives {min(of_apps) // width} numbers for one app and "
                f"{max(of_apps) // width} for another. It must give the same shape for every app."
            )
        sides = map(math.isqrt, of_apps) if of_apps else (facts[row].side for row in rows)
        self._side = min(max(sides, default=0), converted.size)

    def __getitem__(self, position: int) -> NDArray[Any]:
        values = np.frombuffer(self._converted.part(position, self._name), STORED_AS[self._kind])
        if self._kind != "image":
            return values
        if position in self._converted.black:
            return np.zeros((self._side, self._side), np.uint8)
        return resize(values.view(np.uint8).reshape(math.isqrt(len(values)), -1), self._side)


def _key(identity: str) -> bytes:
    return hashlib.sha256(os.fsencode(identity)).digest()[:16]
