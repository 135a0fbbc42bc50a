"""What a report writer is given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..errors import unknown
from .comparison import Comparison, group_runs
from .detections import Detection, FoldRun, group_folds
from .index import listings_in
from .runs import Run, in_order


@dataclass(frozen=True)
class Report:
    """`against` names the method that the others are tested against."""

    runs: Sequence[Run] = ()
    folds: Sequence[FoldRun] = ()
    against: str | None = None

    def __post_init__(self) -> None:
        methods = {run.identity.method for run in self.runs}
        if self.against and self.against.lower() not in methods:
            raise unknown("method among these runs", self.against, methods)

    @classmethod
    def of(cls, folders: Iterable[str | Path], against: str | None = None) -> "Report":
        """Of all that is saved in these folders."""
        found = listings_in(folders)
        runs = in_order(Run.open(out, listing) for out, listing in found if listing.fold is None)
        folds = [FoldRun.open(out, listing) for out, listing in found if listing.fold is not None]
        return cls(runs, folds, against)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return group_runs([run for run in self.runs if not run.identity.study], self.against)

    @cached_property
    def studies(self) -> list[Comparison]:
        return group_runs([run for run in self.runs if run.identity.study], self.against)

    @cached_property
    def detections(self) -> list[Detection]:
        return group_folds(self.folds)


def load_runs(folders: Iterable[str | Path]) -> Sequence[Run]:
    """The current class-incremental runs in these folders, each once."""
    return Report.of(folders).runs
