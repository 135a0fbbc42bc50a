"""The figures of comparisons and studies."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from cilbench import Comparison, Entry, Report

from ..paper import PAPERS
from ..tables.rows import is_bound
from ..tables.study_tables import study_lines
from . import family_plots
from .charts import Series, line_charts, scatter_charts
from .figure import Figure, legible
from .legend import Key
from .looks import looks_of

# By the metric that a figure shows: its name, its subject and its y axis.
CURVES = {
    "top1": ("accuracy", "Accuracy", "Top-1 accuracy (%)"),
    "pd": ("pd", "Performance degradation", "PD (%)"),
    "macro_f1": ("macro-f1", "Macro F1", "Macro F1 (%)"),
    "harmonic": (
        "harmonic",
        "Harmonic mean of the macro recalls of base and added families",
        "Harmonic mean (%)",
    ),
    "unknown_auroc": ("unknown-auroc", "Noticing families still to come", "AUROC (%)"),
    "negative_flips": (
        "negative-flips",
        "Test samples that are right before a session and wrong after it",
        "Negative flips (%)",
    ),
}
# By a figure's name: its subject, and the figures of a run's summary on its x and y axes.
SCATTERS = {
    "base-added": (
        "Base against added families after the last session",
        "last_base_top1",
        "last_added_top1",
    ),
    "time": ("Accuracy against training time", "seconds", "average_top1"),
    "bytes": ("Accuracy against retained bytes", "retained_bytes", "average_top1"),
}
AXES = {
    "last_base_top1": "Top-1 on base families (%)",
    "last_added_top1": "Top-1 on added families (%)",
    "average_top1": "Average top-1 (%)",
    "average_pd": "Average PD (%)",
    "seconds": "Seconds, with the base model",
    "retained_bytes": "Bytes kept between sessions",
}


def figures(comparison: Comparison, report: Report) -> list[Figure]:
    return [
        *(figure for metric in CURVES for figure in curves(comparison, report, metric)),
        *(figure for name in SCATTERS for figure in _scatter(comparison, report, name)),
        *family_plots.figures(comparison, report),
    ]


def curves(comparison: Comparison, report: Report, metric: str = "top1") -> list[Figure]:
    name, subject, axis = CURVES[metric]
    values = [list(entry.curves(metric).T) for entry in comparison.entries]
    return line_charts(
        f"{comparison.name}-{name}",
        f"{subject} on {comparison.title}",
        _series(comparison, report, values),
        comparison.sessions,
        ("Period" if comparison.record.periods else "Session", axis),
        PAPERS[report.columns],
    )


def _scatter(comparison: Comparison, report: Report, name: str) -> list[Figure]:
    subject, x, y = SCATTERS[name]
    series = _series(comparison, report, [[entry.values(y)] for entry in comparison.entries])
    return scatter_charts(
        f"{comparison.name}-{name}",
        f"{subject} on {comparison.title}",
        [(entry.mean(x), each) for entry, each in zip(comparison.entries, series, strict=True)],
        (AXES[x], AXES[y]),
        PAPERS[report.columns],
        x_is_amount=x in ("seconds", "retained_bytes"),
    )


def study(comparison: Comparison, report: Report) -> list[Figure]:
    """Accuracy and PD along the grid's first axis."""
    lines = study_lines(comparison)
    firsts = {label: entries[0] for label, entries in lines.items()}
    axis = next(iter(comparison.identity.levels))
    in_grid_order = sorted(comparison.entries, key=lambda entry: entry.identity.place)
    levels = list(dict.fromkeys(entry.identity.levels[axis] for entry in in_grid_order))

    def line(entries: list[Entry], figure: str) -> list[ArrayLike]:
        values = {entry.identity.levels[axis]: entry.values(figure) for entry in entries}
        return [values.get(level, []) for level in levels]

    def charts(name: str, subject: str, figure: str) -> list[Figure]:
        values = [line(entries, figure) for entries in lines.values()]
        return line_charts(
            name,
            f"{subject} in the study {comparison.identity.study} on {comparison.title}",
            _series(comparison, report, values, firsts),
            levels,
            (legible(axis), AXES[figure]),
            PAPERS[report.columns],
            are_ordered=False,
        )

    return [
        *charts(comparison.name, "Accuracy", "average_top1"),
        *charts(f"{comparison.name}-pd", "Performance degradation", "average_pd"),
    ]


def _series(
    comparison: Comparison,
    report: Report,
    values: Sequence[Sequence[ArrayLike]],
    by_label: dict[str, Entry] | None = None,
) -> list[Series]:
    """One for each of the comparison's entries, or for each of those in `by_label`."""
    by_label = by_label or {entry.label: entry for entry in comparison.entries}
    looks = looks_of([entry.identity.method for entry in by_label.values()], report)
    return [
        Series(
            Key(label, look, entry.label),
            own,
            is_bound=is_bound(entry),
            is_reference=entry is comparison.reference,
        )
        for (label, entry), look, own in zip(by_label.items(), looks, values, strict=True)
    ]
