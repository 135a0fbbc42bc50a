"""The options that several groups of commands have."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable.")
]
Device = Annotated[
    str | None,
    Option(metavar="NAME", help="cpu, cuda, cuda:N or mps. Default: cuda if there is one."),
]
Out = Annotated[Path | None, Option(metavar="DIR", help="Default: a folder under results/.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def parse_settings(assignments: list[str] | None) -> dict[str, Any]:
    from ..config.merging import parse_assignments

    return parse_assignments(assignments or [])
