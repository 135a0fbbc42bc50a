"""What a user asked to have run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from ..errors import CilbenchError

MAX_SEEDS = 1000
PAPER_METHODS = ("protomal", "simplecil", "icarl", "bic", "foster", "lwf", "replay")


class RunOptions(TypedDict, total=False):
    """The options of every command that trains methods. See `Request` for the defaults."""

    protocol: str | Path | None
    settings: Mapping[str, Any]
    seeds: int
    device: str | None
    out: str | Path | None
    jobs: int | None
    executor: str


class Options(RunOptions, total=False):
    """The options that `run`, `compare` and `ablate` share."""

    against: str | None
    dry_run: bool
    tensorboard: bool


@dataclass(frozen=True)
class Request:
    """The method "all" is every installed one, and "paper" is ProtoMal and its six baselines.

    No methods means all, or the study's own. No datasets means those built, or else `demo`.
    """

    methods: Sequence[str] = ()
    datasets: Sequence[str] = ()
    study: str | Path | None = None
    protocol: str | Path | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    seeds: int = 1
    device: str | None = None
    out: str | Path | None = None
    jobs: int | None = None
    executor: str = "local"
    against: str | None = None
    dry_run: bool = False
    tensorboard: bool = False

    @property
    def named_methods(self) -> list[str]:
        groups = {"all": (), "paper": PAPER_METHODS}
        return [each for name in self.methods for each in groups.get(name.lower(), [name])]

    @property
    def wants_all(self) -> bool:
        return "all" in map(str.lower, self.methods) or not (self.methods or self.study)

    def __post_init__(self) -> None:
        if not 1 <= self.seeds <= MAX_SEEDS:
            raise CilbenchError(f"--seeds must be from 1 to {MAX_SEEDS:,}.")
