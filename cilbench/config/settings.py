"""The settings of a run."""

from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from ..registry import is_file, is_weight_file, name_of
from .memory import MemoryLimit
from .plan import Plan
from .recipe import BaseRecipe
from .types import Config, ImageSize, Seed

ScalingRule = Literal["auto", "log-zscore", "zscore"]
Pooling = Literal["bands", "squares"]


class Settings(Plan, MemoryLimit):
    """What all the methods of one comparison share. A method reads them as `self.settings`.

    A protocol or `--set` changes them. [Protocols](protocols.md) explains each one.
    """

    seed: Seed = 0
    evaluate: Literal["test", "validation"] = "test"
    view: str | None = None
    backbone: str | None = None
    frozen: bool = False
    frozen_pooling: Pooling = "bands"
    image_size: ImageSize | None = None
    scaling: ScalingRule = "auto"
    batch_size: Annotated[int, Field(ge=2)] = 128
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    compile: Literal["auto"] | bool = "auto"
    autotune: bool = False
    label_noise: Annotated[float, Field(ge=0, lt=1)] = 0
    period: Literal["year", "quarter", "month"] | None = None
    base_periods: PositiveInt = 1
    drift: bool = False
    labels_per_period: PositiveInt | None = None
    labelling: Literal["random", "least-confident"] = "random"
    shots: PositiveInt | None = None
    calibration: NonNegativeInt = 200
    base: BaseRecipe = BaseRecipe()

    @field_validator("view")
    @classmethod
    def _name_the_view(cls, view: str | None) -> str | None:
        """A run takes a view that is stored, so a view's file stands for its name alone."""
        return view and name_of(view)

    @field_validator("backbone")
    @classmethod
    def _lower_a_name(cls, backbone: str | None) -> str | None:
        if backbone is None or is_file(backbone) or is_weight_file(backbone):
            return backbone
        return backbone.lower()

    @model_validator(mode="after")
    def _check_periods(self) -> Self:
        if self.drift and not self.period:
            raise ValueError("drift needs periods: use --protocol drift")
        # A timeline, or a limit on shots, would choose among the samples by their labels first.
        if self.labels_per_period and (self.shots or not self.drift):
            raise ValueError("labels_per_period needs --protocol drift, and no shots")
        return self


class Slurm(Config):
    """What each task asks of Slurm: `--set slurm.partition=gpu`."""

    partition: str | None = None
    account: str | None = None
    gpus: NonNegativeInt = 1
    cpus: PositiveInt = 4
    mem: str | None = None
    minutes: PositiveInt = 24 * 60
    requeues: NonNegativeInt = 20
