"""Holds an outside method's predictions to a stream: every test sample once, and nothing else."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..data.families import family_key, is_family
from ..data.stream import Stream
from ..errors import CilbenchError, unknown
from .outside_streams import session_tables
from .predictions import NONE

SAME_OPTIONS = "Give `score` the same --dataset, --protocol and --set as `export`."


def by_seed(table: pd.DataFrame, default: int) -> dict[int, pd.DataFrame]:
    """The rows that the reader of tables gave, once those that fit no stream are refused."""
    table = table.assign(
        seed=table.get("seed", default), confidence=table.get("confidence", np.nan)
    )
    for name in ("session", "seed"):
        if (bad := _first(table, (table[name] % 1 != 0) | (table[name] < 0))) is not None:
            raise _at(bad, f"the {name} must be a whole number from 0 up.")
    has_none = table["confidence"].isna()
    if not has_none.all() and (bad := _first(table, has_none)) is not None:
        raise _at(bad, "the confidence is missing. Give one in every row, or in none.")
    return {int(seed): table[table["seed"] == seed] for seed in sorted(table["seed"].unique())}


def answers_to(stream: Stream, table: pd.DataFrame, path: Path) -> list[pd.DataFrame]:
    """For each session, the predicted `label` and the `confidence`, by row of the dataset."""
    sessions, seed = session_tables(stream), stream.settings.seed
    if (bad := _first(table, table["session"] >= len(sessions))) is not None:
        raise _at(
            bad,
            f"there is no session {bad['session']:.0f}, only 0 to {len(sessions) - 1}. "
            + SAME_OPTIONS,
        )
    table = table.assign(label=_labels(stream, table))
    parts = [table[table["session"] == number] for number in range(len(sessions))]
    answers, trained = [], set[int]()
    for rows, session in zip(parts, sessions, strict=True):
        trained |= set(session["train"]["label"])
        answers.append(_by_sample(rows, session))
        _check_families(answers[-1], session["test"], trained)
    pairs = list(zip(answers, sessions, strict=True))
    needed = ["test"]
    if table["confidence"].notna().any() and any(len(a) > len(s["test"]) for a, s in pairs):
        needed.append("unknown")
    for part in needed:
        for number, (given, session) in enumerate(pairs):
            _check_complete(given, session[part], part, f"{path}, session {number}, seed {seed}")
    return [given[["label", "confidence"]] for given in answers]


def _labels(stream: Stream, table: pd.DataFrame) -> np.ndarray:
    """A family of the dataset that no session trains on gets a label past the last."""
    families = [*dict.fromkeys([*stream.families, *stream.dataset.samples["family"].unique()])]
    labels = _places(table["family"], families)
    strangers = [name for name in table["family"][labels == NONE].unique() if is_family(name)]
    if (bad := _first(table, table["family"].isin(strangers))) is not None:
        problem = str(unknown("family", bad["family"], stream.families))
        if family_key(bad["family"]).isdecimal():
            problem = f"'{bad['family']}' is no family. Write families[label], and not the label."
        raise _at(bad, problem)
    return labels


def _by_sample(rows: pd.DataFrame, session: dict[str, pd.DataFrame]) -> pd.DataFrame:
    scored = pd.concat([session["test"], session["unknown"]])
    places = _places(rows["id"], scored["id"].tolist())
    if (bad := _first(rows, places == NONE)) is not None:
        where = f"session {bad['session']:.0f} with seed {bad['seed']:.0f}"
        if bad["id"] in session["train"]["id"].array:
            raise _at(bad, f"'{bad['id']}' is a training sample of {where}. Leave it out.")
        raise _at(bad, f"the id '{bad['id']}' is no test sample of {where}. {SAME_OPTIONS}")
    rows = rows.set_index(scored.index[places])
    if (bad := _first(rows, rows.index.duplicated())) is not None:
        raise _at(
            bad,
            f"the id '{bad['id']}' is repeated in session {bad['session']:.0f}. Keep one row or, "
            "if they are of several seeds, add a column 'seed'.",
        )
    return rows


def _check_families(rows: pd.DataFrame, test: pd.DataFrame, trained: set[int]) -> None:
    """For a sample of a family still to come, only the confidence counts."""
    is_blank = rows["label"] == NONE
    if (bad := _first(rows, is_blank & rows.index.isin(test.index))) is not None:
        raise _at(
            bad,
            f"the test sample '{bad['id']}' is given no family. Name the likeliest one, and say "
            "how unsure that is in a column 'confidence'.",
        )
    if (bad := _first(rows, ~is_blank & ~rows["label"].isin(trained))) is not None:
        raise _at(
            bad,
            f"the family '{bad['family']}' has not been seen by session {bad['session']:.0f} with "
            f"seed {bad['seed']:.0f}, so no model can predict it. {SAME_OPTIONS}",
        )


def _check_complete(rows: pd.DataFrame, wanted: pd.DataFrame, part: str, where: str) -> None:
    missing = wanted["id"][~wanted.index.isin(rows.index)]
    if len(missing):
        remedies = {
            "test": f"Each needs a row. {SAME_OPTIONS}",
            "unknown": "Give the unknown samples of every session, or of none.",
        }
        raise CilbenchError(
            f"{where}: {len(missing):,} of the {len(wanted):,} {part} samples are missing, such as "
            f"'{missing.iloc[0]}'. {remedies[part]}"
        )


def _places(given: pd.Series, names: Sequence[str]) -> np.ndarray:
    """Where each given text is among the names: as it is spelt, or else as it may be respelt."""
    places = pd.Index(names, dtype=str).get_indexer(pd.Index(given))
    respelt = given[places == NONE]
    if len(respelt):
        keys = pd.Series(map(_key, names), dtype=str).drop_duplicates(keep=False)
        by_key = dict(zip(keys, keys.index, strict=True))
        found = {text: by_key.get(_key(text), NONE) for text in respelt.unique()}
        places[places == NONE] = respelt.map(found)
    return places


def _key(text: str) -> str:
    """A CSV file may have an apostrophe before a text, so that no spreadsheet runs it."""
    return family_key(text.removeprefix("'"))


def _first(table: pd.DataFrame, is_bad: pd.Series | np.ndarray) -> pd.Series | None:
    return table[is_bad].iloc[0] if is_bad.any() else None


def _at(row: pd.Series, problem: str) -> CilbenchError:
    return CilbenchError(f"{row['sheet']}, data row {row['row']}: {problem}")
