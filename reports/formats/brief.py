"""What a command leaves in its folder and shows in the terminal: results, a table and a plot."""

from pathlib import Path

from cilbench import Report

from ..tables import comparison_tables, detection_tables, study_tables
from . import latex, spreadsheet, terminal


def write(report: Report, folder: Path) -> Path:
    latex.write_essentials(report, folder)
    return spreadsheet.write_results(report, folder)


def text(report: Report) -> str:
    if report.unfit and not report.runs:
        needs = (f"{run.identity} needs {run.record.needed_bytes:,} bytes" for run in report.unfit)
        return "\n".join(["No method fits in the memory.", *needs])
    comparisons = map(comparison_tables.at_a_glance, report.comparisons)
    return terminal.render(
        [
            *comparisons,
            *(table for study in report.studies for table in study_tables.tables(study)),
            *map(detection_tables.comparison, report.detections),
        ]
    )
