"""Typed settings: of a build, of a run, and of one stage of training."""

import math
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    field_validator,
)

MAX_IMAGE_SIZE = 1024


def _as_sequence(value: Any) -> Any:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


CommaSeparated = BeforeValidator(_as_sequence)
Seed = Annotated[int, Field(ge=0, lt=2**31)]
ImageSize = Annotated[int, Field(ge=8, le=MAX_IMAGE_SIZE)]
Steps = Annotated[tuple[PositiveInt, ...], CommaSeparated]
# The sums of a ridge head take four bytes times its width squared.
RidgeWidth = Annotated[int, Field(ge=1, le=20_000)]
Fraction = Annotated[float, Field(ge=0, le=1)]


class Config(BaseModel):
    """The base of every group of settings: immutable, and strict about unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Recipe(Config):
    """SGD with momentum, for one stage of training."""

    epochs: int = 70
    rate: float = 0.1
    schedule: Literal["steps", "cosine"] = "steps"
    steps: Steps = (30, 50)
    momentum: Fraction = 0.9
    weight_decay: NonNegativeFloat = 2e-4
    batch_norm: Literal["update", "frozen"] = "update"

    # A validator, unlike a constrained type, survives a subclass's new default.
    @field_validator("epochs", "rate")
    @classmethod
    def _check_sign(cls, value: float) -> float:
        if value < 0:
            raise ValueError("it cannot be negative")
        return value

    def rate_at(self, epoch: int) -> float:
        if self.schedule == "cosine":
            return self.rate * (1 + math.cos(math.pi * epoch / self.epochs)) / 2
        return self.rate * 0.1 ** sum(epoch >= step for step in self.steps)


class BaseRecipe(Recipe):
    epochs: int = 200
    steps: Steps = (40, 70)
    weight_decay: NonNegativeFloat = 5e-4


class Plan(Config):
    """How families are dealt into sessions. A build sets the default; a run may change it."""

    plan: str | None = None
    increment: PositiveInt = 1
    order: Literal["shuffled", "name", "date"] = "shuffled"

    @field_validator("plan", mode="before")
    @classmethod
    def _check_plan(cls, plan: Any) -> str | None:
        if plan is None:
            return None
        base, _, added = (part.strip() for part in str(plan).partition("+"))
        if not (base.isdecimal() and added.isdecimal() and int(base) >= 1 and int(added) >= 1):
            raise ValueError("a plan is BASE+ADDED families, each at least 1, such as 30+5")
        return f"{int(base)}+{int(added)}"

    def family_counts(self, available: int) -> tuple[int, int]:
        """How many families are base and added. With no plan, a fifth (1 to 10) is added."""
        if self.plan is None:
            added = min(10, max(1, available // 5))
            return max(1, available - added), added
        base, added = map(int, self.plan.split("+"))
        return base, added


class ReadSettings(Config):
    """What it may take to read a user's file."""

    decimal: Literal["point", "comma"] | None = None
    password: Annotated[str, BeforeValidator(str)] = Field(default="infected", exclude=True)


class TableSettings(ReadSettings):
    label_column: str | None = None
    ignore_columns: Annotated[tuple[str, ...], CommaSeparated] = ()
    date_order: Literal["day-first", "month-first"] | None = None


class BuildSettings(Plan, TableSettings):
    reader: str | None = None
    image_size: ImageSize = 256
    split: Literal["grouped", "newest", "hash"] | None = None
    duplicates: Literal["drop", "keep"] | None = None
    families_from: Literal["labels", "source"] = "labels"


class Settings(Plan):
    """What all the methods of one comparison share."""

    seed: Seed = 0
    evaluate: Literal["test", "validation"] = "test"
    backbone: str | None = None
    image_size: ImageSize | None = None
    scaling: Literal["log-zscore", "zscore"] = "log-zscore"
    batch_size: Annotated[int, Field(ge=2)] = 128
    memory: NonNegativeInt = 2000
    gpu_precision: Literal["bf16", "fp32"] = "bf16"
    label_noise: Annotated[float, Field(ge=0, lt=1)] = 0
    period: Literal["year", "quarter", "month"] | None = None
    base_periods: PositiveInt = 1
    base: BaseRecipe = BaseRecipe()


class Slurm(Config):
    """What each task asks of Slurm: `--set slurm.partition=gpu`."""

    partition: str | None = None
    account: str | None = None
    gpus: NonNegativeInt = 1
    cpus: PositiveInt = 4
    mem: str | None = None
    minutes: PositiveInt = 24 * 60
    requeues: NonNegativeInt = 20
