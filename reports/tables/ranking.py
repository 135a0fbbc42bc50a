"""The table that opens a report: the methods in order, and which of them really differ."""

import math
from itertools import groupby

import pandas as pd

from cilbench import Comparison, Entry

from .rows import caveats, contenders, how_many_seeds, is_bound, label
from .table import Cell, Row, Table, mark_best, number, with_margin

HEADER = ["#", "Method", "Accuracy", "PD", "MB", "Seconds", "Beats"]


def ranking(comparison: Comparison) -> Table:
    places = {entry: place for place, entry in enumerate(comparison.ranked, 1)}
    beaten: dict[Entry, list[int]] = {entry: [] for entry in places}
    for difference in comparison.differences:
        if difference.is_significant:
            beaten[difference.higher].append(places[difference.lower])
    columns = len(HEADER) if len(places) > 1 else HEADER.index("Beats")
    rows = {entry: _row(entry, place, beaten[entry])[:columns] for entry, place in places.items()}
    mark_best(contenders(rows), [HEADER.index("Accuracy")])
    mark_best(contenders(rows), [HEADER.index("PD")], min)
    return Table(
        f"{comparison.name}-ranking",
        f"Ranking on {comparison.title}",
        HEADER[:columns],
        [list(rows.values())],
        _notes(comparison) + caveats(comparison),
        labels=2,
    )


def differences(comparison: Comparison) -> pd.DataFrame:
    """The tests behind the column Beats: a row per pair of methods."""
    return pd.DataFrame(
        {
            "method": each.higher.label,
            "other": each.lower.label,
            "lead": each.lead.value,
            "margin": each.lead.margin,
            "p": each.lead.p_value,
            "corrected_p": each.corrected_p,
            "significant": each.is_significant,
        }
        for each in comparison.differences
    )


def spell_places(places: list[int]) -> str:
    """As "#2, 4-6". Without the sign, a spreadsheet would take "4-6" for a date."""
    stretches = (
        [place for _, place in stretch]
        for _, stretch in groupby(enumerate(places), key=lambda pair: pair[1] - pair[0])
    )
    spelled = (f"{each[0]}-{each[-1]}" if len(each) > 1 else str(each[0]) for each in stretches)
    return f"#{', '.join(spelled)}" if places else "none"


def _row(entry: Entry, place: int, beaten: list[int]) -> Row:
    name = label(entry)
    if is_bound(entry):
        name.text += " (bound)"
    return [
        number(place, ".0f"),
        name,
        with_margin(entry.accuracy.value, entry.accuracy.margin),
        number(entry.mean("average_pd")),
        number(entry.mean("retained_bytes") / 1e6, ",.2f"),
        number(entry.mean("seconds"), ",.1f"),
        Cell(spell_places(beaten)),
    ]


def _notes(comparison: Comparison) -> list[str]:
    entries = comparison.entries
    found = [
        f"Accuracy is top-1 in percent, averaged over the sessions. {_coverage(comparison)}",
        "PD is how far accuracy falls after the first session, on average. MB is what a method "
        "keeps between sessions, and Seconds is its training time.",
    ]
    if len(entries) > 1:
        found.append(
            "Beats lists the rows that are significantly less accurate (paired tests of every "
            "pair, at a false discovery rate of 5%)."
        )
    if any(map(is_bound, entries)):
        found.append("A bound is no rival: it shows what can be reached, or what can be lost.")
    if any(entry.record.is_outside for entry in entries):
        found.append("An outside method was scored from its predictions, so its costs are unknown.")
    if any(math.isnan(entry.accuracy.margin) for entry in entries):
        found.append("There are too few distinct test samples for an interval or a test.")
    elif ungrouped := [each.label for each in entries if not all(r.has_groups for r in each.runs)]:
        which = "These runs" if len(ungrouped) == len(entries) else f"Runs of {_and(ungrouped)}"
        found.append(
            f"{which} were saved without their twin groups, so their intervals are too narrow if "
            "many test samples are twins of each other."
        )
    return found


def _coverage(comparison: Comparison) -> str:
    lone = [entry.label for entry in comparison.entries if len(entry.runs) == 1]
    covers = "Its 95% interval (±) covers the choice of test samples"
    if len(lone) == len(comparison.entries):
        return f"{covers}. With one seed, it does not cover the luck of training."
    if lone:
        return f"{covers}, and of seeds except for {_and(lone)}, with one seed."
    return f"{covers} and of the {how_many_seeds(comparison)} seeds."


def _and(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
