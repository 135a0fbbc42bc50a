"""Family names: which are real, and which spellings are one family."""

import unicodedata

import pandas as pd

NOT_FAMILIES = frozenset({"", "-", "?", "n/a", "nan", "none", "null", "unknown", "<unknown>"})


def family_key(name: str) -> str:
    """Equal for names that differ only in case, stray spaces, a full stop or Unicode form."""
    return _tidy(name).casefold()


def is_family(name: str) -> bool:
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
    return " ".join(unicodedata.normalize("NFKC", name).split()).rstrip(".")


def by_size(names: pd.Series) -> pd.Series:
    """Samples per family, the largest first and ties by name."""
    counts = names.value_counts().sort_index(key=lambda index: index.map(str.casefold))
    return counts.sort_values(ascending=False, kind="stable")
