"""The options that several groups of commands have, and how they show their results."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from ..results.report import Report

Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable.")
]
Device = Annotated[
    str | None,
    Option(metavar="NAME", help="cpu, cuda, cuda:N or mps. Default: cuda if there is one."),
]
Out = Annotated[Path | None, Option(metavar="DIR", help="Default: a folder under results/.")]
Dataset = Annotated[str, Option(metavar="NAME", help="See `cilbench list datasets`.")]
Protocol = Annotated[
    str | None, Option(metavar="NAME|FILE", help="The recipe. Default: the dataset's own.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def parse_settings(assignments: list[str] | None) -> dict[str, Any]:
    from ..config.merging import parse_assignments

    return parse_assignments(assignments or [])


def show(report: "Report") -> None:
    from .. import registry

    print(registry.load("report", "brief").text(report))
