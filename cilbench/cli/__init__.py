"""The command line. Commands import what they need themselves, so that `--help` is instant."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from ..errors import CilbenchError
from . import data, doctor, experiments, models, outside, tools

app = typer.Typer(
    help="Benchmarks of class-incremental learning on Android malware.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

COMMANDS = (
    tools.list_,
    data.build,
    data.inspect,
    data.export,
    data.image,
    experiments.run,
    experiments.compare,
    experiments.ablate,
    experiments.tune,
    experiments.detect,
    outside.score,
    experiments.report,
    models.predict,
    models.learn,
    models.slim,
    tools.new_method,
    tools.cache,
    doctor.doctor,
)
for command in COMMANDS:
    app.command(command.__name__.strip("_").replace("_", "-"))(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"cilbench {version('cilbench')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def _skip_the_last_collection() -> None:
    """Unless a library made with nanobind is loaded, which would report all of itself as leaked."""
    if all(metaclass.__module__ != "nanobind" for metaclass in type.__subclasses__(type)):
        gc.freeze()


def main() -> None:
    from ..running.progress import show_notices

    # Importing torch and Avalanche makes very many objects. Scanning them for garbage, as they
    # come and again at exit, would add two seconds to a command.
    gc.set_threshold(20_000)
    atexit.register(_skip_the_last_collection)
    show_notices()
    try:
        app()
    except (CilbenchError, OSError) as error:
        sys.exit(f"Error: {error}")
