"""The settings of a build."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from .plan import Plan
from .reading import TableSettings
from .types import CommaSeparated, ImageSize, Seed


class BuildSettings(Plan, TableSettings):
    """The settings of `build`, which a reader finds in `source.settings`.

    They are those of `TableSettings`, and those that say how samples are encoded, split and dealt
    into sessions.
    """

    reader: str | None = None
    image_size: ImageSize = 256
    views: Annotated[tuple[str, ...], CommaSeparated] = ()
    family_level: PositiveInt | None = None
    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    split_seed: Seed = 0
    split: Literal["grouped", "newest", "hash"] | None = None
    duplicates: Literal["drop", "keep"] | None = None
    families_from: Literal["labels", "source"] = "labels"
