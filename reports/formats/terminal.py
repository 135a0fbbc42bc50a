"""Plain text that fits a terminal. A table that is too wide goes on below, under its labels."""

import textwrap
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path

from cilbench import Report, write_text

from .. import contents
from ..tables.table import Table, are_words

WIDTH = 80
GAP = "  "
# To make a table fit, no column is wrapped to less than this.
NARROWEST_WORDS, NARROWEST_LABEL = 10, 20


def write(report: Report, folder: Path) -> Path:
    return write_text(folder / "report.txt", render(contents.tables(report)) + "\n")


def render(tables: Iterable[Table], width: int = WIDTH) -> str:
    return "\n\n".join(_Layout(table, width).text() for table in tables)


class _Layout:
    def __init__(self, table: Table, width: int) -> None:
        self.table, self.width = table, width
        self.header = [_printable(name) for name in table.header]
        self.blocks = [
            [[_printable(cell.text) for cell in row] for row in block] for block in table.blocks
        ]
        grid = [self.header, *(row for block in self.blocks for row in block)]
        self.widths = [max(1, *map(len, column)) for column in zip(*grid, strict=True)]
        self.labels = list(range(table.labels))
        self.spanned = range(table.labels, table.labels + table.span)
        self.words = [c for c in range(self.spanned.stop, len(self.header)) if self._has_words(c)]
        self._make_room()

    def text(self) -> str:
        pieces = "\n\n".join("\n".join(self._piece(columns)) for columns in self._pieces())
        notes = [self._paragraph(note) for note in self.table.notes]
        return "\n".join([self._paragraph(self.table.caption), pieces, *notes])

    def _paragraph(self, text: str) -> str:
        return "\n".join(_wrapped(_printable(text), self.width))

    def _has_words(self, column: int) -> bool:
        return are_words([row[column] for row in self.table.rows])

    def _make_room(self) -> None:
        """Wrap texts if that keeps the table whole. If not, the labels get half of each piece."""
        columns, natural = range(len(self.header)), list(self.widths)
        self._narrow(self.words, NARROWEST_WORDS, self._width_of(columns) - self.width)
        self._narrow(self.labels, NARROWEST_LABEL, self._width_of(columns) - self.width)
        if self._width_of(columns) > self.width:
            self.widths = natural
            self._narrow(
                self.labels, NARROWEST_LABEL, self._width_of(self.labels) - self.width // 2
            )

    def _narrow(self, columns: list[int], least: int, excess: int) -> None:
        for _ in range(excess):
            if wide := [column for column in columns if self.widths[column] > least]:
                self.widths[max(wide, key=self.widths.__getitem__)] -= 1

    def _pieces(self) -> Iterator[list[int]]:
        """The columns of each piece. What follows the span is not divided for the span's sake."""
        count = len(self.header)
        is_whole = self._width_of(range(count)) <= self.width
        after = range(self.spanned.stop, count)
        columns = list(self.labels)
        for column in range(self.table.labels, count):
            needed = after if column == after.start and not is_whole else [column]
            if columns != self.labels and self._width_of([*columns, *needed]) > self.width:
                yield columns
                columns = list(self.labels)
            columns.append(column)
        yield columns

    def _piece(self, columns: list[int]) -> Iterator[str]:
        if any(column in self.spanned for column in columns):
            title = _printable(self.table.span_title)
            yield " " * (self._width_of(self.labels) + len(GAP)) + title
        yield from self._lines(self.header, columns)
        rule = "-" * self._width_of(columns)
        for block in self.blocks:
            yield rule
            for row in block:
                yield from self._lines(row, columns)
        yield rule

    def _lines(self, row: list[str], columns: list[int]) -> Iterator[str]:
        wrapped = (_wrapped(row[column], self.widths[column]) for column in columns)
        for texts in zip_longest(*wrapped, fillvalue=""):
            yield GAP.join(map(self._aligned, texts, columns)).rstrip()

    def _aligned(self, text: str, column: int) -> str:
        align = text.ljust if column in (*self.labels, *self.words) else text.rjust
        return align(self.widths[column])

    def _width_of(self, columns: Iterable[int]) -> int:
        return sum(self.widths[column] + len(GAP) for column in columns) - len(GAP)


def _wrapped(text: str, width: int) -> list[str]:
    return [text] if len(text) <= width else textwrap.wrap(text, width, break_on_hyphens=False)


def _printable(text: str) -> str:
    """Names are users' text, and a terminal obeys control characters."""
    return "".join(each if each.isprintable() else "?" for each in " ".join(text.split()))
