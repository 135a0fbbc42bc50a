"""The commands that train."""

from collections.abc import Callable
from dataclasses import replace
from typing import Unpack

import pandas as pd

from .. import registry
from ..config import merging
from ..data import catalogue
from ..data.building import open_dataset
from ..results.detections import detection_table
from ..results.folder import check_against, check_out, conclude
from ..results.publishing import check_free, publish_files
from ..results.report import Report
from ..results.runs import results_table
from ..running.progress import log
from ..running.request import Options, Request, RunOptions
from ..running.storage import csv_text
from .arguments import AnyPath, Names, Overrides, as_names, as_path, optional_path


def run(method: AnyPath, dataset: str, **options: Unpack[Options]) -> pd.DataFrame:
    """Run one method, given by its name or its Python file, on one built dataset.

    It takes the options of `compare`, and returns a row per seed and session.
    """
    return compare(method, dataset, **options)


def compare(methods: Names = (), datasets: Names = (), **options: Unpack[Options]) -> pd.DataFrame:
    """Run methods (default: all) on datasets (default: those built) from shared base models.

    `protocol` is the recipe's name or file, and `settings` changes it, as in `{"memory": 500}`.
    `seeds` is how many seeds to run. `device`, `jobs` and `executor` say where the runs train and
    how many at once. `tensorboard` writes training curves. The results, a table and a plot go
    into the folder `out`, which is under results/ by default. They measure the other methods
    against the method `against`, which by default is your own.

    Returns a row per method, seed and session. With `dry_run` it trains nothing, and returns a
    row per job.
    """
    return fulfil(Request(as_names(methods), as_names(datasets), **options))


def ablate(
    study: AnyPath, datasets: Names = (), methods: Names = (), **options: Unpack[Options]
) -> pd.DataFrame:
    """Run a study, given by its name or its YAML file: a grid of settings.

    `methods` replaces the study's own. It takes the options of `compare`, and returns a row per
    method, point of the grid, seed and session.
    """
    return fulfil(Request(as_names(methods), as_names(datasets), study, **options))


def fulfil(request: Request, show: Callable[[Report], None] | None = None) -> pd.DataFrame:
    """The results or, in a dry run, the plan. Failures are raised once the rest is saved."""
    request = _checked(request)

    from ..running.sweep import Sweep

    sweep = Sweep(request)
    if request.against:
        check_against(request.against, {job.identity.method for job in sweep.jobs}, sweep.out)
    if request.dry_run:
        return sweep.plan()
    check_out(sweep.out)
    runs = sweep.execute()
    if runs:
        conclude(Report.of_runs(runs), sweep.out, show, request.against)
    sweep.execution.failures.raise_any()
    return results_table(runs)


def _checked(request: Request) -> Request:
    """This comes before the slow imports, so that a mistake is told at once."""
    for method in request.named_methods:
        registry.check("method", method)
    if request.protocol and str(request.protocol).lower() != "default":
        registry.definition("protocol", request.protocol)
    if request.study:
        registry.definition("study", request.study)
    wanted = request.datasets or catalogue.built() or ["demo"]
    return replace(request, datasets=as_names([open_dataset(name).card.name for name in wanted]))


def tune(
    methods: Names,
    dataset: str,
    *,
    trials: int = 12,
    metric: str = "average_top1",
    **options: Unpack[RunOptions],
) -> pd.DataFrame:
    """Search each method's settings on validation rows, and write the protocol tuned.yaml.

    Each method gets `trials` trials. The best has the highest `metric`, which is a column of
    summary.csv. It takes the options of `compare` that say how and where to train. Returns a row
    per trial, with its settings and its score.
    """
    request = _checked(Request(as_names(methods), [dataset], **options))

    from ..running.tuned_protocol import FILE, check_nothing_is_lost, tuned_protocol
    from ..running.tuning import Tuning

    tuning = Tuning(request, trials, metric.lower())
    check_free(tuning.out, [FILE, "trials.csv"], [])
    check_nothing_is_lost(tuning)
    tuning.execute()
    table = tuning.table()
    texts = {FILE: tuned_protocol(tuning), "trials.csv": csv_text(table)}
    publish_files("tune", {name: text.encode() for name, text in texts.items()}, tuning.out)
    log.info(f"To use these settings, add --protocol {tuning.out / FILE}")
    tuning.sweep.execution.failures.raise_any()
    return table


def detect(
    table: AnyPath,
    models: Names = "imdp-hdl",
    *,
    settings: Overrides = None,
    device: str | None = None,
    out: AnyPath | None = None,
    jobs: int | None = None,
    executor: str = "local",
    show: Callable[[Report], None] | None = None,
) -> pd.DataFrame:
    """Cross-validate detectors on `table`, a file of the features of malware and benign apps.

    `models` are detectors' names, or "all" or "ablation". `settings`, `device`, `out`, `jobs` and
    `executor` are as in `compare`. `show` is called with the report of these folds before the
    files are written. Returns a row per detector and fold.
    """
    from ..detection.cross_validation import CrossValidation
    from ..running.execution import Execution

    given = merging.flatten(settings)
    execution = Execution(device, jobs, executor, given)
    validation = CrossValidation(
        as_path(table), as_names(models), given, execution, optional_path(out)
    )
    check_out(validation.out)
    folds = validation.execute()
    if folds:
        conclude(Report(folds=folds), validation.out, show)
    execution.failures.raise_any()
    return detection_table(folds)
