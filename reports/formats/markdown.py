"""One Markdown page, with its figures beside it."""

import re
from pathlib import Path

from cilbench import Report, write_text

from .. import contents
from ..tables.table import Cell, Table

# The endings of the files that it writes, but that the report itself does not use.
SPARE = (".pdf",)


def write(report: Report, folder: Path) -> Path:
    paragraphs = []
    for section in contents.sections(report):
        paragraphs += [f"## {escape(section.title)}", *map(render, section.tables)]
        for figure in section.figures:
            figure.save(folder / "figures")
            caption = escape(figure.caption)
            paragraphs += [f"![{caption}](figures/{figure.name}.png)", f"*{caption}.*"]
    return write_text(folder / "report.md", "\n\n".join(paragraphs) + "\n")


def render(table: Table) -> str:
    rule = ["---" if column < table.labels else "---:" for column in range(len(table.header))]
    grid = [[*map(escape, table.header)], rule, *([*map(_cell, row)] for row in table.rows)]
    lines = "\n".join(f"| {' | '.join(row)} |" for row in grid)
    return "\n\n".join(
        filter(None, [f"**{escape(table.caption)}**", lines, escape(" ".join(table.notes))])
    )


def escape(text: str) -> str:
    text = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*_\[\]|$~]", r"\\\g<0>", text)


def _cell(cell: Cell) -> str:
    return f"**{escape(cell.text)}**" if cell.best else escape(cell.text)
