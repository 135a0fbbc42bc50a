"""The command for methods that run outside cilbench."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .options import Assignments, Dataset, Out, Protocol, parse_settings, show


def score(
    file: Annotated[
        Path, Argument(help="A table of session, id and family, and maybe confidence and seed.")
    ],
    dataset: Dataset,
    name: Annotated[str, Option("--name", metavar="NAME", help="What tables call the method.")],
    protocol: Protocol = None,
    assignments: Assignments = None,
    out: Out = None,
) -> None:
    """Turn an outside method's predictions into a run.

    Give the --protocol and --set that `export` got for the sessions.
    """
    from .. import api

    settings = parse_settings(assignments)
    api.score(file, dataset, name, protocol=protocol, settings=settings, out=out, show=show)
