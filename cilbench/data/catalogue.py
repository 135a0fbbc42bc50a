"""Which datasets are named, and which are built."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from .. import registry
from ..running.storage import home


def card_path(name: str) -> Path:
    return home() / "datasets" / name / "card.json"


def built() -> list[str]:
    return sorted(path.parent.name for path in home().glob("datasets/*/card.json"))


@cache
def named() -> Mapping[str, Mapping[str, Any]]:
    return {name: registry.definition("dataset", name) for name in registry.definitions("dataset")}
