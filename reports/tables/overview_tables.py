"""The tables that span datasets."""

from collections import defaultdict
from collections.abc import Sequence

from cilbench import Comparison, Entry, Report

from . import published as paper
from .rows import blocks, contenders, is_bound, seeds_note
from .table import Cell, Row, Table, estimate, mark_best, number


def datasets(comparisons: Sequence[Comparison]) -> Table:
    """The form of the paper's Table 1."""
    rows = []
    for comparison in comparisons:
        ends = [session.families for session in comparison.record.sessions]
        counts = [ends[0], ends[-1] - ends[0], len(ends) - 1]
        rows.append([Cell(comparison.name), *(number(count, ".0f") for count in counts)])
    header = ["Dataset", "Base families", "Added families", "Incremental sessions"]
    return Table("datasets", "The datasets", header, [rows])


def degradation(report: Report) -> Table:
    """The form of Table 8. Each column is one comparison, so nothing is pooled."""
    comparisons = report.comparisons
    cells: dict[str, Row] = defaultdict(lambda: [Cell("-") for _ in comparisons])
    printed: dict[str, Row] = defaultdict(lambda: [Cell("-") for _ in comparisons])
    methods: dict[str, Entry] = {}
    for column, comparison in enumerate(comparisons):
        for entry in comparison.entries:
            methods.setdefault(entry.label, entry)
            cells[entry.label][column] = estimate(entry.values("average_pd"))
        for each in paper.published(comparison):
            printed[f"{each.row} (published)"][column] = number(each.pd)
    in_order = sorted(methods.values(), key=lambda e: (report.place(e.runs[0]), is_bound(e)))
    rows = {each: [Cell(each.label, method=each.label), *cells[each.label]] for each in in_order}
    mark_best(contenders(rows), range(1, 1 + len(comparisons)), min)
    remarks = [
        f"{each.name}{each.title.removeprefix(each.identity.dataset)}: {seeds_note(each)}"
        for each in comparisons
    ]
    if printed:
        remarks.append(paper.NOTE)
    header = ["Method", *(comparison.name for comparison in comparisons)]
    return Table(
        "pd",
        "Average performance degradation",
        header,
        [*blocks(rows), [[Cell(name), *row] for name, row in printed.items()]],
        remarks,
        span_title="PD (%)",
        span=len(comparisons),
    )
