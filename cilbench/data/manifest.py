"""A dataset's manifest, which `build --labels` takes to restore its families, dates and sides."""

from pathlib import Path

import pandas as pd

from ..running.storage import csv_text, write_new
from .corpus import unique_ids
from .dataset import Dataset


def export_manifest(dataset: Dataset, out: Path | None) -> pd.DataFrame:
    samples = dataset.samples
    manifest = samples[["id", "family", "date", "split"]].assign(
        id=unique_ids(samples["id"]), date=samples["date"].dt.strftime("%F")
    )
    if out is not None:
        write_new(out, csv_text(manifest).encode())
    return manifest
