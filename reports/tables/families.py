"""Which families a method knows, and which it takes for each other.

All of this is of the last answer that each test sample got. That is the last session's, except on a
timeline, where each period has test samples of its own.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from cilbench import Comparison, Entry, Run, summary_table

from .rows import label
from .table import Cell, Table, number

# Of the pairs that a table shows, each method gets a share, within these limits.
PAIRS, FEWEST_PAIRS, MOST_PAIRS = 30, 3, 10
RUN_NAMES = ["dataset", "method", "variant", "seed", "study", "protocol", "run"]


def tables(comparison: Comparison) -> list[Table]:
    return [table for table in (by_family(comparison), confused_pairs(comparison)) if table.rows]


def by_family(comparison: Comparison) -> Table:
    entry = comparison.featured
    rows = [
        [
            Cell(family),
            number(samples, ",.0f"),
            *(number(score) for score in (precision, recall, f1)),
        ]
        for family, samples, _, _, precision, recall, f1 in _scores(_mean_answers(entry)).to_numpy()
    ]
    return Table(
        f"{comparison.name}-by-family",
        f"{entry.label} by family on {comparison.title}",
        ["Family", "Test samples", "Precision (%)", "Recall (%)", "F1 (%)"],
        [rows],
        [_note(comparison), "A family that is never predicted has no precision."],
    )


def confused_pairs(comparison: Comparison) -> Table:
    count = min(max(PAIRS // len(comparison.entries), FEWEST_PAIRS), MOST_PAIRS)
    form = ",.1f" if any(len(entry.runs) > 1 for entry in comparison.entries) else ",.0f"
    rows = [
        [label(entry), Cell(family), Cell(taken_for), number(samples, form), number(share)]
        for entry in comparison.entries
        for family, taken_for, samples, share in _mistakes(_mean_answers(entry)).to_numpy()[:count]
    ]
    return Table(
        f"{comparison.name}-confused",
        f"The most confused families on {comparison.title}",
        ["Method", "Family", "Taken for", "Samples", "Share of the family (%)"],
        [rows],
        [_note(comparison)],
        labels=3,
    )


def spreadsheets(runs: Sequence[Run]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One with a row per run and family, and one per run and pair of families that it confuses."""
    names, answers = summary_table(runs)[RUN_NAMES], [_answers(run) for run in runs]

    def named(make: Callable[[pd.Series], pd.DataFrame]) -> pd.DataFrame:
        found = pd.concat(dict(enumerate(map(make, answers)))).droplevel(1)
        return names.join(found, how="inner")

    return named(_scores), named(_mistakes)


def _answers(run: Run) -> pd.Series:
    """How many samples of a `family` were `taken_for` each, itself included."""
    outcomes = run.outcomes() if _tests_each_period(run) else run.outcomes()[-1:]
    names = np.array(run.record.families, dtype=object)
    cells = np.concatenate([each.labels * len(names) + each.ranking[:, 0] for each in outcomes])
    cells, counts = np.unique(cells, return_counts=True)
    pairs = [names[labels] for labels in np.divmod(cells, len(names))]
    return pd.Series(counts, pd.MultiIndex.from_arrays(pairs, names=["family", "taken_for"]))


def _mean_answers(entry: Entry) -> pd.Series:
    """By name, since each seed may number the families in its own order."""
    answers = pd.concat(_answers(run) for run in entry.runs)
    totals: pd.Series = answers.groupby(level=["family", "taken_for"]).sum()
    return totals / len(entry.runs)


def _scores(answers: pd.Series) -> pd.DataFrame:
    """The largest family first."""
    counts = {
        "samples": answers.groupby("family").sum(),
        "predicted": answers.groupby("taken_for").sum(),
        "correct": answers[_is_right(answers)].droplevel("taken_for"),
    }
    table = pd.DataFrame(counts).fillna(0).astype(answers.dtype).rename_axis("family").reset_index()
    table["precision"] = 100 * table["correct"] / table["predicted"]
    table["recall"] = 100 * table["correct"] / table["samples"]
    table["f1"] = 200 * table["correct"] / (table["samples"] + table["predicted"])
    return table.sort_values(["samples", "family"], ascending=[False, True])


def _mistakes(answers: pd.Series) -> pd.DataFrame:
    """The commonest first."""
    shares = 100 * answers / answers.groupby("family").transform("sum")
    table = pd.DataFrame({"samples": answers, "share": shares})[~_is_right(answers)].reset_index()
    return table.sort_values(["samples", "family", "taken_for"], ascending=[False, True, True])


def _is_right(answers: pd.Series) -> np.ndarray:
    return answers.index.get_level_values("family") == answers.index.get_level_values("taken_for")


def _tests_each_period(run: Run) -> bool:
    settings = run.record.settings
    return bool(run.record.periods and (settings["evaluate"] == "test" or settings.get("drift")))


def _note(comparison: Comparison) -> str:
    runs = comparison.entries[0].runs
    when = "Over all periods" if _tests_each_period(runs[0]) else "After the last session"
    has_seeds = any(len(entry.runs) > 1 for entry in comparison.entries)
    return f"{when}, with counts averaged over the seeds." if has_seeds else f"{when}."
