"""What a command that saves runs leaves in its results folder, and shows at its end."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from .. import registry
from ..errors import unknown
from ..running.progress import log
from .publishing import Choices, check_free, publish, refresh_reports_of
from .report import Report


def check_out(out: Path) -> None:
    """Before the training, and not after it."""
    check_free(out, ["results.csv", "summary.csv"], [out])


def check_against(against: str, requested: Collection[str], out: Path) -> None:
    """The reference is among the methods to run, or was run in this folder before."""
    method = registry.name_of(against)
    if method in requested:
        return
    has_runs = any(out.glob("runs/index/*.json"))
    saved = Report.of([out], nested=False).measured_methods if has_runs else set()
    if method not in saved:
        raise unknown("method for --against", against, {*requested, *saved})


def conclude(
    requested: Report,
    out: Path,
    show: Callable[[Report], None] | None = None,
    against: str | None = None,
) -> None:
    """The files cover all that is current in the folder, and the terminal what was asked for."""
    with FileLock(out / "runs" / ".lock"):
        whole = Report.of([out], nested=False)
        if against and registry.name_of(against) in whole.measured_methods:
            whole = replace(whole, against=against)
            requested = _with_reference(requested, whole)
        elif against:
            log.warning(f"{against} has no current results in {out}, so it is not the reference.")
        if show:
            show(requested)
        publish("brief", [out], out, Choices(against=whole.against), whole)
        refresh_reports_of(out)
    if whole.left_out:
        log.info(
            f"{whole.left_out} earlier runs there are left out, as their data, code or protocol "
            "has changed since. `cilbench report --earlier` includes them."
        )
    log.info(f"Results, tables and plots are in {out}")


def _with_reference(requested: Report, whole: Report) -> Report:
    """Adds the reference's runs that share a table with the requested ones."""
    runs = {run.identity.key: run for run in (*requested.runs, *requested.unfit)}
    for comparison in (*whole.comparisons, *whole.studies):
        members = [run for entry in comparison.entries for run in entry.runs]
        if any(run.identity.key in runs for run in members):
            references = [run for run in members if run.identity.method == whole.reference_method]
            runs = {run.identity.key: run for run in references} | runs
    report = Report.of_runs(runs.values())
    if whole.reference_method not in report.measured_methods:
        log.warning(f"{whole.against} was run under other settings, so it is not the reference.")
        return report
    return replace(report, against=whole.against)
