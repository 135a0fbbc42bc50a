"""Differences in average top-1 between runs of equal seeds, and their tests."""

from collections.abc import Sequence

from cilbench import Entry
from cilbench.results import statistics

from .table import Cell, Table, estimate, number


def _gains(first: Entry, second: Entry) -> list[float]:
    return statistics.differences(first.by_seed("average_top1"), second.by_seed("average_top1"))


def lead(reference: Entry, entry: Entry) -> Cell:
    if entry is reference:
        return Cell("-")
    return number(reference.mean("average_top1") - entry.mean("average_top1"), "+.2f")


def lead_heading(reference: Entry) -> str:
    return f"{reference.label} leads by"


def lead_note(reference: Entry) -> str:
    return (
        f"The lead is the average top-1 of {reference.label} minus the row's, in points: "
        f"+ means that {reference.label} is the more accurate."
    )


def paired_tests(
    name: str, caption: str, pairs: Sequence[tuple[Cell, Entry, Entry]], heading: str, note: str
) -> Table:
    """A row per named pair that has two seeds or more in common: the first minus the second."""
    found = [(label, gains) for label, *pair in pairs if len(gains := _gains(*pair)) > 1]
    raw = [statistics.paired_p_value(gains) for _, gains in found]
    rows = [
        [
            label,
            number(len(gains), ".0f"),
            estimate(gains, "+.2f"),
            number(p, ".2g"),
            number(adjusted, ".2g"),
        ]
        for (label, gains), p, adjusted in zip(found, raw, statistics.holm(raw), strict=True)
    ]
    remarks = [
        note,
        "± is the 95% interval over seeds alone. The tests are two-sided t-tests on the seeds that "
        "both have, paired by seed, with a dash where the differences do not vary.",
    ]
    return Table(name, caption, ["Method", "Seeds", heading, "p", "p (Holm)"], [rows], remarks)
