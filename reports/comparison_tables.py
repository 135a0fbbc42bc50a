"""The tables of one comparison of methods."""

from collections.abc import Callable

from cilbench import HARDLY_LEARNED, Comparison, Entry
from cilbench.results import metrics, statistics

from . import published as paper
from .table import Cell, Row, Table, estimate, mark_best, number

SESSIONS_TITLE = "Accuracy in each session (%)"


def tables(comparison: Comparison) -> list[Table]:
    found = [make(comparison) for make in (accuracy, sessions, learning, retention, costs, tests)]
    return [table for table in found if table.rows]


def label(entry: Entry) -> Cell:
    return Cell(entry.label + " †" * entry.hardly_learns_added)


def by_session(entry: Entry, count: int, form: str = ".2f") -> Row:
    cells = [number(value, form) for value in entry.curve("top1")]
    return cells + [Cell("") for _ in range(count - len(cells))]


def blocks(comparison: Comparison, row: Callable[[Entry], Row]) -> tuple[list[Row], list[Row]]:
    """The methods' rows and the bounds', which do not compete for the best."""
    methods, bounds = (
        [
            [label(entry), *row(entry)]
            for entry in comparison.entries
            if (entry.record.role == "bound") == is_bound
        ]
        for is_bound in (False, True)
    )
    return methods, bounds


def notes(comparison: Comparison) -> list[str]:
    entries = comparison.entries
    counts = sorted({len(entry.runs) for entry in entries})
    seeds = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else str(counts[0])
    found = ["One seed." if seeds == "1" else f"Means over {seeds} seeds; ± is the 95% interval."]
    if any(entry.hardly_learns_added for entry in entries):
        found.append(
            "† Hardly learns the added families: "
            f"its last macro recall on them is under {HARDLY_LEARNED:.0f}%."
        )
    if has_twins(comparison):
        share = entries[0].mean("twin_share")
        found.append(
            f"{share:.1f}% of the test samples have a twin in training; "
            "'No twins' is the average without them."
        )
    if comparison.record.periods:
        found.append("Each period is tested on the next. AUT is the area under time.")
    return found


def has_twins(comparison: Comparison) -> bool:
    return any(entry.mean("twin_share") > 0 for entry in comparison.entries)


def averages(comparison: Comparison) -> dict[str, str]:
    """Headings and summary figures: the average, and what must stand beside it for this data."""
    timeline = {"AUT": "aut_top1", "AUT (F1)": "aut_macro_f1"} if comparison.record.periods else {}
    twins = {"No twins": "average_no_twin_top1"} if has_twins(comparison) else {}
    return {"Avg": "average_top1"} | twins | timeline


def accuracy(comparison: Comparison) -> Table:
    """The form of the paper's Tables 2 to 4."""
    columns, figures, reference = comparison.sessions, averages(comparison), comparison.reference

    def row(entry: Entry) -> Row:
        cells = by_session(entry, len(columns)) + [
            estimate(entry.values(name)) for name in figures.values()
        ]
        if reference is None:
            return cells
        gain = metrics.mean(_gains(reference, entry))
        return [*cells, Cell("-") if entry is reference else number(gain, "+.2f")]

    header = ["Method", *columns, *figures] + ["Imprv."] * bool(reference)
    methods, bounds = blocks(comparison, row)
    mark_best(methods, range(1, 1 + len(columns) + len(figures)))
    printed = [
        [Cell(f"{each.row} (published)"), *map(number, [*each.sessions, each.average])]
        for each in paper.published(comparison)
    ]
    printed = [row + [Cell("") for _ in header[len(row) :]] for row in printed]
    remarks = notes(comparison) + [paper.NOTE] * bool(printed)
    if reference:
        remarks.append(f"Imprv. is the average of {reference.label} minus the method's.")
    caption = f"Top-1 accuracy on {comparison.title}"
    return Table(
        f"{comparison.name}-accuracy",
        caption,
        header,
        [methods, bounds, printed],
        remarks,
        1,
        SESSIONS_TITLE,
        len(columns),
    )


def at_a_glance(comparison: Comparison) -> Table:
    """For the terminal."""
    columns = comparison.sessions
    figures = averages(comparison) | {
        "PD": "average_pd",
        "Top-5": "average_top5",
        "Added": "last_added_macro_recall",
    }

    def row(entry: Entry) -> Row:
        return by_session(entry, len(columns), ".1f") + [
            estimate(entry.values(name)) for name in figures.values()
        ]

    remarks = [
        "Avg, PD and Top-5 are means over sessions; Added is the added families' last macro recall."
    ]
    header = ["Method", *columns, *figures]
    rows = list(blocks(comparison, row))
    return Table(
        comparison.name,
        comparison.title,
        header,
        rows,
        remarks + notes(comparison),
        1,
        "Top-1 by session (%)",
        len(columns),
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
        f"{comparison.name}-sessions", caption, header, [rows, [means]], notes(comparison)[:1]
    )


def learning(comparison: Comparison) -> Table:
    figures = {
        "Macro recall": "last_macro_recall",
        "Base": "last_base_top1",
        "Added": "last_added_top1",
        "Added, macro": "last_added_macro_recall",
    }
    return _summary(comparison, "learning", "Accuracy after the last session (%)", figures, max)


def retention(comparison: Comparison) -> Table:
    figures = {
        "Avg PD": "average_pd",
        "Avg PD, base": "average_pd_base",
        "Forgetting": "forgetting",
    }
    return _summary(comparison, "retention", "What is lost (%)", figures, min)


def _summary(
    comparison: Comparison,
    name: str,
    subject: str,
    figures: dict[str, str],
    best: Callable[[list[float]], float],
) -> Table:
    methods, bounds = blocks(
        comparison, lambda entry: [estimate(entry.values(each)) for each in figures.values()]
    )
    mark_best(methods, range(1, 1 + len(figures)), best)
    caption = f"{subject} on {comparison.title}"
    return Table(
        f"{comparison.name}-{name}",
        caption,
        ["Method", *figures],
        [methods, bounds],
        notes(comparison),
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
    devices = ", ".join(
        sorted({run.record.device for entry in comparison.entries for run in entry.runs})
    )
    remarks = [f"Training includes the base model's. Timed on: {devices}."]
    return Table(
        f"{comparison.name}-costs",
        f"Costs on {comparison.title}",
        header,
        list(blocks(comparison, row)),
        remarks,
    )


def tests(comparison: Comparison) -> Table:
    reference = comparison.featured
    gains = {
        entry: _gains(reference, entry) for entry in comparison.entries if entry is not reference
    }
    gains = {entry: values for entry, values in gains.items() if len(values) > 1}
    raw = [statistics.paired_p_value(values) for values in gains.values()]
    rows = [
        [
            Cell(entry.label),
            number(len(values), ".0f"),
            estimate(values, "+.2f"),
            number(p, ".2g"),
            number(adjusted, ".2g"),
        ]
        for (entry, values), p, adjusted in zip(
            gains.items(), raw, statistics.holm(raw), strict=True
        )
    ]
    remarks = [
        f"The difference is the average top-1 of {reference.label} minus the method's, "
        "with its 95% interval. "
        "Two-sided t-tests, paired by seed; '-' where the differences do not vary."
    ]
    caption = f"Paired tests against {reference.label} on {comparison.title}"
    return Table(
        f"{comparison.name}-tests",
        caption,
        ["Method", "Seeds", "Difference", "p", "p (Holm)"],
        [rows],
        remarks,
    )


def _gains(reference: Entry, entry: Entry) -> list[float]:
    return statistics.differences(reference.by_seed("average_top1"), entry.by_seed("average_top1"))
