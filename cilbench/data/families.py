"""Family names: which are real, and which spellings are one family."""

import re
import unicodedata
from collections.abc import Iterable

import pandas as pd

from ..errors import CilbenchError, unknown

NOT_FAMILIES = frozenset({"", "-", "?", "n/a", "nan", "none", "null", "unknown", "<unknown>"})
_WHOLE_NUMBER = re.compile(r"0*([0-9]+)(?:[.,]0+)?")


def family_key(name: str) -> str:
    """A form of a family's name that is equal for all the ways to spell it.

    It ignores case, stray spaces, a last full stop and the Unicode form. Whole numbers are equal
    however they are written: 1, 1.0 and 01.
    """
    return _tidy(name).casefold()


def is_family(name: str) -> bool:
    """Whether a label names a family, as a blank, "unknown" or AVClass's SINGLETON does not."""
    key = family_key(name)
    return key not in NOT_FAMILIES and not key.startswith("singleton:")


def unify_spellings(names: pd.Series) -> pd.Series:
    """Each name becomes its family's commonest spelling."""
    names = names.astype(str).fillna("")
    spelling: dict[str, str] = {}
    for name in by_size(names).index:
        spelling.setdefault(family_key(name), _tidy(name))
    return names.map({name: spelling[family_key(name)] for name in names.unique()}).astype(str)


def _tidy(name: str) -> str:
    name = " ".join(unicodedata.normalize("NFKC", name).split()).rstrip(".")
    return match[1] if (match := _WHOLE_NUMBER.fullmatch(name)) else name


def named_in(names: Iterable[str], families: Iterable[str]) -> list[str]:
    """The families that a user's list names, in its order and in their own spelling."""
    by_key = {family_key(family): family for family in families}
    found: list[str] = []
    for name in names:
        if family_key(name) not in by_key:
            raise unknown("family", name, by_key.values())
        if by_key[family_key(name)] in found:
            raise CilbenchError(f"The order names {name} twice.")
        found.append(by_key[family_key(name)])
    return found


def by_size(names: pd.Series) -> pd.Series:
    """Samples per family, the largest first and ties by name."""
    counts = names.value_counts().sort_index(key=lambda index: index.map(str.casefold))
    return counts.sort_values(ascending=False, kind="stable")
