"""The base of every group of settings, and the types of their values."""

from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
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
"""The type of a setting that lists epochs. A user may type them as `30,50`."""
# The factor of a ridge head takes two bytes times its width squared.
RidgeWidth = Annotated[int, Field(ge=1, le=20_000)]
"""The type of a setting that gives a ridge head's number of random features."""
Fraction = Annotated[float, Field(ge=0, le=1)]
"""The type of a setting that lies between 0 and 1, both included."""


class Config(BaseModel):
    """The base of every group of settings, such as a method's own.

    It is a pydantic model: give each setting a type and a default. It cannot be changed once it is
    made, and an unknown key is an error.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
