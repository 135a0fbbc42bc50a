"""The commands that train, and that report on it."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..errors import CilbenchError
from ..running.request import Request
from .options import Assignments, Dataset, Device, Out, Protocol, parse_settings, show

Methods = Annotated[
    list[str] | None,
    Option(
        "--method", metavar="NAME|FILE", help="Repeatable. `paper` is ProtoMal and its baselines."
    ),
]
Datasets = Annotated[
    list[str] | None,
    Option(
        "--dataset", metavar="NAME", help="Repeatable. Default: every built dataset, or else demo."
    ),
]

Against = Annotated[
    str | None,
    Option(metavar="METHOD", help="Measure the others against it. Default: your own method."),
]
Seeds = Annotated[int, Option(min=1, metavar="N", help="How many seeds to run.")]
Every = Annotated[bool, Option("--all", help="Every installed method.")]
Jobs = Annotated[int | None, Option(min=1, metavar="N", help="Run N jobs at once.")]
Executor = Annotated[str, Option(metavar="NAME", help="local or slurm.")]


def _sweep(
    request: Request,
    *,
    protocol: Protocol = None,
    assignments: Assignments = None,
    seeds: Seeds = 1,
    device: Device = None,
    out: Out = None,
    jobs: Jobs = None,
    executor: Executor = "local",
    against: Against = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the jobs and what is cached.")] = False,
    tensorboard: Annotated[bool, Option("--tensorboard", help="Write training curves.")] = False,
) -> None:
    request = replace(
        request,
        protocol=protocol,
        settings=parse_settings(assignments),
        seeds=seeds,
        device=device,
        out=out,
        jobs=jobs,
        executor=executor.lower(),
        against=against,
        dry_run=dry_run,
        tensorboard=tensorboard,
    )
    from .. import api
    from ..running.progress import log

    try:
        table = api.fulfil(request, show)
    except KeyboardInterrupt:
        log.info("Stopped. Repeat the command to continue it.")
        raise
    if dry_run:
        print(table.to_string(index=False))


def _sweeping(choose: Callable[..., Request]) -> Callable[..., None]:
    """A command with the options of `choose`, which says what to run, and those of `_sweep`."""
    own = inspect.signature(choose).parameters
    _, *shared = inspect.signature(_sweep).parameters.values()

    def command(**options: Any) -> None:
        _sweep(choose(**{name: options.pop(name) for name in own}), **options)

    signature = inspect.Signature([*own.values(), *shared])
    command.__name__, command.__doc__ = choose.__name__, choose.__doc__
    command.__signature__ = signature  # type: ignore[attr-defined]
    return command


@_sweeping
def run(
    method: Annotated[str, Option(metavar="NAME|FILE", help="See `cilbench list methods`.")],
    dataset: Dataset,
) -> Request:
    """Run one method on one dataset."""
    return Request([method], [dataset])


@_sweeping
def compare(
    every: Every = False,
    methods: Methods = None,
    datasets: Datasets = None,
) -> Request:
    """Compare methods that start from the same base model."""
    return Request(_chosen(every, methods), datasets or [])


def _chosen(every: bool, methods: list[str] | None) -> list[str]:
    if not (every or methods):
        raise CilbenchError("Give --all, or one or more --method NAME.")
    return ["all", *(methods or [])] if every else methods or []


@_sweeping
def ablate(
    study: Annotated[str, Argument(help="A name from `cilbench list studies`, or a YAML file.")],
    methods: Methods = None,
    datasets: Datasets = None,
) -> Request:
    """Run a study: a grid of settings."""
    return Request(methods or [], datasets or [], study)


def tune(
    dataset: Dataset,
    every: Every = False,
    methods: Methods = None,
    trials: Annotated[int, Option(metavar="N", help="For each method.")] = 12,
    metric: Annotated[
        str, Option(metavar="NAME", help="The column of summary.csv to raise.")
    ] = "average_top1",
    protocol: Protocol = None,
    assignments: Assignments = None,
    seeds: Seeds = 1,
    device: Device = None,
    out: Out = None,
    jobs: Jobs = None,
    executor: Executor = "local",
) -> None:
    """Search each method's settings on validation rows."""
    from .. import api

    table = api.tune(
        _chosen(every, methods),
        dataset,
        trials=trials,
        metric=metric,
        protocol=protocol,
        settings=parse_settings(assignments),
        seeds=seeds,
        device=device,
        out=out,
        jobs=jobs,
        executor=executor.lower(),
    )
    print(table[table["best"]].drop(columns="best").round(2).to_string(index=False))


def detect(
    table: Annotated[Path, Argument(help="A feature table of malware and benign apps.")],
    models: Annotated[
        list[str] | None,
        Option("--model", metavar="NAME", help="A detector, all, or ablation. Default: imdp-hdl."),
    ] = None,
    assignments: Assignments = None,
    device: Device = None,
    out: Out = None,
    jobs: Jobs = None,
    executor: Executor = "local",
) -> None:
    """Cross-validate malware detectors."""
    from .. import api

    api.detect(
        table,
        models or "imdp-hdl",
        settings=parse_settings(assignments),
        device=device,
        out=out,
        jobs=jobs,
        executor=executor.lower(),
        show=show,
    )


def report(
    folders: Annotated[list[Path], Argument(metavar="DIR", help="Folders of saved runs.")],
    format_: Annotated[
        str, Option("--format", metavar="NAME", help="text, latex, markdown, html or csv.")
    ] = "text",
    methods: Annotated[
        list[str] | None,
        Option(
            "--method",
            metavar="NAME[=TITLE]",
            help='Show these methods, in this order. Repeatable. mine="My Method" renames one, '
            "and `all` stands for the rest.",
        ),
    ] = None,
    against: Against = None,
    columns: Annotated[
        int, Option(min=1, max=2, metavar="1|2", help="The number of columns of your paper.")
    ] = 2,
    earlier: Annotated[
        bool, Option("--earlier", help="Include the runs that are no longer current.")
    ] = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Default: report/ in the first DIR.")
    ] = None,
) -> None:
    """Write tables and figures from saved runs, with no training."""
    from ..results.publishing import Choices, publish
    from ..results.selection import parse_methods
    from ..running.progress import log

    choices = Choices(
        methods=parse_methods(methods or ()), against=against, columns=columns, earlier=earlier
    )
    path = publish(format_, folders, out or folders[0] / "report", choices)
    if path.suffix in (".txt", ".tex", ".md", ".csv"):
        print(path.read_text(encoding="utf-8"))
    log.info(f"Wrote {path}")
