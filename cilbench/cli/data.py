"""The commands that build datasets and show them."""

import json
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .options import AsJson, Assignments, Protocol, parse_settings

Name = Annotated[str, Argument(help="A named dataset, or your own name for a corpus.")]


def build(
    name: Name,
    source: Annotated[
        Path | None, Argument(help="A folder or zip of APKs or images, an .npz file, or a table.")
    ] = None,
    labels: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Families, dates or sides. Repeatable.")
    ] = None,
    assignments: Assignments = None,
) -> None:
    """Build a dataset from a corpus."""
    from .. import api

    api.build(name, source, labels=labels or (), settings=parse_settings(assignments))
    inspect(name)


def inspect(name: Name, as_json: AsJson = False) -> None:
    """Show a built dataset's card."""
    from ..data.building import open_dataset
    from ..data.overview import Overview

    overview = Overview(open_dataset(name))
    print(json.dumps(overview.facts, indent=2) if as_json else overview)


def export(
    name: Name,
    out: Annotated[Path, Option(metavar="FILE", help="A .csv or an .npz file.")],
    protocol: Protocol = None,
    assignments: Assignments = None,
) -> None:
    """Write a dataset's manifest (.csv), or its sessions as arrays (.npz).

    The manifest has every sample's id, family, date and split, which `build --labels` restores.
    The arrays are for a method outside cilbench, whose predictions `score` takes.
    """
    from .. import api
    from ..running.progress import log

    table = api.export(name, out, protocol=protocol, settings=parse_settings(assignments))
    if out.suffix.lower() == ".csv":
        print(f"{out}: {len(table)} samples")
        return
    print(table.to_string(index=False))
    words = ["--dataset", name, *(["--protocol", protocol] if protocol else [])]
    words += [word for assignment in assignments or () for word in ("--set", assignment)]
    log.info(
        f"Wrote {out}. To score predictions for these sessions, type:\n"
        f"  cilbench score FILE --name NAME {shlex.join(words)}"
    )


def image(
    file: Annotated[Path, Argument(help="An APK.")],
    out: Annotated[Path, Option(metavar="X.png")],
    full: Annotated[bool, Option("--full", help="256 wide, and not resized.")] = False,
) -> None:
    """Write the byte image of one APK."""
    from .. import api

    picture = api.image(file, out, full=full)
    print(f"{out}: {picture.width}x{picture.height}")
