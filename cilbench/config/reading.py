"""The settings that say how to read a user's file."""

from typing import Annotated, Literal

from pydantic import (
    BeforeValidator,
    Field,
)

from .types import CommaSeparated, Config


class ReadSettings(Config):
    """What it may take to read any file of a user's: its decimal mark, and its zip's password."""

    decimal: Literal["point", "comma"] | None = None
    password: Annotated[str, BeforeValidator(str)] = Field(default="infected", exclude=True)


class TableSettings(ReadSettings):
    """The settings of `ReadSettings`, and those that say what a table's columns hold."""

    label_column: str | None = None
    date_column: str | None = None
    id_column: str | None = None
    keep_columns: Annotated[tuple[str, ...], CommaSeparated] = ()
    ignore_columns: Annotated[tuple[str, ...], CommaSeparated] = ()
    date_order: Literal["day-first", "month-first"] | None = None
