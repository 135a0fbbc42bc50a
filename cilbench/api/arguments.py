"""The forms that arguments may take: one name or several, and a path as text or as a `Path`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

AnyPath = str | Path
Names = AnyPath | Sequence[AnyPath]
Overrides = Mapping[str, Any] | None


def as_names(names: Names) -> list[str]:
    return [*dict.fromkeys(map(str, [names] if isinstance(names, str | Path | int) else names))]


def as_paths(names: Names) -> list[Path]:
    return [as_path(name) for name in as_names(names)]


def as_path(path: AnyPath) -> Path:
    return Path(path).expanduser()


def optional_path(path: AnyPath | None) -> Path | None:
    return None if path is None else as_path(path)
