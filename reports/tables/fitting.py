"""Fits a table to a paper: in one column, across the page, or in several parts. Never smaller.

All sizes are in points. Text is measured in Computer Modern, the widest of the usual fonts.
"""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, count, groupby

from ..lettering import advance, spelled_out, wrap
from ..paper import Paper
from .table import Cell, Row, Table

TEXT_SIZE, LINE_HEIGHT = 8, 9.5
# The font is cut wider for 8 points than for 10, and wider still in bold.
REGULAR, BOLD = 1.07, 1.23
# Between columns.
MIN_GAP, USUAL_GAP = 4, 12
# A column of names is broken into lines down to the first width before a table is split, and down
# to the second before it leaves the paper's column.
MIN_NAME_WIDTH, FAIR_NAME_WIDTH = 66, 110
MIN_WIDTH = 200
HANGING_INDENT = 4
RULE_HEIGHT = 6


@dataclass(frozen=True)
class Part:
    """Some of a table's columns and rows. `widths` are those to which its text is broken."""

    table: Table
    widths: list[float]
    width: float
    spans_page: bool

    def lines(self, text: str, column: int) -> list[str]:
        return _lines(text, self.widths[column])

    def cell_lines(self, cell: Cell, column: int) -> list[str]:
        if cell.value is not None:
            return [cell.text]
        return _lines(cell.text, self.widths[column], HANGING_INDENT)

    @property
    def span_lines(self) -> list[str]:
        return _span_lines(self.table, self.widths)


def settable(text: str) -> str:
    """pdflatex stops at a character that its fonts lack, so few pass beside Latin letters."""
    return spelled_out(text, _can_set)


def _can_set(character: str) -> bool:
    is_latin = character <= "\xff" and unicodedata.normalize("NFD", character)[0].isascii()
    return (is_latin and character.isprintable()) or character in "±†"


def text_width(text: str, weight: float = REGULAR) -> float:
    def share(character: str) -> float:
        is_plain = character.isascii() and (character.isalnum() or character in " .,:;()[]/%")
        return advance(character, "cmr10") if is_plain else 0.8

    return TEXT_SIZE * weight * sum(map(share, text))


def parts(table: Table, paper: Paper) -> list[Part]:
    found = [part for each in _by_columns(table, paper) for part in _by_rows(each, paper)]
    for place, part in enumerate(found):
        if place:
            part.table.caption += " (continued)"
        if part is not found[-1]:
            part.table.notes = []
    return found


def _by_columns(table: Table, paper: Paper) -> list[Part]:
    if _total(table, _widths(table, FAIR_NAME_WIDTH)) <= paper.column_width:
        return [_filled(table, paper.column_width, paper)]
    name_width = min(MIN_NAME_WIDTH, (paper.page_width - 90) / table.labels - MIN_GAP)
    widths = _widths(table, name_width)[table.labels :]
    for number in count(1):
        groups = _balanced([width + MIN_GAP for width in widths], number)
        pieces = [_with_columns(table, group) for group in groups or [[]]]
        totals = (_total(piece, _widths(piece, name_width)) for piece in pieces)
        if number >= len(widths) or max(totals) <= paper.page_width:
            break
    return [_filled(piece, paper.page_width, paper) for piece in pieces]


def _with_columns(table: Table, places: list[int]) -> Table:
    """Its labels, and those at these `places` among its other columns."""
    kept = [*range(table.labels), *(table.labels + place for place in places)]
    return replace(
        table,
        header=[table.header[column] for column in kept],
        blocks=[[[row[column] for column in kept] for row in block] for block in table.blocks],
        span=sum(place < table.span for place in places),
    )


def _filled(table: Table, room: float, paper: Paper) -> Part:
    """What room is left goes to the gaps and the names, and then to the headings."""
    needs = _needs(table)
    for name_width in range(int(room), 10, -2):
        widths = [need.width(name_width) for need in needs]
        air = MIN_GAP * (len(widths) - 1) if name_width > FAIR_NAME_WIDTH else 0
        if _total(table, widths) + air <= room:
            break
    spare = room - _total(table, widths) - (USUAL_GAP - MIN_GAP) * (len(widths) - 1)
    for column, heading in enumerate(table.header):
        if 0 < (lacking := text_width(settable(heading)) - widths[column]) <= spare:
            widths[column] += lacking
            spare -= lacking
    width = min(room, max(room - spare, MIN_WIDTH))
    return Part(table, widths, math.ceil(width), width > paper.column_width)


@dataclass(frozen=True)
class _Need:
    """The widths of what a column holds. Numbers are never broken."""

    numbers: float
    names: float
    heading: float

    def width(self, name_width: float) -> float:
        return max(self.numbers, min(max(self.names, self.heading), name_width))


def _needs(table: Table) -> list[_Need]:
    needs = []
    for heading, *cells in zip(table.header, *table.rows, strict=True):
        numbers = [_number_width(cell) for cell in cells if cell.value is not None]
        names = [text_width(settable(cell.text)) for cell in cells if cell.value is None]
        words = settable(heading).split()
        # A heading may take about three lines.
        least = max([*map(text_width, words), text_width(" ".join(words)) / 2.5])
        needs.append(_Need(max(numbers, default=0), max(names, default=0), least))
    return needs


def _number_width(cell: Cell) -> float:
    """Only the mean is ever bold, and the spaces around ± are thin."""
    mean, sign, margin = cell.text.partition(" ± ")
    interval = text_width(f" ±{margin}") if sign else 0
    return text_width(mean, BOLD if cell.best else REGULAR) + interval


def _widths(table: Table, name_width: float) -> list[float]:
    return [need.width(name_width) for need in _needs(table)]


def _total(table: Table, widths: Sequence[float]) -> float:
    title = max(map(text_width, _span_lines(table, widths)))
    overhang = max(0, title - _span_width(table, widths)) if table.span else 0
    return sum(widths) + MIN_GAP * (len(widths) - 1) + overhang


def _span_width(table: Table, widths: Sequence[float]) -> float:
    return sum(widths[table.labels : table.labels + table.span]) + MIN_GAP * (table.span - 1)


def _span_lines(table: Table, widths: Sequence[float]) -> list[str]:
    return _lines(table.span_title, max(_span_width(table, widths), 45))


def _lines(text: str, width: float, indent: float = 0) -> list[str]:
    """The lines after the first leave room for `indent`."""
    text, width = settable(text), width + 0.01
    if text_width(text) <= width:
        return [text]
    return wrap(text, width - indent, text_width)


def _by_rows(part: Part, paper: Paper) -> list[Part]:
    table = part.table
    room = paper.height_beside(table.caption, part.width) - _frame_height(part)
    # What stays together: a short block, or else a row. Each is known by its block's place.
    units: list[tuple[int, list[Row]]] = []
    for place, block in enumerate(table.blocks):
        is_short = _height(part, block) < room / 3
        units += [(place, block)] if is_short else [(place, [row]) for row in block]
    heights = [
        _height(part, rows) + (RULE_HEIGHT if rows[0] is table.blocks[place][0] else 0)
        for place, rows in units
    ]
    for number in count(1):
        groups = _balanced(heights, number)
        if number >= len(units) or all(sum(heights[unit] for unit in g) <= room for g in groups):
            break
    pieces = []
    for group in groups:
        by_block = groupby((units[unit] for unit in group), key=lambda unit: unit[0])
        blocks = [[row for _, rows in members for row in rows] for _, members in by_block]
        pieces.append(replace(part, table=replace(table, blocks=blocks)))
    return pieces


def _height(part: Part, rows: list[Row]) -> float:
    return LINE_HEIGHT * sum(
        max(len(part.cell_lines(cell, column)) for column, cell in enumerate(row)) for row in rows
    )


def _frame_height(part: Part) -> float:
    """Of the headings, the notes and the rules around them."""
    table = part.table
    header = max(len(part.lines(heading, column)) for column, heading in enumerate(table.header))
    notes = len(_lines(" ".join(table.notes), part.width))
    return LINE_HEIGHT * (header + len(part.span_lines) + notes) + 5 * RULE_HEIGHT


def _balanced(sizes: Sequence[float], number: int) -> list[list[int]]:
    """The places of these sizes, in up to `number` runs of about equal sums."""
    share = sum(sizes) / number
    middles = [end - size / 2 for end, size in zip(accumulate(sizes), sizes, strict=True)]
    runs = groupby(range(len(sizes)), key=lambda place: middles[place] // share)
    return [list(places) for _, places in runs]
