"""The command for methods that run outside cilbench."""

from collections.abc import Callable

import pandas as pd

from ..results.folder import check_out, conclude
from ..results.report import Report
from ..results.runs import results_table
from .arguments import AnyPath, Overrides, as_path


def score(
    file: AnyPath,
    dataset: str,
    name: str,
    *,
    protocol: AnyPath | None = None,
    settings: Overrides = None,
    out: AnyPath | None = None,
    show: Callable[[Report], None] | None = None,
) -> pd.DataFrame:
    """Turn an outside method's predictions into a run called `name`, in the results folder `out`.

    `file` is a table with the columns `session`, `id` and `family`, and optionally `confidence` and
    `seed`. It has a row for each test sample of each session that `export` wrote, and `protocol`
    and `settings` must be those that `export` got. Returns a row per seed and session.
    """
    from ..running.scoring import Scoring

    scoring = Scoring(as_path(file), dataset, name, protocol, settings or {})
    folder = as_path(out or f"results/{scoring.setup.name}").absolute()
    check_out(folder)
    runs = scoring.save(folder)
    stream = runs[0].identity.dataset, runs[0].record.stream
    beside = [
        run
        for run in Report.of([folder], nested=False).runs
        if (run.identity.dataset, run.record.stream) == stream and not run.identity.study
    ]
    conclude(Report.of_runs(beside), folder, show)
    return results_table(runs)
