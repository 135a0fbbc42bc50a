"""The rows and notes that the tables of comparisons and of studies share."""

from collections.abc import Callable
from itertools import groupby

from cilbench import HARDLY_LEARNED, Comparison, Entry

from .table import Cell, Row, estimate, number

SESSIONS_TITLE = "Accuracy in each session (%)"


def label(entry: Entry) -> Cell:
    return Cell(
        f"{entry.label} †" if entry.hardly_learns_added else entry.label, method=entry.label
    )


def padded(cells: Row, count: int) -> Row:
    return cells + [Cell("") for _ in range(count - len(cells))]


def by_session(entry: Entry, count: int, form: str = ".2f") -> Row:
    return padded([number(value, form) for value in entry.curve("top1")], count)


def estimates(entry: Entry, figures: dict[str, str]) -> Row:
    return [estimate(entry.values(name)) for name in figures.values()]


def by_method(comparison: Comparison, cells: Callable[[Entry], Row]) -> dict[Entry, Row]:
    return {entry: [label(entry), *cells(entry)] for entry in comparison.entries}


def is_bound(entry: Entry) -> bool:
    return entry.record.role == "bound"


def contenders(rows: dict[Entry, Row]) -> list[Row]:
    """The bounds do not compete for the best value."""
    return [row for entry, row in rows.items() if not is_bound(entry)]


def blocks(rows: dict[Entry, Row]) -> list[list[Row]]:
    """In their order, with a rule between methods and bounds."""
    return [[rows[entry] for entry in entries] for _, entries in groupby(rows, key=is_bound)]


def notes(comparison: Comparison) -> list[str]:
    found = [seeds_note(comparison), *caveats(comparison)]
    if has_twins(comparison):
        share = comparison.entries[0].mean("twin_share")
        found.append(
            f"{share:.1f}% of the test samples have a twin in training; "
            "No twins is the average without them."
        )
    if comparison.record.periods:
        found.append("Each period is tested on the next. AUT is the area under time.")
    return found


def seeds_note(comparison: Comparison) -> str:
    if all(len(entry.runs) == 1 for entry in comparison.entries):
        return "One seed."
    return f"Means over {how_many_seeds(comparison)} seeds; ± is the 95% interval over seeds alone."


def how_many_seeds(comparison: Comparison) -> str:
    """As "3" or, where the methods differ, as "2 to 5"."""
    counts = sorted({len(entry.runs) for entry in comparison.entries})
    return f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else str(counts[0])


def caveats(comparison: Comparison) -> list[str]:
    found = []
    if any(entry.hardly_learns_added for entry in comparison.entries):
        found.append(
            "† Hardly learns the added families: "
            f"its last macro recall on them is under {HARDLY_LEARNED:.0f}%."
        )
    if comparison.unfit:
        found.append(f"Over the memory: {'; '.join(map(_need, comparison.unfit))}.")
    return found


def _need(entry: Entry) -> str:
    levels = "".join(f" at {axis}={level}" for axis, level in entry.identity.levels.items())
    needed = max(run.record.needed_bytes or 0 for run in entry.runs)
    return f"{entry.label}{levels} needs {needed / 1e6:.2f} MB or more"


def has_twins(comparison: Comparison) -> bool:
    return any(entry.mean("twin_share") > 0 for entry in comparison.entries)


def averages(comparison: Comparison) -> dict[str, str]:
    """Headings and summary figures: the average, and what must stand beside it for this data."""
    timeline = {"AUT": "aut_top1", "AUT (F1)": "aut_macro_f1"} if comparison.record.periods else {}
    twins = {"No twins": "average_no_twin_top1"} if has_twins(comparison) else {}
    return {"Avg": "average_top1"} | twins | timeline
