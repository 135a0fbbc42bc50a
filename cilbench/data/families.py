"""Family names: which are real, and which spellings are one family."""

import pandas as pd

NOT_FAMILIES = frozenset({"", "-", "?", "n/a", "nan", "none", "null", "unknown", "<unknown>"})


def is_family(name: str) -> bool:
    key = name.strip().casefold()
    return key not in NOT_FAMILIES and not key.startswith("singleton:")


def unify_spellings(names: pd.Series) -> pd.Series:
    """Names that differ only in case or stray spaces become their commonest spelling."""
    tidy = names.fillna("").astype(str).str.split().str.join(" ")
    spelling: dict[str, str] = {}
    for name in by_size(tidy).index:
        spelling.setdefault(name.casefold(), name)
    return tidy.str.casefold().map(spelling).astype(str)


def by_size(names: pd.Series) -> pd.Series:
    """Samples per family, the largest first and ties by name."""
    counts = names.value_counts().sort_index(key=lambda index: index.map(str.casefold))
    return counts.sort_values(ascending=False, kind="stable")
