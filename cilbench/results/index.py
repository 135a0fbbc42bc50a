"""What runs are called, and the index that says which saved run a name stands for."""

from collections.abc import Container, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from ..config.search import Searched
from ..config.types import Config
from ..errors import CilbenchError
from ..running.storage import fingerprint, read_versioned, write_text

RECORD, PREDICTIONS = "run.json", "predictions.parquet"


class Identity(Config):
    """What a user calls a run: `changes` are their settings, `levels` its place in a study."""

    dataset: str
    protocol: str
    method: str
    changes: dict[str, str] = {}
    study: str = ""
    levels: dict[str, str] = {}
    studied: list[str] = []
    place: int = 0
    seed: int

    @property
    def variant(self) -> str:
        return spell(self.levels | self.changes) or "default"

    @property
    def key(self) -> str:
        return fingerprint(self.model_dump(exclude={"place", "studied"}))

    @property
    def columns(self) -> dict[str, Any]:
        return {
            "dataset": self.dataset,
            "method": self.method,
            "variant": self.variant,
            "seed": self.seed,
        }

    def folder(self, digest: str) -> str:
        """Where in a results folder the run is kept, given a digest of all that it depends on."""
        return f"runs/{self.dataset}-{self.method}-seed{self.seed}-{digest}"

    def label(self, title: str, told_elsewhere: Container[str]) -> str:
        """A table's name for the run: its title, and the changes that the caption does not give."""
        own = {key: value for key, value in self.changes.items() if key not in told_elsewhere}
        return title + (f" ({spell(own)})" if own else "")

    def __str__(self) -> str:
        variant = "" if self.variant == "default" else f" ({self.variant})"
        return f"{self.dataset} {self.method}{variant} seed {self.seed}"


def spell(settings: Mapping[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in settings.items())


class Listing(Config):
    """An entry of a results folder's index: a name, and the run that a command meant by it.

    Equal work under two names is done once.
    """

    format: Literal[1, 2] = 2
    identity: Identity
    folder: str
    fold: int | None = None
    """Of a detector's run. A class-incremental run has none."""
    requested: float = 0
    definitions: dict[str, str] = {}
    """A digest of each part of the protocol and the study as they then were: see `Setup`."""
    searched: Searched = Searched()

    def save(self, out: Path) -> None:
        name = fingerprint([self.identity.key, self.folder])
        write_text(out / "runs" / "index" / f"{name}.json", self.model_dump_json(indent=2))


def listings_in(folders: Iterable[str | Path], nested: bool = True) -> dict[Path, list[Listing]]:
    """Of these results folders, and of those under them. A user may have deleted a run."""
    found: dict[Path, list[Listing]] = {}
    for folder in map(Path, folders):
        indexes = sorted(folder.glob("**/runs/index" if nested else "runs/index"))
        own = {index.parents[1]: _listings(index) for index in indexes}
        if not any(own.values()):
            raise CilbenchError(f"{folder} holds no runs. Give the --out folder of a command.")
        found |= own
    return found


def has_runs_of_format_1(folders: Iterable[Path]) -> bool:
    indexes = (index for folder in folders for index in folder.glob("**/runs/index"))
    return any(listing.format == 1 for index in indexes for listing in _listings(index))


def _listings(index: Path) -> list[Listing]:
    listings = (read_versioned(Listing, path) for path in sorted(index.glob("[0-9a-f]*.json")))
    return [each for each in listings if (index.parents[1] / each.folder / RECORD).exists()]
