"""The command that reports on saved runs."""

import pandas as pd

from ..results.detections import detection_table
from ..results.publishing import Choices, publish
from ..results.runs import summary_table
from ..results.selection import Methods, parse_methods
from .arguments import AnyPath, Names, as_names, as_paths, optional_path


def report(
    folders: Names,
    formats: Names = ("latex", "markdown", "csv", "html"),
    *,
    methods: Methods = (),
    against: str | None = None,
    columns: int = 2,
    earlier: bool = False,
    out: AnyPath | None = None,
) -> pd.DataFrame:
    """Write reports from the runs saved in `folders`, into `out` or report/ in the first folder.

    `methods` selects methods, orders them and may rename them: `["icarl", "mine=My Method"]`,
    or `{"icarl": None, "mine": "My Method"}`. The name "all" stands for all the others.
    `against` is the method that the others are measured against, which by default is your own.
    `columns` is 1 or 2: the number of columns of the paper that the tables and figures are for.
    With `earlier`, the reports include the runs that are no longer current.

    Returns a row per run, as in summary.csv, or a row per fold if there are only detectors.
    """
    choices = Choices(
        methods=parse_methods(methods), against=against, columns=columns, earlier=earlier
    )
    sources = as_paths(folders)
    contents = choices.report_of(sources)
    for name in as_names(formats):
        publish(name, sources, optional_path(out) or sources[0] / "report", choices, contents)
    runs = [*contents.runs, *contents.unfit]
    return summary_table(runs) if runs else detection_table(contents.folds)
