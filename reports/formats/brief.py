"""What a command leaves in its folder and shows in the terminal: results, a table and a plot."""

import shutil
from pathlib import Path

from cilbench import Comparison, Entry, Report

from ..tables import detection_tables, rows, study_tables
from ..tables.ranking import ranking
from ..tables.table import Row, Table
from . import latex, spreadsheet, terminal


def write(report: Report, folder: Path) -> Path:
    latex.write_essentials(report, folder)
    return spreadsheet.write_results(report, folder)


def text(report: Report) -> str:
    if report.unfit and not report.runs:
        needs = (f"{run.identity} needs {run.record.needed_bytes:,} bytes" for run in report.unfit)
        return "\n".join(["No method fits in the memory.", *needs])
    tables = [
        *map(ranking, report.comparisons),
        *map(_sessions, report.comparisons),
        *(table for study in report.studies for table in study_tables.tables(study)),
        *map(detection_tables.comparison, report.detections),
    ]
    return terminal.render(tables, shutil.get_terminal_size((terminal.WIDTH, 0)).columns)


def _sessions(comparison: Comparison) -> Table:
    """It follows the ranking, whose caveats it does not repeat."""
    columns = comparison.sessions
    figures = rows.averages(comparison) | {
        "PD": "average_pd",
        "Top-5": "average_top5",
        "Added": "last_added_macro_recall",
    }
    if comparison.record.settings.get("shots"):
        figures["Harmonic"] = "last_harmonic"

    def cells(entry: Entry) -> Row:
        return rows.by_session(entry, len(columns), ".1f") + rows.estimates(entry, figures)

    notes = [
        "Avg, PD and Top-5 are means over the sessions. Added is the mean recall of the added "
        "families after the last session.",
        *(note for note in rows.notes(comparison) if note not in rows.caveats(comparison)),
    ]
    return Table(
        comparison.name,
        f"Sessions on {comparison.title}",
        ["Method", *columns, *figures],
        rows.blocks(rows.by_method(comparison, cells)),
        notes,
        span_title="Top-1 by session (%)",
        span=len(columns),
    )
