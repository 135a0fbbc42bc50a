"""One detector on each fold. Whatever is fitted, the scaling too, sees a training fold alone."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import compress
from pathlib import Path
from time import perf_counter, time
from typing import Any

import numpy as np
import pandas as pd
import torch
from filelock import FileLock

from .. import registry
from ..data.blocks import Positions, read_blocks
from ..data.scaling import Rows, Scaling, flag_columns
from ..errors import CilbenchError
from ..models.encoding import Encoding
from ..models.saved import MODEL, ModelCard, save_model
from ..nn.heads import Probabilities
from ..nn.network import Network
from ..results.index import PREDICTIONS, RECORD, Identity, Listing
from ..results.records import FoldRecord
from ..running.devices import describe_device
from ..running.latency import fastest_seconds
from ..running.meter import Meter
from ..running.provenance import detector_digest, versions
from ..running.storage import fingerprint, write_table, write_text
from ..running.tasks import Task
from .detector import Detector, Fitted, Training
from .problem import Problem


@dataclass(frozen=True)
class Evaluation:
    problem: Problem
    identity: Identity
    config: dict[str, Any]
    device_type: str
    out: Path
    requested: float = field(default_factory=time)

    @property
    def detector(self) -> Detector:
        kind: type[Detector] = registry.load("detector", self.identity.method)
        return kind(kind.config_class.model_validate(self.config))

    @property
    def settings(self) -> dict[str, Any]:
        return self.problem.settings.model_dump(include={"seed", "folds", "duplicates"})

    @cached_property
    def code(self) -> str:
        return detector_digest(type(self.detector))

    @cached_property
    def name(self) -> str:
        data = [self.problem.fingerprint, self.problem.ids.tolist()]
        key = fingerprint([data, self.settings, self.config, self.code, self.device_type])
        return f"{self.identity.dataset}-{self.identity.method}-{key}"

    @property
    def listings(self) -> list[Listing]:
        return [
            Listing(
                identity=self.identity,
                fold=number,
                folder=f"runs/{self.name}/fold{number}",
                requested=self.requested,
            )
            for number in range(self.problem.settings.folds)
        ]

    @property
    def model_path(self) -> Path:
        return self.out / "runs" / self.name / MODEL

    def is_finished(self, listing: Listing) -> bool:
        return (self.out / listing.folder / RECORD).exists()

    def tasks(self) -> list[Task]:
        """The folds that are left, and the model of every row if it is to be saved."""
        work = {
            f"fold {listing.fold}": partial(self._do_fold, listing)
            for listing in self.listings
            if not self.is_finished(listing)
        }
        if self.detector.is_saved and not self.model_path.exists():
            work["on every row"] = partial(self._do_final_model)
        method = self.identity.method
        return [
            Task(f"{self.name}-{part.replace(' ', '-')}", f"{method} {part}", do, 1, self.out)
            for part, do in work.items()
        ]

    def _do_fold(self, listing: Listing, device: torch.device, meter: Meter | None) -> None:
        with FileLock(self.out / listing.folder / ".lock"):
            if not self.is_finished(listing):
                self._run_fold(listing.fold or 0, device, self.out / listing.folder)
        listing.save(self.out)

    def _do_final_model(self, device: torch.device, meter: Meter | None) -> None:
        with FileLock(self.model_path.with_name(".lock")):
            if not self.model_path.exists():
                self._save_final_model(device)

    def _fit(self, train: Positions, device: torch.device) -> tuple[Fitted, Scaling]:
        problem, seed = self.problem, self.problem.settings.seed
        if self.code != detector_digest(type(self.detector)):
            raise CilbenchError("Its source was edited after the command began.")
        rows = problem.rows[train]
        scaling = _z_scores(rows)
        torch.manual_seed(seed)
        labels, groups = problem.is_malware[train], problem.groups[train]
        return self.detector.fit(Training(scaling(rows), labels, groups, seed, device)), scaling

    def _run_fold(self, number: int, device: torch.device, folder: Path) -> None:
        problem, began = self.problem, perf_counter()
        train, test = problem.folds()[number]
        fitted, scaling = self._fit(train, device)
        training_seconds = perf_counter() - began
        rows = scaling(problem.rows[test])
        scores = {"score": fitted.score(rows)}
        if np.isnan(scores["score"]).any():
            raise CilbenchError("It diverged. Lower its rate.")
        scores |= {f"score_{epochs}": score(rows) for epochs, score in fitted.snapshots.items()}
        truth = {"id": problem.ids[test], "is_malware": problem.is_malware[test]}
        write_table(folder / PREDICTIONS, pd.DataFrame(truth | scores))
        record = FoldRecord(
            title=self.detector.title,
            role=self.detector.role,
            code=self.code,
            fold=number,
            fingerprint=problem.fingerprint,
            synthetic=problem.synthetic,
            settings=self.settings,
            config=self.config,
            rows=len(problem.rows),
            rows_of_table=problem.rows_of_table,
            columns=len(problem.features),
            ceiling=problem.ceiling,
            ceiling_of_table=problem.ceiling_of_table,
            features=[problem.features[column] for column in self._columns(fitted)],
            history=fitted.history,
            training_seconds=training_seconds,
            inference_seconds=fastest_seconds(lambda: fitted.score(rows)),
            device=describe_device(device) if fitted.network else "cpu",
            versions=versions("scikit-learn"),
        )
        write_text(folder / RECORD, record.model_dump_json(indent=2))

    def _columns(self, fitted: Fitted) -> Positions:
        return np.arange(len(self.problem.features)) if fitted.features is None else fitted.features

    def _save_final_model(self, device: torch.device) -> None:
        problem = self.problem
        fitted, _ = self._fit(np.arange(len(problem.rows)), device)
        if fitted.network is None:
            raise TypeError("It is to be saved, so its `fit` must give a network.")
        columns = self._columns(fitted)
        rows, features = problem.rows[:, columns], [problem.features[column] for column in columns]
        encoding = Encoding(
            stored_shape=(len(columns),),
            shape=(len(columns),),
            features=features,
            indicators=list(compress(features, flag_columns([rows]))),
            scaling=_z_scores(rows),
        )
        card = ModelCard(
            kind="detector",
            method=self.identity.method,
            config=self.config,
            settings=self.settings,
            dataset=problem.name,
            synthetic=problem.synthetic,
            encoding=encoding,
            families=["benign", "malware"],
        )
        save_model(self.model_path, card, {"model": Network(fitted.network, Probabilities())})


def _z_scores(rows: Rows) -> Scaling:
    return Scaling.fit(lambda: read_blocks(rows, np.arange(len(rows))), "zscore")
