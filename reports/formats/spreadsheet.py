"""CSV files: the results, a summary per run, scores per family, and each table in full."""

from pathlib import Path
from typing import Any

import pandas as pd

from cilbench import Report, csv_text, detection_table, results_table, summary_table, write_text

from .. import contents
from ..tables import families, ranking
from ..tables.table import Table, are_words


def write(report: Report, folder: Path) -> Path:
    for table in contents.tables(report):
        save(_frame(table), folder / "tables" / f"{table.name}.csv")
    for comparison in report.comparisons:
        if comparison.differences:
            path = folder / "tables" / f"{comparison.name}-differences.csv"
            save(ranking.differences(comparison), path)
    if report.runs:
        scores, mistakes = families.spreadsheets(report.runs)
        save(scores, folder / "families.csv")
        save(mistakes, folder / "confusions.csv")
    return write_results(report, folder)


def write_results(report: Report, folder: Path) -> Path:
    if not (report.runs or report.unfit):
        return save(detection_table(report.folds), folder / "results.csv")
    if report.folds:
        save(detection_table(report.folds), folder / "detection.csv")
    save(summary_table([*report.runs, *report.unfit]), folder / "summary.csv")
    return save(results_table(report.runs), folder / "results.csv")


def save(frame: pd.DataFrame, path: Path) -> Path:
    return write_text(path, csv_text(frame))


def _frame(table: Table) -> pd.DataFrame:
    columns: dict[str, list[Any]] = {}
    for place, (name, *cells) in enumerate(zip(table.header, *table.rows, strict=True)):
        is_text = place < table.labels or are_words(cells)
        columns[name] = [cell.text if is_text else cell.value for cell in cells]
        if any(cell.margin is not None for cell in cells):
            columns[f"{name} margin"] = [cell.margin for cell in cells]
    return pd.DataFrame(columns)
