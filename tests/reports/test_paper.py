"""Reports go into a paper as they are."""

import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cilbench
from cilbench.reports.formats import latex
from cilbench.reports.lettering import shorten, wrap
from cilbench.reports.paper import PAPERS
from cilbench.reports.tables import fitting
from cilbench.reports.tables.table import Cell, Table, number
from support.crowded import save_crowd
from support.latex import CLASSES, compile_latex
from support.synthetic_runs import save_methods


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize(("families", "sessions"), [(50, 11), (120, 50)])
def test_twenty_methods_fit_in_publishers_classes(families, sessions, columns):
    save_crowd("out", families, sessions)
    cilbench.report("out", "latex", columns=columns)
    source = Path("out/report/report.tex").read_text("utf-8")
    assert "resizebox" not in source
    assert ("{table*}" in source) == ("{figure*}" in source) == (columns == 2)
    for batch in source.split(r"\clearpage"):
        assert len(set(re.findall(r"begin{(?:table|figure)(\*?)}", batch))) == 1
    for name in (name for name, (_, count) in CLASSES.items() if count == columns):
        text = compile_latex(Path("out/report"), name)
        assert "Calibrated" in text
        assert "Family0" in text


def test_the_check_of_pages_notices_small_type_and_overfull_lines(tmp_path):
    save_methods("out", {"replay": 0.8})
    cilbench.report("out", "latex")
    shrunk = r"\includegraphics[scale=0.95]{figures/made-up-synthetic-accuracy.pdf}"
    for body in (rf"\par\noindent{shrunk}", r"\par\rule{300pt}{1pt}"):
        with pytest.raises(AssertionError, match=r"replay|Overfull"):
            compile_latex(tmp_path / "out" / "report", body=body)


def test_a_table_and_a_figure_are_found_wherever_the_report_is_put(tmp_path):
    save_methods("out", {"replay": 0.8, "mine": 0.9})
    cilbench.report("out", "latex")
    shutil.copytree("out/report", "paper/some/results")
    name = "made-up-synthetic-accuracy"
    body = rf"\input{{some/results/tables/{name}}}\input{{some/results/figures/{name}}}"
    text = compile_latex(tmp_path / "paper", body=body)
    assert "Session" in text
    # In the figure's caption, and not in its picture too.
    assert text.count("Accuracy on made-up") == 1


@given(
    rows=st.integers(1, 70),
    span=st.integers(0, 40),
    labels=st.integers(1, 4),
    name=st.text("Wi _", max_size=60),
    columns=st.sampled_from([1, 2]),
)
def test_the_parts_of_a_table_hold_each_number_once(rows, span, labels, name, columns):
    count = span + 2
    grid = [
        [*[Cell(name)] * labels, *(number(100 * row + column) for column in range(count))]
        for row in range(rows)
    ]
    header = [*"L" * labels, *map(str, range(count))]
    table = Table("t", "T", header, [grid[:3], grid[3:]], ["Note."], labels, "Title", span)
    parts = fitting.parts(table, PAPERS[columns])
    found = [
        (cell.value, heading)
        for part in parts
        for row in part.table.rows
        for heading, cell in zip(part.table.header, row, strict=True)
        if cell.value is not None
    ]
    assert sorted(found) == [(100 * r + c, str(c)) for r in range(rows) for c in range(count)]
    for part in parts:
        assert sum(part.widths) < part.width <= PAPERS[columns].page_width
    assert [part.table.notes for part in parts if part.table.notes] == [["Note."]]
    assert (table.caption, table.notes) == ("T", ["Note."])


@given(st.text("ab ", max_size=40), st.integers(1, 12))
def test_wrapping_loses_nothing_and_shortening_keeps_both_ends(text, width):
    lines = wrap(text, width, len)
    assert max(map(len, lines)) <= width
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    start, _, end = (short := shorten(text, width, len)).partition("…")
    assert len(short) == min(width, len(text))
    assert text.startswith(start)
    assert text.endswith(end)


def test_dashes_in_a_name_are_not_joined():
    assert latex.escape("a---b") == "a-{}-{}-b"
