"""Puts a report's files into a folder, replacing or removing only those that cilbench wrote."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import Literal

from filelock import FileLock

from .. import registry
from ..config.types import Config
from ..errors import CilbenchError
from ..running.progress import log
from ..running.storage import read_versioned, write_bytes, write_text
from .index import has_runs_of_format_1
from .report import Report

LEDGER, LOCK = ".cilbench-reports.json", ".cilbench-reports.lock"

# By these, the formats of a report from release 0.1.0 are known, as it has no ledger.
MAIN_FILES = {
    "report.tex": "latex",
    "report.md": "markdown",
    "report.html": "html",
    "report.txt": "text",
    "results.csv": "csv",
}


class Choices(Config):
    """How the user asked for a report. See `cilbench.report`."""

    against: str | None = None
    earlier: bool = False
    methods: dict[str, str] = {}
    columns: int = 2

    def report_of(self, folders: Sequence[Path]) -> Report:
        return Report.of(
            folders, self.against, self.earlier, methods=self.methods, columns=self.columns
        )


class Edition(Choices):
    """What one format was last made from, as paths from its folder, and the files that it gave."""

    folders: list[str]
    files: list[str] = []


class Ledger(Config):
    format: Literal[2] = 2
    editions: dict[str, Edition] = {}
    digests: dict[str, list[str]] = {}
    """Of each file: one or, after an interrupted write, those that it may have."""

    @classmethod
    def of(cls, folder: Path) -> "Ledger":
        return (
            read_versioned(cls, folder / LEDGER) if os.access(folder / LEDGER, os.R_OK) else cls()
        )

    def save(self, folder: Path) -> None:
        write_text(folder / LEDGER, self.model_dump_json(indent=2))


def publish(
    name: str, folders: Sequence[Path], out: Path, choices: Choices, report: Report | None = None
) -> Path:
    """Write the report of `folders` in the format `name`, and return the path of its main file."""
    writer = registry.load("report", name)
    report = report or choices.report_of(folders)
    sources = [os.path.relpath(folder.resolve(), out.resolve()) for folder in folders]
    with tempfile.TemporaryDirectory() as scratch:
        main = Path(writer.write(report, Path(scratch)))
        made = (path for path in Path(scratch).rglob("*") if path.is_file())
        files = {path.relative_to(scratch).as_posix(): path.read_bytes() for path in sorted(made)}
    with FileLock(out / LOCK):
        files = _without_others_files(files, getattr(writer, "SPARE", ()), name.lower(), out)
        edition = Edition.model_validate(dict(choices) | {"folders": sources, "files": [*files]})
        check_free(out, files, folders)
        _replace(out, name.lower(), edition, files)
    return out / main.relative_to(scratch) if main.is_relative_to(scratch) else main


def _without_others_files(
    files: dict[str, bytes], spare: tuple[str, ...], name: str, out: Path
) -> dict[str, bytes]:
    """Two formats may share a file, but not their choices. It goes to the one that uses it.

    `spare` are the endings of the files that a format writes but does not use itself.
    """
    editions = Ledger.of(out).editions
    taken = {file for other in editions if other != name for file in editions[other].files}
    return {
        file: content
        for file, content in files.items()
        if not (file.endswith(spare) and file in taken)
    }


def publish_files(name: str, files: dict[str, bytes], out: Path) -> None:
    """For files that are made from no folder of runs, and so are never made again."""
    with FileLock(out / LOCK):
        check_free(out, files, [])
        _replace(out, name, Edition(folders=[], files=list(files)), files)


def refresh_reports_of(results: Path) -> None:
    """Bring the full reports in a results folder, and in those above it, up to date."""
    results = results.resolve()
    usual = results / "report"
    if usual.is_dir() and not (usual / LEDGER).exists() and has_runs_of_format_1([results]):
        for file, name in MAIN_FILES.items():
            if (usual / file).exists():
                publish(name, [results], usual, Choices())
        return
    for out in (results, usual, *(parent / "report" for parent in results.parents)):
        for name, edition in Ledger.of(out).editions.items():
            folders = [(out / folder).resolve() for folder in edition.folders]
            is_fresh = (out, name) == (results, "brief")
            if not is_fresh and any(map(results.is_relative_to, folders)):
                _republish(name, folders, out, edition)


def _republish(name: str, folders: Sequence[Path], out: Path, edition: Edition) -> None:
    """If a chosen method is no longer current, the choices wait for it to be run again."""
    try:
        publish(name, folders, out, edition)
    except CilbenchError as error:
        log.warning(f"The {name} report in {out} is removed until it can be made again. {error}")
        with FileLock(out / LOCK):
            _replace(out, name, edition.model_copy(update={"files": []}), {})


def check_free(out: Path, names: Iterable[str], folders: Sequence[Path]) -> None:
    """Release 0.1.0 kept no ledger, so where it may have written a file, that is set aside."""
    digests = Ledger.of(out).digests
    others = [name for name in names if name not in digests and os.path.lexists(out / name)]
    if others and not has_runs_of_format_1(folders):
        raise CilbenchError(
            f"{out / others[0]} is in the way, and cilbench did not write it. "
            "Move it, or choose another --out."
        )


def _replace(out: Path, name: str, edition: Edition, files: dict[str, bytes]) -> None:
    ledger = Ledger.of(out)
    before = ledger.editions.pop(name).files if name in ledger.editions else []
    in_use = {*files, *(file for other in ledger.editions.values() for file in other.files)}
    for file in before:
        if file not in in_use and _is_within(out, file):
            _set_aside_unless_ours(out / file, ledger.digests.pop(file, []))
            (out / file).unlink(missing_ok=True)
    ledger.editions[name] = edition
    for file, content in files.items():
        _set_aside_unless_ours(out / file, [*ledger.digests.get(file, []), _digest(content)])
        ledger.digests.setdefault(file, []).append(_digest(content))
    ledger.save(out)
    for file, content in files.items():
        write_bytes(out / file, content)
        ledger.digests[file] = [_digest(content)]
    ledger.save(out)


def _set_aside_unless_ours(path: Path, digests: list[str]) -> None:
    if not path.exists() or _digest(path.read_bytes()) in digests:
        return
    places = (path.parent / "set-aside" / f"{path.stem}.{n}{path.suffix}" for n in count(1))
    place = next(each for each in places if not each.exists())
    place.parent.mkdir(exist_ok=True)
    path.rename(place)
    log.warning(f"{path} was not as this cilbench left it, and is now {place}")


def _is_within(out: Path, file: str) -> bool:
    """A results folder may come from someone else, and its ledger with it."""
    return (out / file).parent.resolve().is_relative_to(out.resolve())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
