"""Streams a label file: a table, AVClass, Euphony, VirusTotal, MalwareBazaar, AndroZoo."""

import gzip
import re
from collections.abc import Container, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import ijson
from avclass.common import AvLabels, SampleInfo

from cilbench import CilbenchError

from . import columns
from .delimited import SEPARATORS, Layout, cells, column_key, find_layout, first_lines, open_text

HASH = re.compile(r"(?<![0-9a-f])(?:[0-9a-f]{64}|[0-9a-f]{40}|[0-9a-f]{32})(?![0-9a-f])", re.I)
_FAMILY_TAG = re.compile(r"(?:^|,)(?:FAM|UNK):([^|,]+)")


class Label(NamedTuple):
    hashes: list[str]
    family: str
    date: str


def read_labels(path: Path, wanted: Container[str], label_column: str | None) -> Iterator[Label]:
    """The labels of the samples whose lower-case hash is `wanted`. No other row is kept."""
    with open_text(path) as file:
        opening = file.read(4096).lstrip()
    if re.match(r'\{\s*"|\[\s*\{', opening):
        return _json_labels(path, opening, wanted)
    return _table_labels(path, wanted, label_column)


def _matching(texts: list[str], wanted: Container[str]) -> list[str]:
    hashes = [
        text.lower() if len(text) in (32, 40, 64) and text.isalnum() else _hash_within(text)
        for text in texts
    ]
    return [digest for digest in hashes if digest in wanted]


def _hash_within(text: str) -> str:
    match = HASH.search(text)
    return match[0].lower() if match else ""


def _table_labels(path: Path, wanted: Container[str], label_column: str | None) -> Iterator[Label]:
    lines = first_lines(path)
    layout = find_layout(lines, lambda keys: columns.find(keys, columns.IDS) is not None)
    if layout is None or HASH.search(lines[layout.lines_before_data - 1]):
        layout = _headerless(lines, path)
    keys = [column_key(name) for name in layout.header]
    ids = [place for place, key in enumerate(keys) if key in columns.IDS]
    names = [column_key(label_column)] if label_column else []
    family = columns.find(keys, [*names, *columns.FAMILIES, *columns.CLASSES, "avclass_tags"])
    date = columns.find(keys, columns.DATES)
    if family is None and date is None:
        raise CilbenchError(
            f"{path} has no column of families or of first-seen dates, only: {', '.join(keys)}. "
            "Call one 'family' or 'date'. Scan dates and dex_date are not to be trusted."
        )
    return _rows(path, layout, keys, ids, family, date, wanted)


def _rows(
    path: Path,
    layout: Layout,
    keys: list[str],
    ids: list[int],
    family: int | None,
    date: int | None,
    wanted: Container[str],
) -> Iterator[Label]:
    with open_text(path) as file:
        lines = islice(file, layout.lines_before_data, None)
        for number, line in enumerate(lines, layout.lines_before_data + 1):
            raw = line.split(layout.separator) if '"' not in line else cells(line, layout.separator)
            hashes = _matching([raw[place] for place in ids if place < len(raw)], wanted)
            if not hashes or line.startswith("#"):
                continue
            row = cells(line, layout.separator)
            if "dex_date" in keys and "pkg_name" in keys:
                # AndroZoo leaves a comma in a package name unquoted.
                stray = keys.index("pkg_name") + 1
                del row[stray : stray + len(row) - len(keys)]
            if any(row[len(keys) :]):
                raise CilbenchError(
                    f"{path}, line {number}: more cells than the header has columns."
                )
            row += [""] * len(keys)
            name = "" if family is None else row[family]
            if family is not None and keys[family] == "avclass_tags":
                name = match[1] if (match := _FAMILY_TAG.search(name)) else ""
            yield Label(hashes, name, "" if date is None else row[date])


def _headerless(lines: list[str], path: Path) -> Layout:
    """AVClass's hash and family, or its hash, count and tags; or hash, family and date."""
    for number, line in enumerate(lines):
        for separator in "\t" + SEPARATORS + " ":
            row = cells(line, separator)
            if len(row) > 1 and HASH.search(row[0]) and not set(row[0]) & set(SEPARATORS):
                return Layout(separator, _unnamed_columns(row, lines, path), number)
    raise CilbenchError(
        f"{path} is no label file that cilbench knows: it has no md5, sha1 or sha256 column. "
        "The simplest form is a CSV with the columns sha256,family,date."
    )


def _unnamed_columns(row: list[str], lines: list[str], path: Path) -> list[str]:
    if any(re.search(r"\b(FAM|UNK|FILE|CLASS|BEH):\S*\|\d", line) for line in lines):
        return ["hash", "detections", "avclass_tags", "more_tags"]
    if len(row) == 2 and not re.match(r"\d+[-/.]\d", row[1]):
        return ["hash", "family"]
    raise CilbenchError(
        f"{path} has no header that names its columns. Add one, such as sha256,family,date."
    )


def _json_labels(path: Path, opening: str, wanted: Container[str]) -> Iterator[Label]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as file:
        file.seek(3 if file.read(3) == b"\xef\xbb\xbf" else 0)
        try:
            if HASH.match(opening.lstrip('{" \t\r\n')):
                for digest, value in ijson.kvitems(file, "", multiple_values=True):
                    if digest.lower() in wanted:
                        yield _report_label([digest.lower()], value)
                return
            for item in ijson.items(
                file, "item" if opening[0] == "[" else "", multiple_values=True
            ):
                for report in _reports(item):
                    texts = [str(report[key]) for key in columns.HASHES if key in report]
                    if hashes := _matching(texts, wanted):
                        yield _report_label(hashes, report)
        except (ijson.JSONError, UnicodeDecodeError, EOFError) as error:
            raise CilbenchError(
                f"{path} is not valid JSON: {str(error).splitlines()[0]}"
            ) from error


def _reports(item: Any) -> Iterator[dict[str, Any]]:
    """VirusTotal v3 wraps a report in 'data' and 'attributes'."""
    if isinstance(item, list):
        for each in item:
            yield from _reports(each)
    elif isinstance(item, dict):
        fields = {column_key(key): value for key, value in item.items()}
        inner = fields.get("data") or fields.get("attributes")
        yield from _reports(inner) if inner else [fields]


def _report_label(hashes: list[str], value: Any) -> Label:
    report = next(_reports(value), None)
    if report is None:
        return Label(hashes, value if isinstance(value, str) else "", "")
    family = next((report[key] for key in columns.FAMILIES if report.get(key)), None)
    date = next((report[key] for key in columns.DATES if report.get(key)), "")
    return Label(hashes, str(family or _avclass_family(report)), str(date))


def _avclass_family(report: dict[str, Any]) -> str:
    scans = report.get("scans") or report.get("last_analysis_results")
    if not isinstance(scans, dict):
        return ""
    verdicts = [
        (engine, scan["result"].strip()) for engine, scan in scans.items() if scan.get("result")
    ]
    hashes = (str(report.get(name, "")) for name in ("md5", "sha1", "sha256"))
    avclass = _avclass()
    ranked = avclass.rank_tags(avclass.get_sample_tags(SampleInfo(*hashes, verdicts, [])))
    return next(
        (tag for tag, _ in ranked if avclass.taxonomy.get_category(tag) in ("FAM", "UNK")), ""
    )


@cache
def _avclass() -> AvLabels:
    return AvLabels()
