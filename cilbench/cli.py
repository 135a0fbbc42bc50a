"""The command line. Commands import what they need themselves, so that `--help` is instant."""

import atexit
import gc
import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from .errors import CilbenchError

app = typer.Typer(
    help="Benchmarks of class-incremental learning on Android malware.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Name = Annotated[str, Argument(help="A named dataset, or your own name for a corpus.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable.")
]
Methods = Annotated[list[str] | None, Option("--method", metavar="NAME|FILE", help="Repeatable.")]
Datasets = Annotated[
    list[str] | None,
    Option("--dataset", help="Repeatable. Default: every built dataset, or else demo."),
]
Protocol = Annotated[
    str | None, Option(metavar="NAME|FILE", help="The recipe. Default: the dataset's own.")
]
Seeds = Annotated[int, Option(min=1, help="How many seeds to run.")]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N. Default: cuda if there is one.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="Default: a folder under results/.")]
Jobs = Annotated[int | None, Option(min=1, help="How many jobs to run at once.")]
Executor = Annotated[str, Option(help="local or slurm.")]
DryRun = Annotated[bool, Option("--dry-run", help="List the jobs, and what is cached.")]
TensorBoard = Annotated[bool, Option("--tensorboard", help="Write training curves.")]
AsJson = Annotated[bool, Option("--json")]
Model = Annotated[Path, Argument(help="A model.safetensors file, or a folder with one.")]
Files = Annotated[list[Path], Argument(metavar="FILE...", help="APKs, images, folders or tables.")]
MethodFile = Annotated[
    str | None, Option("--method", metavar="FILE", help="If it is not installed.")
]


@app.command("list")
def list_(
    kind: Annotated[
        str | None, Argument(metavar="[methods|datasets|protocols|studies|detectors]")
    ] = None,
) -> None:
    """Show the methods, datasets, protocols, studies and detectors."""
    from . import listing

    for each in [kind] if kind else listing.KINDS:
        entries = listing.entries(each)
        print(f"{each.capitalize()}:")
        for name, description in entries.items():
            print(f"  {name:<{max(map(len, entries))}}  {description}")


@app.command()
def build(
    name: Name,
    source: Annotated[
        Path | None, Argument(help="A folder or zip of APKs or images, an .npz file, or a table.")
    ] = None,
    labels: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Families or dates, by hash. Repeatable.")
    ] = None,
    assignments: Assignments = None,
) -> None:
    """Build a dataset from a corpus."""
    from . import api

    api.build(name, source, labels=labels or (), settings=_settings(assignments))
    inspect(name)


@app.command()
def inspect(name: Name, as_json: AsJson = False) -> None:
    """Show a built dataset's card."""
    from .data.building import open_dataset
    from .data.overview import Overview

    overview = Overview(open_dataset(name))
    print(json.dumps(overview.facts, indent=2) if as_json else overview)


@app.command()
def image(
    file: Annotated[Path, Argument(help="An APK.")],
    out: Annotated[Path, Option(metavar="X.png")],
    full: Annotated[bool, Option("--full", help="256 wide, and not resized.")] = False,
) -> None:
    """Write the byte image of one APK."""
    from . import api

    picture = api.image(file, out, full=full)
    print(f"{out}: {picture.width}x{picture.height}")


@app.command()
def run(
    method: Annotated[str, Option(metavar="NAME|FILE")],
    dataset: Annotated[str, Option()],
    protocol: Protocol = None,
    assignments: Assignments = None,
    seeds: Seeds = 1,
    device: Device = None,
    out: Out = None,
    jobs: Jobs = None,
    executor: Executor = "local",
    dry_run: DryRun = False,
    tensorboard: TensorBoard = False,
) -> None:
    """Run one method on one dataset."""
    _sweep(locals(), methods=[method], datasets=[dataset])


@app.command()
def compare(
    every: Annotated[
        bool, Option("--all", help="Every installed method, beside any --method.")
    ] = False,
    methods: Methods = None,
    datasets: Datasets = None,
    protocol: Protocol = None,
    assignments: Assignments = None,
    seeds: Seeds = 1,
    device: Device = None,
    out: Out = None,
    jobs: Jobs = None,
    executor: Executor = "local",
    dry_run: DryRun = False,
    tensorboard: TensorBoard = False,
) -> None:
    """Run several methods from the same base model, and compare them."""
    if not (every or methods):
        raise CilbenchError("Give --all, or one or more --method NAME.")
    _sweep(locals(), methods=["all"] * every + (methods or []))


@app.command()
def ablate(
    study: Annotated[str, Argument(help="A name from `cilbench list studies`, or a YAML file.")],
    methods: Methods = None,
    datasets: Datasets = None,
    protocol: Protocol = None,
    assignments: Assignments = None,
    seeds: Seeds = 1,
    device: Device = None,
    out: Out = None,
    jobs: Jobs = None,
    executor: Executor = "local",
    dry_run: DryRun = False,
    tensorboard: TensorBoard = False,
) -> None:
    """Run a study: a grid of settings."""
    _sweep(locals())


def _sweep(arguments: dict[str, Any], **more: Any) -> None:
    from . import api
    from .sweep.request import Request

    given = {key: value for key, value in (arguments | more).items() if value is not None}
    fields = {key: given[key] for key in Request.__annotations__ if key in given}
    request = Request(**fields, settings=_settings(arguments["assignments"]))
    table = api.fulfil(request, _show)
    if request.dry_run:
        print(table.to_string(index=False))


@app.command()
def detect(
    table: Annotated[Path, Argument(help="A feature table of malware and benign apps.")],
    models: Annotated[
        list[str] | None, Option("--model", help="A detector, all, or ablation. Default: imdp-hdl.")
    ] = None,
    assignments: Assignments = None,
    device: Device = None,
    out: Out = None,
) -> None:
    """Cross-validate malware detectors."""
    from . import api

    api.detect(
        table,
        models or "imdp-hdl",
        settings=_settings(assignments),
        device=device,
        out=out,
        show=_show,
    )


def _show(report: Any) -> None:
    from . import registry

    print(registry.load("report", "brief").text(report))


@app.command()
def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Folders of saved runs.")],
    format_: Annotated[
        str, Option("--format", help="text, latex, markdown, html or csv.")
    ] = "text",
    against: Annotated[
        str | None, Option(metavar="METHOD", help="Test the others against it.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Default: report/ in the first DIR.")
    ] = None,
) -> None:
    """Write tables and figures from saved runs, with no training."""
    from . import registry
    from .progress import log
    from .results.report import Report

    writer = registry.load("report", format_)
    path = writer.write(Report.of(folders, against), out or folders[0] / "report")
    log.info(f"Wrote {path}")
    print(
        path.read_text(encoding="utf-8") if path.suffix in (".txt", ".tex", ".md", ".csv") else path
    )


@app.command()
def predict(
    model: Model,
    files: Files,
    top: Annotated[int, Option(min=1, help="How many families to give.")] = 5,
    as_json: AsJson = False,
    method: MethodFile = None,
    assignments: Assignments = None,
) -> None:
    """Score APKs, images or table rows with a saved model."""
    from . import api
    from .inference import by_sample

    answers = by_sample(
        api.predict(model, files, top=top, method=method, settings=_settings(assignments))
    )
    if as_json:
        print(json.dumps(answers, indent=2))
        return
    for answer in answers:
        families = ", ".join(f"{each['family']} {each['score']:.3f}" for each in answer["families"])
        print(f"{answer['sample']}: {families}" + " (synthetic model)" * answer["synthetic"])


@app.command()
def learn(
    model: Model,
    files: Files,
    family: Annotated[str, Option(help="The name of the family that the files belong to.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Default: METHOD+FAMILY.model.safetensors")
    ] = None,
    method: MethodFile = None,
    assignments: Assignments = None,
    device: Device = None,
) -> None:
    """Add a family to a saved model, and write a new model."""
    from . import api

    print(
        api.learn(
            model,
            family,
            files,
            out=out,
            method=method,
            settings=_settings(assignments),
            device=device,
        )
    )


@app.command("new-method")
def new_method(name: str) -> None:
    """Write NAME.py here: a working method to start from."""
    from . import scaffold

    path = scaffold.new_method(name)
    print(f"Wrote {path}. Try it:\n  cilbench run --method {path} --dataset demo")


@app.command()
def cache(
    action: Annotated[str, Argument(metavar="[list|prune]")] = "list",
    days: Annotated[float, Option("--older-than", metavar="DAYS", help="Prune only these.")] = 0,
) -> None:
    """List or prune the cached base models and converted files."""
    from .cache import items, prune
    from .errors import unknown

    if action not in ("list", "prune"):
        raise unknown("action", action, ("list", "prune"))
    found = prune(days) if action == "prune" else items()
    for item in found:
        print(f"{item.megabytes:9.1f} MB  {item.days_old:4.0f} days old  {item.about}")
    total = sum(item.megabytes for item in found)
    print(f"{total:9.1f} MB  {'removed' if action == 'prune' else 'in all'}")


def _settings(assignments: list[str] | None) -> dict[str, Any]:
    from .layers import parse_assignments

    return parse_assignments(assignments or [])


def main() -> None:
    from .progress import show_notices

    # Importing torch and Avalanche makes very many objects. Scanning them for garbage, as they
    # come and again at exit, would add two seconds to a command.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    show_notices()
    try:
        app()
    except (CilbenchError, OSError) as error:
        sys.exit(f"Error: {error}")
