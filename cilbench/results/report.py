"""What a report writer is given."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from .. import registry
from ..errors import CilbenchError, unknown
from .comparable import group_runs
from .comparison import Comparison
from .detections import Detection, FoldRun, group_folds
from .index import Listing, listings_in
from .runs import Run, in_order
from .saved_runs import SavedRun, current
from .selection import Methods, Selection, parse_methods


@dataclass(frozen=True)
class Report:
    """The saved runs to report on, and the user's choices. `Report.of` makes one from folders.

    `comparisons`, `studies` and `detections` sort the runs into those that may share a table.
    `against` names the method that the others are measured against.
    """

    runs: Sequence[Run] = ()
    folds: Sequence[FoldRun] = ()
    against: str | None = None
    left_out: int = 0
    """How many runs in its folders are no longer current."""
    unfit: Sequence[Run] = ()
    """The runs of methods that did not fit in their memory."""
    columns: int = 2
    """Of the paper that the tables and figures are made for."""
    selected: Mapping[str, str] = field(default_factory=dict)
    """The methods that the user chose, in order, each with its new name or with ""."""
    unselected: frozenset[str] = frozenset()
    """The other methods in its folders."""

    def __post_init__(self) -> None:
        if self.columns not in (1, 2):
            raise CilbenchError("--columns is the paper's number of columns: 1 or 2.")
        if self.reference_method in self.unselected:
            raise CilbenchError(
                f"--against {self.against} is left out. Add --method {self.reference_method}."
            )
        if self.against and self.reference_method not in self.measured_methods:
            raise unknown("method among these runs", self.against, self.measured_methods)

    @classmethod
    def of(
        cls,
        folders: Iterable[str | Path],
        against: str | None = None,
        earlier: bool = False,
        nested: bool = True,
        *,
        methods: Methods = (),
        columns: int = 2,
    ) -> "Report":
        """Of the current runs in these folders or, with `earlier`, of all.

        It includes the folders under them, unless `nested` is false. The other arguments are
        those of `cilbench.report`.
        """
        found = listings_in(folders, nested)
        runs, older_runs = _opened(Run, found, earlier)
        folds, older_folds = _opened(FoldRun, found, earlier)
        folds.sort(
            key=lambda run: (run.identity.dataset, run.identity.method, run.name, run.record.fold)
        )
        selection = Selection(parse_methods(methods))
        available = {run.identity.method for run in runs} | {run.identity.method for run in folds}
        selection.check(available)
        whole = cls.of_runs(runs)
        return cls(
            runs=selection.apply(whole.runs),
            folds=selection.apply(folds),
            against=against,
            left_out=older_runs + older_folds,
            unfit=selection.apply(whole.unfit),
            columns=columns,
            selected=selection.titles,
            unselected=frozenset(each for each in available if selection.place(each) is None),
        )

    @classmethod
    def of_runs(cls, runs: Iterable[Run]) -> "Report":
        runs = in_order(runs)
        return cls([run for run in runs if run.fits], unfit=[run for run in runs if not run.fits])

    @property
    def measured_methods(self) -> set[str]:
        """The class-incremental methods that have results here."""
        return {run.identity.method for run in self.runs}

    @property
    def reference_method(self) -> str | None:
        """The name of `against`, which may be given by its file or by its new name."""
        if not self.against:
            return None
        renamed = {title: method for method, title in self.selected.items()}
        return renamed.get(self.against, registry.name_of(self.against))

    def place(self, run: Run | FoldRun) -> int:
        """Where the user put its method. Methods that were not named one by one share a place."""
        return Selection(self.selected).place(run.identity.method) or 0

    @cached_property
    def comparisons(self) -> list[Comparison]:
        runs = [run for run in (*self.runs, *self.unfit) if not run.identity.study]
        return group_runs(runs, self.reference_method)

    @cached_property
    def studies(self) -> list[Comparison]:
        runs = [run for run in (*self.runs, *self.unfit) if run.identity.study]
        return group_runs(runs, self.reference_method)

    @cached_property
    def detections(self) -> list[Detection]:
        def place(model: tuple[str, list[FoldRun]]) -> int:
            _, folds = model
            return self.place(folds[0])

        return [
            replace(detection, models=dict(sorted(detection.models.items(), key=place)))
            for detection in group_folds(self.folds)
        ]


def _opened[RunT: SavedRun[Any]](
    kind: type[RunT], found: dict[Path, list[Listing]], earlier: bool
) -> tuple[list[RunT], int]:
    """Each run once, though it be in several folders, and how many are left out."""
    kept: dict[tuple[str, ...], RunT] = {}
    left_out = 0
    for out, listings in found.items():
        runs = [kind.open(out, each) for each in listings if (each.fold is None) == (kind is Run)]
        chosen = runs if earlier else current(runs)
        left_out += len({run.folder for run in runs} - {run.folder for run in chosen})
        kept |= {(run.identity.key, run.name, run.folder.name): run for run in chosen}
    return [kept[key] for key in sorted(kept)], left_out


def load_runs(folders: Iterable[str | Path], earlier: bool = False) -> Sequence[Run]:
    """The current class-incremental runs in these folders or, with `earlier`, all of them."""
    return Report.of([folders] if isinstance(folders, str | Path) else folders, None, earlier).runs
