"""The tables of a study."""

from collections import defaultdict

from cilbench import Comparison, Entry

from . import published as paper
from .paired import lead, lead_heading, lead_note, paired_tests
from .rows import SESSIONS_TITLE, averages, by_session, estimates, label, notes, padded
from .table import Cell, Row, Table, mark_best, number


def tables(comparison: Comparison) -> list[Table]:
    found = accuracy(comparison), tests(comparison), tests_of_methods(comparison)
    return [table for table in found if table.rows]


def accuracy(comparison: Comparison) -> Table:
    """The form of Tables 9 to 13: a block per method, or per level of the grid's later axes."""
    entries, reference = comparison.entries, comparison.reference
    axes = list(dict.fromkeys(axis for entry in entries for axis in entry.identity.levels))
    columns, figures = comparison.sessions, averages(comparison) | {"PD": "average_pd"}
    header, remarks = ["Method", *axes, *columns, *figures], notes(comparison)
    average, degradation = len(header) - len(figures), len(header) - 1
    references = _references(comparison)
    if reference and references:
        header.append(lead_heading(reference))
        remarks.append(f"{lead_note(reference)} Both are at the row's settings.")

    def row(entry: Entry) -> Row:
        cells = [
            label(entry),
            *(Cell(entry.identity.levels.get(axis, "")) for axis in axes),
            *by_session(entry, len(columns)),
            *estimates(entry, figures),
        ]
        if references:
            cells.append(lead(references[entry], entry) if entry in references else Cell("-"))
        return cells

    blocks = [[*map(row, line)] for line in study_lines(comparison).values()]
    for rows in blocks:
        mark_best(rows, [average])
        mark_best(rows, [degradation], min)
    printed = [
        [
            *padded([Cell("ProtoMal (published)"), Cell(each.row)], 1 + len(axes)),
            *map(number, [*each.sessions, each.average]),
        ]
        for each in paper.published(comparison)
    ]
    return Table(
        comparison.name,
        f"Study {comparison.identity.study} on {comparison.title}",
        header,
        [*blocks, [padded(each, len(header)) for each in printed]],
        [*remarks, paper.NOTE] if printed else remarks,
        labels=1 + len(axes),
        span_title=SESSIONS_TITLE,
        span=len(columns),
    )


def tests(comparison: Comparison) -> Table:
    """Each level of the grid's first axis against the first level, all else being equal."""
    rows = []
    for line, (first, *others) in study_lines(comparison).items():
        for entry in others:
            name = Cell(f"{line}: {_level(entry)} against {_level(first)}", method=entry.label)
            rows.append((name, entry, first))
    return paired_tests(
        f"{comparison.name}-tests",
        f"Paired tests in the study {comparison.identity.study} on {comparison.title}",
        rows,
        "Difference",
        "The difference is the average top-1 at the first level named, minus that at the second.",
    )


def tests_of_methods(comparison: Comparison) -> Table:
    """Each method against the reference, at each point of the grid."""
    reference = comparison.featured
    rows = [
        (Cell(", ".join([entry.label, *_levels(entry)]), method=entry.label), rival, entry)
        for entry, rival in _references(comparison).items()
    ]
    caption = (
        f"Paired tests against {reference.label} in the study {comparison.identity.study} "
        f"on {comparison.title}"
    )
    name = f"{comparison.name}-method-tests"
    return paired_tests(name, caption, rows, lead_heading(reference), lead_note(reference))


def _references(comparison: Comparison) -> dict[Entry, Entry]:
    """For each entry of another method, the reference's entry at the same point of the grid."""
    if comparison.reference is None:
        return {}
    own = [entry for entry in comparison.entries if entry.label == comparison.reference.label]
    by_point = {_levels(entry): entry for entry in own}
    return {
        entry: by_point[_levels(entry)]
        for entry in comparison.entries
        if entry not in own and _levels(entry) in by_point
    }


def _level(entry: Entry) -> str:
    return next(iter(entry.identity.levels.values()))


def _levels(entry: Entry) -> tuple[str, ...]:
    return tuple(f"{axis}={level}" for axis, level in entry.identity.levels.items())


def study_lines(comparison: Comparison) -> dict[str, list[Entry]]:
    """Entries that differ only along the grid's first axis, under a name for what they share."""
    lines = defaultdict(list)
    for entry in comparison.entries:
        lines[", ".join([entry.label, *_levels(entry)[1:]])].append(entry)
    return lines
