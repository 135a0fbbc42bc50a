"""Which methods a report shows, in which order and under which names."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .. import registry
from ..errors import CilbenchError, unknown
from ..running.request import PAPER_METHODS
from .saved_runs import SavedRun

Methods = str | Path | Sequence[str | Path] | Mapping[str, str | None]
"""Names such as "icarl" and "mine=My Method", or a mapping of names to their replacements."""


def parse_methods(methods: Methods) -> dict[str, str]:
    """Each method, in order, with the name to show for it, or "" to keep its own."""
    if isinstance(methods, Mapping):
        pairs = [(str(method), title or "") for method, title in methods.items()]
    else:
        texts = [methods] if isinstance(methods, str | Path) else methods
        pairs = [_split(str(text)) for text in texts]
    titles: dict[str, str] = {}
    for reference, title in dict.fromkeys(pairs):
        method = registry.name_of(reference.strip())
        if method in titles:
            raise CilbenchError(f"--method {method} is given twice. Give each method once.")
        if title and method in ("all", "paper"):
            raise CilbenchError(f"--method {method} is several methods. Rename them one by one.")
        titles[method] = " ".join(title.split())
    for title, uses in Counter(filter(None, titles.values())).items():
        if uses > 1:
            raise CilbenchError(f"Two methods would be called '{title}'. Give each its own name.")
    return titles


def _split(text: str) -> tuple[str, str]:
    method, equals, title = text.partition("=")
    if not (method and equals):
        return text, ""
    if not title.strip():
        raise CilbenchError(f'--method {text} lacks the new name, as in {method}="My Method".')
    return method, title


@dataclass(frozen=True)
class Selection:
    """The method "all" stands for those that are not named, and "paper" for the paper's seven."""

    titles: Mapping[str, str]

    def check(self, available: Collection[str]) -> None:
        for method in self.titles:
            if method not in (*available, "all", "paper"):
                raise unknown("method among these runs", method, available)
        if all(self.place(method) is None for method in available):
            raise CilbenchError("These runs hold none of the paper's methods. Name those you want.")

    def place(self, method: str) -> int | None:
        """Where a method stands in the tables, or None if it is left out."""
        order = [*self.titles] or ["all"]
        names = (method, "paper", "all") if method in PAPER_METHODS else (method, "all")
        return next((order.index(name) for name in names if name in order), None)

    def apply[RunT: SavedRun[Any]](self, runs: Iterable[RunT]) -> list[RunT]:
        """The chosen runs, under their new names. Those of one dataset and study stay together."""
        chosen = [run for run in runs if self.place(run.identity.method) is not None]
        chosen.sort(
            key=lambda run: (
                run.identity.study,
                run.identity.dataset,
                self.place(run.identity.method),
            )
        )
        return [self._renamed(run) for run in chosen]

    def _renamed[RunT: SavedRun[Any]](self, run: RunT) -> RunT:
        title = self.titles.get(run.identity.method) or run.record.title
        return replace(run, record=run.record.model_copy(update={"title": title}))
