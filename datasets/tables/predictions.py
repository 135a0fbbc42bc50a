"""Reads the table of an outside method's predictions, for `cilbench score`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from cilbench import CilbenchError, ReadSettings, log

from .files import TABLES, unpacked
from .headings import column_key, is_unnamed, words
from .numerals import infer_decimal, parse_numbers
from .sheets import Sheet, as_text, open_sheets

REQUIRED = ("session", "id", "family")
COLUMNS = (*REQUIRED, "confidence", "seed")
NUMERIC = ("session", "confidence", "seed")
_PREDICTED = {"pred", "preds", "predicted", "prediction", "predictions", "rank1"}


def read_predictions(path: Path, settings: ReadSettings) -> pd.DataFrame:
    """Those of `COLUMNS` that the file has, and each row's `sheet` and `row` for messages.

    A folder or a zip of tables is read as one. A number that is missing is NaN.
    """
    with unpacked(path, TABLES, settings.password) as names:
        sheets = [
            sheet if file == path else sheet._replace(path=path / name)
            for file, name in names.items()
            for sheet in _with_predictions(open_sheets(file, COLUMNS))
        ]
        tables = [_read(sheet, settings) for sheet in sheets]
    return pd.concat(tables, ignore_index=True)


def _with_predictions(sheets: list[Sheet]) -> list[Sheet]:
    """A workbook may have other tables too."""
    return [each for each in sheets if {*REQUIRED} <= {*map(column_key, each.headings)}] or sheets


def _read(sheet: Sheet, settings: ReadSettings) -> pd.DataFrame:
    places = _places(sheet)
    blocks = [
        pa.table({name: as_text(block[place]) for name, place in places.items()})
        for block in sheet.blocks
    ]
    if not sum(map(len, blocks)):
        raise CilbenchError(f"{sheet} has a header but no rows.")
    cells = pa.concat_tables(blocks)
    table: pd.DataFrame = cells.to_pandas()
    numeric = {name: cells[name].combine_chunks() for name in NUMERIC if name in places}
    texts = [*numeric.values()]
    decimal = settings.decimal or infer_decimal(texts, sheet.commas_likely, str(sheet))
    for name, parsed in zip(numeric, parse_numbers(texts, decimal), strict=True):
        if parsed.first_bad:
            row, problem = parsed.first_bad
            raise CilbenchError(
                f"{sheet}, data row {row + 1}: the {name} '{numeric[name][row]}' {problem}."
            )
        table[name] = parsed.values.astype(np.float64)
    return table.assign(sheet=str(sheet), row=np.arange(1, len(table) + 1))


def _places(sheet: Sheet) -> dict[str, int]:
    keys = [column_key(heading) for heading in sheet.headings]
    for name in COLUMNS:
        if name in REQUIRED and name not in keys:
            raise CilbenchError(
                f"{sheet} has no column '{name}', only: {', '.join(sheet.headings[:20])}. "
                "It needs session, id and family, and may have confidence and seed."
            )
        if keys.count(name) > 1:
            raise CilbenchError(f"{sheet} has several columns called '{name}'. Keep one.")
    others = [
        each for each in sheet.headings if column_key(each) not in COLUMNS and not is_unnamed(each)
    ]
    for heading in others:
        if not _PREDICTED.isdisjoint(words(heading)):
            raise CilbenchError(
                f"{sheet} has the columns 'family' and '{heading}', so 'family' may be the truth. "
                f"Put the predicted family in 'family', and leave '{heading}' out."
            )
    if others:
        log.info(f"Columns of {sheet} that are not used: {', '.join(others[:20])}")
    return {name: keys.index(name) for name in COLUMNS if name in keys}
