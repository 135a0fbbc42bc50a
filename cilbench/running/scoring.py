"""Saves an outside method's predictions as runs, by the path that a trained method's take."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from time import time
from typing import Any

import pandas as pd
import torch
from filelock import FileLock
from torch import Tensor
from torch.nn.functional import pad

from .. import registry
from ..config import merging
from ..config.reading import ReadSettings
from ..data.readers import reader_for
from ..data.samples import Samples
from ..data.stream import Stream
from ..errors import CilbenchError
from ..results.index import RECORD, Identity, Listing
from ..results.metrics import TOP_K
from ..results.records import STREAM_SETTINGS, Record, SessionRecord, stream_fields
from ..results.runs import Run
from .answers import answers_to, by_seed
from .labelling import Labelling
from .outside_streams import outside_setup, stream_of
from .predictions import NONE, Predictions
from .provenance import RESULTS_VERSION, versions
from .request import MAX_SEEDS
from .storage import fingerprint, write_text


class Scoring:
    """Making it checks the whole file, so that a mistake in it leaves nothing behind."""

    def __init__(
        self,
        path: Path,
        dataset: str,
        name: str,
        protocol: str | Path | None,
        settings: Mapping[str, Any],
    ) -> None:
        self.name = _checked_name(name)
        given = merging.flatten(settings)
        reading = {key: given.pop(key) for key in merging.keys_of(ReadSettings) if key in given}
        self.setup = outside_setup(dataset, protocol, given)
        read = reader_for(path, "table")[1].read_predictions
        assert read is not None
        table = read(path, merging.validate(ReadSettings, reading))
        tables = by_seed(table, self.setup.settings.seed)
        if "seed" in given and list(tables) != [self.setup.settings.seed]:
            raise CilbenchError(
                f"{path} has other seeds in its column 'seed'. Leave out --set seed."
            )
        if len(tables) > MAX_SEEDS:
            raise CilbenchError(f"{path} has over {MAX_SEEDS:,} seeds. Score fewer at a time.")
        self.streams = {seed: stream_of(self.setup, seed) for seed in tables}
        self.answers = {seed: answers_to(self.streams[seed], tables[seed], path) for seed in tables}

    def save(self, out: Path) -> list[Run]:
        records = {seed: self._record(stream) for seed, stream in self.streams.items()}
        digest, requested = self._digest(records), time()
        listings = [self._listing(stream, digest, requested) for stream in self.streams.values()]
        for seed, listing in zip(records, listings, strict=True):
            folder = out / listing.folder
            with FileLock(folder / ".lock"):
                if not (folder / RECORD).exists():
                    _save_predictions(self.streams[seed], self.answers[seed], folder)
                    write_text(folder / RECORD, records[seed].model_dump_json(indent=2))
        for listing in listings:
            listing.save(out)
        return [Run.open(out, listing) for listing in listings]

    def _digest(self, records: dict[int, Record]) -> str:
        """Of all that the runs depend on. Every seed of the file has the same."""
        answers = [
            pd.util.hash_pandas_object(table.sort_index()).to_numpy().tobytes().hex()
            for sessions in self.answers.values()
            for table in sessions
        ]
        described = [each.model_dump_json(exclude={"versions"}) for each in records.values()]
        ids = self.setup.dataset.samples["id"].tolist()
        return fingerprint([RESULTS_VERSION, ids, described, answers])

    def _listing(self, stream: Stream, digest: str, requested: float) -> Listing:
        changes = self.setup.shared_changes(stream.settings, stream)
        name = Identity(
            dataset=stream.dataset.card.name,
            protocol=self.setup.protocol,
            method=self.name.lower(),
            changes=dict(sorted(changes.items())),
            seed=stream.settings.seed,
        )
        return Listing(identity=name, folder=name.folder(digest), requested=requested)

    def _record(self, stream: Stream) -> Record:
        return Record(
            **stream_fields(stream),
            title=self.name,
            role="outside",
            settings=stream.settings.model_dump(mode="json", include={"seed", *STREAM_SETTINGS}),
            config={},
            sessions=[
                SessionRecord(families=end, samples=size)
                for end, size in zip(stream.ends, stream.training_sizes, strict=True)
            ],
            device="",
            precision="",
            versions=versions(),
            scored_seeds=list(self.streams),
        )


def _checked_name(name: str) -> str:
    name = name.strip()
    if not re.fullmatch(r"\w[\w .+-]{0,39}", name) or registry.is_file(name):
        raise CilbenchError(
            f"'{name}' cannot name a method: use up to 40 letters, digits, spaces, '_', '-', '+' "
            "and '.', and no file's name."
        )
    if name.lower() in (*registry.names("method"), "all", "paper"):
        raise CilbenchError(
            f"The name {name.lower()} is taken. Choose another --name, such as my-{name}."
        )
    return name


def _save_predictions(stream: Stream, answers: list[pd.DataFrame], folder: Path) -> None:
    scores_unknown = all(
        len(given) == len(scored) and given["confidence"].notna().all()
        for given, scored in zip(answers, stream.schedule.tests, strict=True)
    )
    labelling, predictions = Labelling(stream), Predictions(stream, scores_unknown)
    for number, given in enumerate(answers):
        labelling.reveal(labelling.choose(number, None))
        predictions.add_ranked(number, partial(_look_up, given), labelling)
    predictions.save(folder, labelling)


def _look_up(answers: pd.DataFrame, samples: Samples) -> tuple[Tensor, Tensor]:
    """A file has one family for a sample, and none for those of the next period."""
    rows = samples.rows.numpy()
    best = torch.tensor(answers["label"].reindex(rows, fill_value=NONE).to_numpy())
    confidence = torch.tensor(answers["confidence"].reindex(rows).to_numpy())
    return pad(best[:, None], (0, TOP_K - 1), value=NONE), confidence
