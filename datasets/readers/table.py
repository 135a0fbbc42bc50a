"""Feature tables, with a row per sample: CSV, TSV, Parquet or Excel; alone, or several."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from cilbench import (
    CilbenchError,
    Corpus,
    NewFiles,
    NewSamples,
    Reader,
    Source,
    TableSettings,
)

from ..tables.corpus import corpus_of, new_samples
from ..tables.files import TABLES, kind_of, unpacked
from ..tables.headings import column_key
from ..tables.parts import check_worksheets, without_side_tables
from ..tables.predictions import read_predictions
from ..tables.sheets import open_sheets
from ..tables.table import Table, chosen_keys


def read(source: Source) -> Corpus:
    table, left_out = _load(source.path, source.settings, source.workspace, source.labels)
    corpus = corpus_of(table, source)
    if len(table.sizes) > 1:
        corpus.notes.append(f"Tables joined: {', '.join(table.sizes)}")
    if left_out:
        corpus.notes.append(f"Tables left out, since they lack the features: {', '.join(left_out)}")
    return corpus


def read_new(new: NewFiles) -> Iterator[NewSamples]:
    if not new.features:
        raise CilbenchError(f"{new.path} is a table, but the model was not trained on one.")
    table, _ = _load(new.path, new.settings, None, features=new.features)
    yield new_samples(table, new)


def _load(
    root: Path,
    settings: TableSettings,
    workspace: Path | None,
    labels: Sequence[Path] = (),
    features: Sequence[str] = (),
) -> tuple[Table, list[str]]:
    landmarks = chosen_keys(settings) | set(map(column_key, features))
    with unpacked(root, TABLES, settings.password, workspace, labels) as names:
        sheets = [
            (name, sheet) for path, name in names.items() for sheet in open_sheets(path, landmarks)
        ]
        sheets, left_out = without_side_tables(sheets)
        check_worksheets([sheet for _, sheet in sheets])
        return Table(root, sheets, settings, workspace), left_out


reader = Reader(
    read,
    lambda path: kind_of(path) == TABLES,
    read_new,
    unused_settings=("image_size", "views", "family_level"),
    read_predictions=read_predictions,
)
