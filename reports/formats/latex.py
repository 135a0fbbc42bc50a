"""Tables and figures for \\input, which need the packages booktabs and graphicx."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader

from cilbench import Report, write_text

from .. import contents
from ..figures.figure import Figure
from ..paper import PAPERS, Paper
from ..tables import fitting
from ..tables.table import Cell, Table

# The endings of the files that it writes, but that the report itself does not use.
SPARE = (".png",)
# LaTeX holds only so many tables and figures that wait for a page.
MAX_WAITING = 16
MAX_WORD = 24

_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "`": r"\textasciigrave{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "†": r"$\dagger$",
}


class Float(NamedTuple):
    source: str
    spans_page: bool


def write(report: Report, folder: Path) -> Path:
    paper, floats = PAPERS[report.columns], []
    for section in contents.sections(report):
        own = [each for table in section.tables for each in _save(table, folder / "tables", paper)]
        for figure in section.figures:
            figure.save(folder / "figures")
            write_text(folder / "figures" / f"{figure.name}.tex", _figure(figure, paper, "").source)
            own.append(_figure(figure, paper, "figures/"))
        floats += sorted(own, key=lambda each: not each.spans_page)
    return write_text(folder / "report.tex", "\\clearpage\n".join(_batches(floats)))


def _batches(floats: list[Float]) -> Iterator[str]:
    """Each is of one width: with no text between them, LaTeX overfills pages that mix the two."""
    for _, alike in groupby(floats, key=lambda each: each.spans_page):
        sources = [each.source for each in alike]
        for start in range(0, len(sources), MAX_WAITING):
            yield "\n".join(sources[start : start + MAX_WAITING])


def write_essentials(report: Report, folder: Path) -> None:
    for section in contents.essentials(report):
        for table in section.tables:
            _save(table, folder, PAPERS[report.columns])
        for figure in section.figures:
            figure.save(folder)


def _save(table: Table, folder: Path, paper: Paper) -> list[Float]:
    """Writes its file, and returns the floats that the file holds."""
    template = _environment().get_template("table.tex.jinja")
    floats = [
        Float(template.render(part=part, number=number, fitting=fitting), part.spans_page)
        for number, part in enumerate(fitting.parts(table, paper), 1)
    ]
    write_text(folder / f"{table.name}.tex", "\n".join(each.source for each in floats))
    return floats


def _figure(figure: Figure, paper: Paper, folder: str) -> Float:
    """`folder` is the way to the picture from the file that this text goes into."""
    template = _environment().get_template("figure.tex.jinja")
    spans_page = figure.width > paper.column_width
    return Float(template.render(figure=figure, folder=folder, spans_page=spans_page), spans_page)


@cache
def _environment() -> Environment:
    delimiters = "<%", "%>", "<<", ">>", "<#", "#>"
    loader = PackageLoader("cilbench.reports")
    environment = Environment(
        *delimiters, loader=loader, trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters |= {"prose": _prose, "heading": _heading, "row": _row}
    return environment


def escape(text: str) -> str:
    escaped = "".join(_ESCAPES.get(character, character) for character in fitting.settable(text))
    return re.sub("-(?=-)", "-{}", escaped)


def _prose(text: str) -> str:
    """For captions and notes, where a name that is longer than a line must be able to break."""
    words = (re.findall(f".{{1,{MAX_WORD}}}", word) for word in fitting.settable(text).split())
    prose = " ".join(r"\hspace{0pt}".join(map(escape, pieces)) for pieces in words)
    return prose.replace(f"{_ESCAPES['†']} ", f"{_ESCAPES['†']}~")


def _heading(lines: list[str], side: str) -> str:
    return _stacked([*map(escape, lines)], "b", side)


def _row(row: list[Cell], part: fitting.Part) -> str:
    cells = []
    for column, cell in enumerate(row):
        if cell.value is not None:
            cells.append(_number(cell))
            continue
        first, *later = map(escape, part.cell_lines(cell, column))
        lines = [first, *(rf"\hspace*{{{fitting.HANGING_INDENT}pt}}{line}" for line in later)]
        cells.append(_stacked(lines, "t", "l" if column < part.table.labels else "r"))
    return " & ".join(cells)


def _stacked(lines: list[str], anchor: str, side: str) -> str:
    if len(lines) == 1:
        return lines[0]
    body = r" \\ ".join(lines)
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{body}\end{{tabular}}"


def _number(cell: Cell) -> str:
    mean, _, margin = cell.text.partition(" ± ")
    text = re.sub("^-", "$-$", escape(mean))
    if cell.best:
        text = rf"\textbf{{{text}}}"
    return rf"{text}\,$\pm$\,{margin}" if margin else text
