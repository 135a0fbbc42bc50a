"""The tables of one comparison of methods."""

from collections.abc import Collection

from cilbench import Comparison, Entry, spell_value
from cilbench.results import metrics

from . import published as paper
from .paired import lead, lead_heading, lead_note, paired_tests
from .rows import (
    SESSIONS_TITLE,
    averages,
    blocks,
    by_method,
    by_session,
    caveats,
    contenders,
    estimates,
    notes,
    padded,
    seeds_note,
)
from .table import Cell, Row, Table, estimate, mark_best, number


def tables(comparison: Comparison) -> list[Table]:
    makers = accuracy, sessions, learning, retention, unknown, by_distance, costs, tests, settings
    found = [make(comparison) for make in makers]
    return [table for table in found if table.rows]


def accuracy(comparison: Comparison) -> Table:
    """The form of the paper's Tables 2 to 4."""
    columns, figures = comparison.sessions, averages(comparison)
    reference = comparison.reference if len(comparison.entries) > 1 else None

    def row(entry: Entry) -> Row:
        cells = by_session(entry, len(columns)) + estimates(entry, figures)
        return [*cells, lead(reference, entry)] if reference else cells

    header = ["Method", *columns, *figures, *([lead_heading(reference)] if reference else [])]
    rows = by_method(comparison, row)
    mark_best(contenders(rows), range(1, 1 + len(columns) + len(figures)))
    printed = [
        [Cell(f"{each.row} (published)"), *map(number, [*each.sessions, each.average])]
        for each in paper.published(comparison)
    ]
    printed = [padded(row, len(header)) for row in printed]
    remarks = notes(comparison)
    if printed:
        remarks.append(paper.NOTE)
    if reference:
        remarks.append(lead_note(reference))
    caption = f"Top-1 accuracy on {comparison.title}"
    return Table(
        f"{comparison.name}-accuracy",
        caption,
        header,
        [*blocks(rows), printed],
        remarks,
        span_title=SESSIONS_TITLE,
        span=len(columns),
    )


def sessions(comparison: Comparison) -> Table:
    """The form of Tables 5 to 7: one method, session by session."""
    entry = comparison.featured
    curves = [entry.curves(metric).T for metric in ("top1", "top5", "pd")]
    rows = [
        [Cell(name), *(estimate(curve[place]) for curve in curves)]
        for place, name in enumerate(comparison.sessions)
    ]
    rows[0][-1] = Cell("base")
    means = [
        Cell("Avg"),
        *(estimate(entry.values(f"average_{name}")) for name in ("top1", "top5", "pd")),
    ]
    caption = f"{entry.label} across sessions on {comparison.title}"
    header = ["Session", "Top-1 (%)", "Top-5 (%)", "PD (%)"]
    return Table(
        f"{comparison.name}-sessions", caption, header, [rows, [means]], [seeds_note(comparison)]
    )


def learning(comparison: Comparison) -> Table:
    figures = {
        "Macro recall": "last_macro_recall",
        "Base": "last_base_top1",
        "Added": "last_added_top1",
        "Added, macro": "last_added_macro_recall",
        "Harmonic": "last_harmonic",
    }
    return _summary(comparison, "learning", "Accuracy after the last session (%)", figures)


def retention(comparison: Comparison) -> Table:
    figures = {
        "Avg PD": "average_pd",
        "Avg PD, base": "average_pd_base",
        "Forgetting": "forgetting",
        "Negative flips": "average_negative_flips",
    }
    return _summary(comparison, "retention", "What is lost (%)", figures, lower_is_better=figures)


def unknown(comparison: Comparison) -> Table:
    figures = {
        "AUROC, session 0": "first_unknown_auroc",
        "AUROC, avg": "average_unknown_auroc",
        "FPR95, avg": "average_unknown_fpr95",
    }
    table = _summary(
        comparison, "unknown", "Noticing families still to come (%)", figures, ["FPR95, avg"]
    )
    table.notes.append("FPR95 is the share of their samples that pass when 95% of known ones do.")
    return _unless_empty(table)


def by_distance(comparison: Comparison) -> Table:
    figures = {band: metrics.band_figure("top1", band) for band in metrics.BANDS}
    subject = "Last top-1 (%) by distance to the nearest training sample"
    table = _unless_empty(_summary(comparison, "distance", subject, figures))
    if table.rows:
        shares = [comparison.entries[0].mean(metrics.band_figure("share", b)) for b in figures]
        table.blocks.append([[Cell("Share of the test samples"), *map(number, shares)]])
        table.notes.append(f"Distances are in {metrics.UNITS[comparison.record.kind]}.")
    return table


def _unless_empty(table: Table) -> Table:
    if all(cell.value is None for row in table.rows for cell in row):
        table.blocks = []
    return table


def _summary(
    comparison: Comparison,
    name: str,
    subject: str,
    figures: dict[str, str],
    lower_is_better: Collection[str] = (),
) -> Table:
    rows = by_method(comparison, lambda entry: estimates(entry, figures))
    for column, heading in enumerate(figures, 1):
        mark_best(contenders(rows), [column], min if heading in lower_is_better else max)
    caption = f"{subject} on {comparison.title}"
    return Table(
        f"{comparison.name}-{name}",
        caption,
        ["Method", *figures],
        blocks(rows),
        [seeds_note(comparison), *caveats(comparison)],
    )


def costs(comparison: Comparison) -> Table:
    def row(entry: Entry) -> Row:
        return [
            number(entry.mean("seconds"), ",.1f"),
            number(entry.mean("inference_ms"), ".3f"),
            number(entry.mean("parameters"), ",.0f"),
            number(entry.mean("retained_bytes") / 1e6),
        ]

    header = ["Method", "Training (s)", "Inference (ms/sample)", "Parameters", "Retained (MB)"]
    devices = {run.record.device for entry in comparison.entries for run in entry.runs} - {""}
    remarks = [f"Training includes the base model's. Timed on: {', '.join(sorted(devices))}."]
    table = Table(
        f"{comparison.name}-costs",
        f"Costs on {comparison.title}",
        header,
        blocks(by_method(comparison, row)),
        remarks + caveats(comparison),
    )
    return _unless_empty(table)


def settings(comparison: Comparison) -> Table:
    """A block per method: the settings that were or could be searched, and those that cost time."""
    found = []
    for entry in comparison.entries:
        searched, config = entry.runs[0].searched, entry.record.config
        names = [*searched.space, *(key for key in config if key.endswith(("epochs", "width")))]
        rows = [
            [
                Cell(entry.label, method=entry.label),
                Cell(name),
                Cell(spell_value(config.get(name))),
                Cell(searched.space.get(name, "fixed")),
                number(searched.trials if name in searched.space else 0, ".0f"),
            ]
            for name in dict.fromkeys(names)
        ]
        found.append(rows)
    remarks = [
        "Trials are scored on validation rows. With none, a value is the protocol's or the "
        "user's. Each run's run.json has all of its settings."
    ]
    tuned_on = {entry.runs[0].searched.dataset for entry in comparison.entries}
    if others := sorted(tuned_on - {"", comparison.identity.dataset}):
        remarks.append(f"The trials were on another dataset: {', '.join(others)}.")
    header = ["Method", "Setting", "Value", "Search space", "Trials"]
    caption = f"Settings and search spaces on {comparison.title}"
    return Table(f"{comparison.name}-settings", caption, header, found, remarks, labels=4)


def tests(comparison: Comparison) -> Table:
    reference = comparison.featured
    pairs = [
        (Cell(entry.label, method=entry.label), reference, entry)
        for entry in comparison.entries
        if entry is not reference
    ]
    caption = f"Paired tests against {reference.label} on {comparison.title}"
    name = f"{comparison.name}-tests"
    return paired_tests(name, caption, pairs, lead_heading(reference), lead_note(reference))
