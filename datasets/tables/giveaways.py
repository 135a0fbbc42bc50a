"""Searches a table for the columns that give its labels away."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cilbench import CilbenchError

from . import headings
from .column import BENIGN, Column, class_numbers
from .leaks import Codes, Labels, Values, counts_rows, is_whole, rows_to_examine
from .table import Table

_NAMES_SHOWN = 20


def find_giveaways(
    table: Table, places: list[int], flags: Collection[int], labels: pd.Series, detection: bool
) -> dict[int, str]:
    """Why to leave out each one that its heading explains. Any other one is an error."""
    classes = class_numbers(labels)
    rows = rows_to_examine(classes)
    if not len(rows) or not places:
        return {}
    numbers = table.numbers.sample(places, rows)
    numbers[np.isinf(numbers)] = np.nan
    sample = dict(zip(places, numbers, strict=True))
    for place in sample.keys() & flags:
        np.nan_to_num(sample[place], copy=False)
    kept = set(table.find(table.settings.keep_columns))
    reasons = {
        place: "row numbers"
        for place, values in sample.items()
        if place not in kept and _numbers_rows(table.names[place], values, rows)
    }
    known = classes.to_numpy()[rows]
    is_new = _is_new([values for place, values in sample.items() if place not in reasons], known)
    examined = Labels(known, is_new, detection or Column(-1, "", labels).holds_verdicts)
    halves = [
        Labels(half[rows], is_new, are_verdicts=True)
        for half in _halves(table, labels)
        if examined.count > 2 and examined.decide(half[rows].astype(np.float32))
    ]
    families = {headings.column_key(family) for family in labels.iloc[rows].unique()}
    leaks, suspects = {}, {}
    for place, values in sample.items():
        name = table.names[place]
        if place in reasons or place in kept or place in table.problems:
            continue
        if _is_another_label(name, values, examined, families):
            reasons[place] = "another label"
        elif leak := examined.leak(values, len(table)):
            leaks[place] = leak
        elif headings.is_scanner_count(name) and _may_count_scanners(values):
            reasons[place] = "scanners' verdicts"
        elif any(half.leak(values, len(table)) for half in halves):
            leaks[place] = "a code of a coarser label"
        elif suspicion := examined.suspicion(values):
            suspects[place] = suspicion
    features = [values for place, values in sample.items() if place not in reasons]
    if suspects and not examined.lie_far_apart(features):
        leaks |= suspects
    if leaks:
        raise _ask_about(table, leaks)
    return reasons


def _halves(table: Table, labels: pd.Series) -> Iterator[Codes]:
    """Each way in which the table itself names two kinds of sample, such as adware and trojan."""
    yield labels.str.lower().isin(BENIGN).to_numpy().astype(np.intp)
    for column in table.columns:
        if headings.is_label(column.name) and column.classes.max() == 1:
            yield (column.classes == 1).to_numpy().astype(np.intp)


def _numbers_rows(name: str, values: Values, rows: Codes) -> bool:
    if counts_rows(values, rows):
        return True
    is_called_so = headings.is_row_number(name) and len(values) >= 10
    return is_called_so and is_whole(values) and len(np.unique(values)) > 0.9 * len(values)


def _is_new(columns: list[Values], classes: Codes) -> NDArray[np.bool_]:
    digests = classes.astype(np.uint64)
    for values in columns:
        digests = digests * np.uint64(0x9E3779B97F4A7C15) + values.view(np.uint32)
    return ~pd.Series(digests).duplicated().to_numpy()


def _is_another_label(name: str, values: Values, labels: Labels, families: set[str]) -> bool:
    if headings.is_label(name):
        return labels.go_with(values)
    # As pandas.get_dummies names them: airpush, family_airpush, Category_Adware.
    is_dummy = headings.column_key(name) in families or headings.is_label(headings.words(name)[0])
    return is_dummy and labels.decide(values)


def _may_count_scanners(values: Values) -> bool:
    known = np.unique(values[~np.isnan(values)])
    return len(known) > 2 and bool(known[0] >= 0 and known[-1] <= 100)


def _ask_about(table: Table, leaks: dict[int, str]) -> CilbenchError:
    names = [table.names[place] for place in leaks]
    groups = defaultdict(list)
    for place, leak in leaks.items():
        groups[leak].append(table.names[place])
    found = "; ".join(
        f"{', '.join(group[:_NAMES_SHOWN])} (which looks like {leak})"
        for leak, group in groups.items()
    )

    def listed(earlier: Sequence[str]) -> str:
        return shlex.quote(",".join([*earlier, *names[:_NAMES_SHOWN]]))

    return CilbenchError(
        f"{table.path}: the label can be read off {found}. Leave such columns out with "
        f"--set ignore_columns={listed(table.settings.ignore_columns)}, or keep true features "
        f"with --set keep_columns={listed(table.settings.keep_columns)}"
    )
