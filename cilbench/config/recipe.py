"""The settings of one stage of training."""

import math
from typing import Literal, Self

from pydantic import (
    NonNegativeFloat,
    PositiveFloat,
    field_validator,
    model_validator,
)

from .types import Config, Fraction, Steps


class Recipe(Config):
    """How one `Stage` is trained. A method that trains extends it, to give its own defaults.

    The rate falls to a tenth at each of `steps`, or else along a cosine. For Adam and AdamW,
    `momentum` is the first of their betas.
    """

    epochs: int = 70
    rate: float = 0.1
    schedule: Literal["steps", "cosine"] = "steps"
    steps: Steps = (30, 50)
    optimizer: Literal["sgd", "adam", "adamw"] = "sgd"
    momentum: Fraction = 0.9
    weight_decay: NonNegativeFloat = 2e-4
    clip_norm: PositiveFloat | None = None
    batch_norm: Literal["update", "frozen"] = "update"

    # A validator, unlike a constrained type, survives a subclass's new default.
    @field_validator("epochs", "rate")
    @classmethod
    def _check_sign(cls, value: float) -> float:
        if value < 0:
            raise ValueError("it cannot be negative")
        return value

    @model_validator(mode="after")
    def _check_momentum(self) -> Self:
        if self.optimizer != "sgd" and self.momentum == 1:
            raise ValueError(f"{self.optimizer} needs a momentum below 1")
        return self

    def rate_at(self, epoch: int) -> float:
        """The learning rate of an epoch, counted from 0."""
        if self.schedule == "cosine":
            return self.rate * (1 + math.cos(math.pi * epoch / self.epochs)) / 2
        return self.rate * 0.1 ** sum(epoch >= step for step in self.steps)


class BaseRecipe(Recipe):
    epochs: int = 200
    steps: Steps = (40, 70)
    weight_decay: NonNegativeFloat = 5e-4
