"""A table as a detection problem: which rows are malware, and which fold each is in."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from ..config.building import BuildSettings
from ..config.reading import TableSettings
from ..config.types import Seed
from ..data.blocks import Positions, read_blocks
from ..data.corpus import Corpus, Source
from ..data.duplicates import conflicts, without_duplicates
from ..data.families import family_key, is_family
from ..data.readers import check_settings_apply, reader_for
from ..data.scaling import Rows
from ..data.twins import digest
from ..errors import CilbenchError
from ..running.progress import log
from ..running.storage import fingerprint

MALWARE = {"malware", "malicious", "malign", "s", "m", "1", "true", "yes"}
BENIGN = {"benign", "goodware", "clean", "b", "0", "false", "no"}
# Under any other heading, such as is_benign, a 1 need not mean malware.
NEUTRAL_HEADINGS = {
    "class",
    "label",
    "labels",
    "target",
    "y",
    "result",
    "malware",
    "is_malware",
    "malicious",
}


class DetectionSettings(TableSettings):
    seed: Seed = 0
    folds: Annotated[int, Field(ge=2, le=100)] = 5
    duplicates: Literal["drop", "keep"] = "drop"
    malware: Annotated[
        str | None, BeforeValidator(lambda value: value if value is None else str(value))
    ] = None


class Problem:
    def __init__(self, path: Path, settings: DetectionSettings) -> None:
        corpus, rows_of = _read(path, settings)
        heading, self.synthetic = corpus.label_name, corpus.synthetic
        labels = corpus.samples["family"].map(family_key)
        labelled = labels.map(is_family).astype(bool)
        if not labelled.all():
            log.info(f"Left out {(~labelled).sum()} rows that have no label.")
        malware = _malware_label(sorted(set(labels[labelled])), heading, settings.malware)
        log.info(f"Malware is {heading}={malware}.")
        for role, origin in corpus.roles.items():
            log.info(f"{'Class' if role == 'family' else role.capitalize()}: from {origin}")
        for note in corpus.notes:
            log.info(note)

        table = corpus.samples[labelled].assign(is_malware=(labels == malware).astype(int))
        table["digest"] = [digest(rows_of[row]) for row in table.index]
        table = table.sort_values(["digest", "is_malware"], kind="stable")
        self.rows_of_table, self.ceiling_of_table = len(table), _ceiling(table)
        if settings.duplicates == "drop":
            if disputed := conflicts(table, "is_malware"):
                log.info(f"{disputed} inputs have both labels. Each keeps its commoner one.")
            table = without_duplicates(table, ["digest"], "is_malware")
        self.ceiling = _ceiling(table)
        self.name = Path(path.absolute().name.removesuffix(".gz")).stem
        self.settings, self.features = settings, corpus.features
        self.ids = table["id"].astype(str).to_numpy()
        self.rows = rows_of[table.index]
        self.is_malware = table["is_malware"].to_numpy(np.int64)
        self.groups = pd.factorize(table["digest"])[0].astype(np.int64)
        self.fingerprint = fingerprint(
            [self.features, table[["digest", "is_malware"]].to_numpy().tolist()]
        )
        if (fewest := table.groupby("is_malware")["digest"].nunique().min()) < 2 * settings.folds:
            raise CilbenchError(
                f"{settings.folds} folds need {2 * settings.folds} distinct rows of each class, "
                f"but one has {fewest}."
            )

    def folds(self) -> list[tuple[Positions, Positions]]:
        settings = self.settings
        if settings.duplicates == "keep":
            plain = StratifiedKFold(settings.folds, shuffle=True, random_state=settings.seed)
            return list(plain.split(self.rows, self.is_malware))
        grouped = StratifiedGroupKFold(settings.folds, shuffle=True, random_state=settings.seed)
        return list(grouped.split(self.rows, self.is_malware, self.groups))


def _read(path: Path, settings: DetectionSettings) -> tuple[Corpus, Rows]:
    """The corpus with its samples numbered from 0, and a row for each."""
    given = settings.model_fields_set & TableSettings.model_fields.keys()
    reading = BuildSettings.model_validate({key: getattr(settings, key) for key in given})
    _, reader = reader_for(path)
    no_table = CilbenchError(f"Detection needs a table of features, and {path} holds none.")
    if reader.last_resort:
        raise no_table
    check_settings_apply(given, reader, path)
    with tempfile.TemporaryDirectory() as workspace:
        corpus = reader.read(Source(path, (), reading, Path(workspace), "detection"))
        if isinstance(corpus.inputs, Mapping) or not corpus.features or corpus.samples.empty:
            raise no_table
        blocks = read_blocks(corpus.inputs, corpus.samples.index.to_numpy())
        rows = np.concatenate(list(blocks), dtype=np.float32)
    return replace(corpus, samples=corpus.samples.reset_index(drop=True)), rows


def _malware_label(labels: list[str], heading: str, chosen: str | None) -> str:
    shown = ", ".join(labels[:6]) + (", ..." if len(labels) > 6 else "")
    if len(labels) != 2:
        raise CilbenchError(
            f"Detection needs two classes, but the column '{heading}' has {len(labels)}: {shown}. "
            "Name another column with --set label_column=NAME."
        )
    if chosen is not None:
        # YAML reads yes as true.
        matches = [
            label
            for label in labels
            if family_key(chosen) in (label, {"yes": "true", "no": "false"}.get(label))
        ]
        if not matches:
            raise CilbenchError(f"The column '{heading}' has no label '{chosen}', only {shown}.")
        return matches[0]
    for malware, benign in (labels, labels[::-1]):
        is_plain = heading in NEUTRAL_HEADINGS or malware.startswith("mal")
        if malware in MALWARE and benign in BENIGN and is_plain:
            return malware
    raise CilbenchError(
        f"Which label in the column '{heading}' is malware: {shown}? Add --set malware=LABEL."
    )


def _ceiling(table: pd.DataFrame) -> float:
    """The best accuracy that any classifier can have: equal rows get one answer."""
    counts = table.groupby(["digest", "is_malware"]).size()
    return float(100 * counts.groupby("digest").max().sum() / len(table))
