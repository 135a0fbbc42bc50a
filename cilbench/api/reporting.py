"""The command that reports on saved runs."""

import pandas as pd

from ..results.detections import detection_table
from ..results.publishing import publish
from ..results.report import Report
from ..results.runs import summary_table
from .arguments import AnyPath, Names, as_names, as_paths, optional_path


def report(
    folders: Names,
    formats: Names = ("latex", "markdown", "csv", "html"),
    *,
    against: str | None = None,
    earlier: bool = False,
    out: AnyPath | None = None,
) -> pd.DataFrame:
    """Write reports from saved runs, into `out` or report/ in the first folder.

    With `earlier`, they include the runs that are no longer current. Returns a row per run.
    """
    sources = as_paths(folders)
    contents = Report.of(sources, against, earlier)
    for name in as_names(formats):
        publish(
            name, sources, optional_path(out) or sources[0] / "report", against, earlier, contents
        )
    runs = [*contents.runs, *contents.unfit]
    return summary_table(runs) if runs else detection_table(contents.folds)
