"""A table, whatever format it will be written in."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from cilbench.results import metrics, statistics


@dataclass
class Cell:
    text: str
    value: float | None = None
    margin: float | None = None
    best: bool = False
    method: str = ""
    """The label of the method whose row this cell names."""


Row = list[Cell]


def number(value: float, form: str = ".2f") -> Cell:
    if math.isnan(value):
        return Cell("-")
    text = format(value, form)
    return Cell(format(0.0, form) if float(text.replace(",", "")) == 0 else text, value)


def estimate(by_seed: Sequence[float], form: str = ".2f") -> Cell:
    """The mean and, where there are seeds enough for one, its interval."""
    return with_margin(metrics.mean(by_seed), statistics.margin(by_seed), form)


def with_margin(value: float, margin: float, form: str = ".2f") -> Cell:
    cell = number(value, form)
    return cell if math.isnan(margin) else Cell(f"{cell.text} ± {margin:.2f}", cell.value, margin)


def are_words(cells: Sequence[Cell]) -> bool:
    """As opposed to numbers, of which some or all may be missing."""
    return all(cell.value is None and cell.text not in ("", "-") for cell in cells)


def mark_best(
    rows: Sequence[Row], columns: Iterable[int], best: Callable[[list[float]], float] = max
) -> None:
    for column in columns:
        shown = {
            place: round(v, 2)
            for place, row in enumerate(rows)
            if (v := row[column].value) is not None
        }
        if len(set(shown.values())) > 1:
            for place, value in shown.items():
                rows[place][column].best = value == best(list(shown.values()))


@dataclass
class Table:
    """The first `labels` columns name a row. The next `span` columns stand under `span_title`."""

    name: str
    caption: str
    header: list[str]
    blocks: list[list[Row]]
    notes: list[str] = field(default_factory=list)
    labels: int = 1
    span_title: str = ""
    span: int = 0

    def __post_init__(self) -> None:
        self.blocks = [block for block in self.blocks if block]

    @property
    def rows(self) -> list[Row]:
        return [row for block in self.blocks for row in block]
