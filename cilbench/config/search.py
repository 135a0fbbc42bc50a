"""What `tune` may try for a method's settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import NonNegativeInt

from .merging import spell_value
from .types import Config


@dataclass(frozen=True)
class Range:
    """The values that `tune` may try for one setting, in a method's `search_space`.

    They run from `low` to `high`, both included. Between two integers, only integers are tried.
    With `log`, they are drawn evenly on a logarithmic scale.
    """

    low: float
    high: float
    log: bool = False

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}" + (" (log)" if self.log else "")


SearchSpace = Mapping[str, Range | Sequence[Any]]
"""A range, or a list of choices, per setting."""


class Searched(Config):
    """How a method's settings were chosen. With no trials, the space is only the declared one."""

    trials: NonNegativeInt = 0
    dataset: str = ""
    space: dict[str, str] = {}


def describe_space(space: SearchSpace) -> dict[str, str]:
    return {
        key: str(options) if isinstance(options, Range) else ", ".join(map(spell_value, options))
        for key, options in space.items()
    }
