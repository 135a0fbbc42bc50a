"""What a full report holds, in order, and the part of it that every command writes."""

from collections.abc import Iterator
from typing import NamedTuple

from cilbench import Report

from .figures import detection_plots, plots
from .figures.figure import Figure
from .tables import comparison_tables, detection_tables, families, overview_tables, study_tables
from .tables.ranking import ranking
from .tables.table import Table


class Section(NamedTuple):
    title: str
    tables: list[Table]
    figures: list[Figure]


def sections(report: Report) -> Iterator[Section]:
    if comparisons := report.comparisons:
        yield Section("Ranking", [*map(ranking, comparisons)], [])
        overview = [overview_tables.datasets(comparisons), overview_tables.degradation(report)]
        yield Section("Overview", overview, [])
    for comparison in comparisons:
        yield Section(
            comparison.title,
            comparison_tables.tables(comparison) + families.tables(comparison),
            plots.figures(comparison, report),
        )
    yield from _studies_and_detections(report)


def essentials(report: Report) -> Iterator[Section]:
    """Of a comparison, they are its accuracy alone."""
    for comparison in report.comparisons:
        accuracy = comparison_tables.accuracy(comparison)
        yield Section(comparison.title, [accuracy], plots.curves(comparison, report))
    yield from _studies_and_detections(report)


def _studies_and_detections(report: Report) -> Iterator[Section]:
    for study in report.studies:
        found = study_tables.tables(study)
        yield Section(found[0].caption, found, plots.study(study, report))
    for detection in report.detections:
        yield Section(
            f"Detection on {detection.title}",
            detection_tables.tables(detection),
            detection_plots.figures(detection, report),
        )


def tables(report: Report) -> list[Table]:
    return [table for section in sections(report) for table in section.tables]
