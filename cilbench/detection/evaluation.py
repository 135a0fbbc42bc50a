"""Cross-validates detectors. Whatever is fitted, the scaling too, sees a training fold alone."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import torch
from filelock import FileLock

from .. import layers, registry
from ..data.scaling import Scaling
from ..devices import choose_devices, describe_device
from ..errors import CilbenchError, unknown
from ..models import MODEL, Encoding, ModelCard, save_model
from ..nn.heads import Probabilities
from ..nn.network import Network
from ..progress import log, progress_bar
from ..results.detections import FoldRecord, FoldRun
from ..results.runs import PREDICTIONS, RECORD, Identity, Listing, versions
from ..sources import detector_digest
from ..storage import fingerprint, replacing, write_text
from .detector import Detector, Fitted, Positions, Training
from .problem import DetectionSettings, Problem

GROUPS = {"all": ("baseline", "proposed"), "ablation": ("proposed", "ablation")}


def cross_validate(
    table: Path,
    models: Sequence[str],
    overrides: Mapping[str, Any],
    device: str | None,
    out: Path | None,
) -> tuple[list[FoldRun], Path]:
    """The runs, and the folder that they are in. Finished folds are not repeated."""
    classes, given = _chosen(models), layers.flatten(overrides)
    shared = {key: given.pop(key) for key in DetectionSettings.model_fields if key in given}
    layers.check_own_keys(
        given,
        {name: detector.config_class for name, detector in classes.items()},
        DetectionSettings.model_fields,
    )
    settings = layers.validate(DetectionSettings, shared)
    parts = {
        name: layers.method_part(given, name, each.config_class) for name, each in classes.items()
    }
    detectors = {
        name: each(layers.validate(each.config_class, parts[name]))
        for name, each in classes.items()
    }
    problem = Problem(table, settings)
    out = out or Path("results", f"{problem.name}-detection")
    folds, runs = problem.folds(), []
    with progress_bar("Cross-validating", len(detectors) * len(folds)) as bar:
        for name, detector in detectors.items():
            changes = layers.spell_values(settings, {"duplicates", "folds"} & shared.keys())
            changes |= layers.spell_values(detector.config, parts[name])
            identity = Identity(
                dataset=problem.name,
                protocol="detection",
                method=name,
                changes=changes,
                seed=settings.seed,
            )
            evaluation = _Evaluation(problem, detector, identity, choose_devices(device)[0], out)
            for number, (train, test) in enumerate(folds):
                bar.set_description_str(f"{name}, fold {number}", refresh=False)
                runs.append(evaluation.fold(number, train, test))
                bar.update()
            if detector.is_saved:
                log.info(f"{name}, trained on every row, is {evaluation.final_model()}")
    return runs, out


def _chosen(models: Sequence[str]) -> dict[str, type[Detector]]:
    installed, classes = registry.names("detector"), {}
    for model in map(str.lower, models):
        if model not in (*installed, *GROUPS):
            raise unknown("model", model, [*installed, *GROUPS])
        for name in installed if model in GROUPS else [model]:
            detector = registry.load("detector", name)
            if model not in GROUPS or detector.role in GROUPS[model]:
                classes[name] = detector
    return classes


class _Evaluation:
    def __init__(
        self,
        problem: Problem,
        detector: Detector,
        identity: Identity,
        device: torch.device,
        out: Path,
    ) -> None:
        self.problem, self.detector, self.identity = problem, detector, identity
        self.device, self.out = device, out
        self.settings = problem.settings.model_dump(include={"seed", "folds", "duplicates"})
        self.config = detector.config.model_dump(mode="json")
        key = fingerprint(
            [problem.fingerprint, self.settings, self.config, detector_digest(type(detector))]
        )
        self.name = f"runs/{identity.dataset}-{identity.method}-{key}"
        (out / self.name).mkdir(parents=True, exist_ok=True)

    def fold(self, number: int, train: Positions, test: Positions) -> FoldRun:
        listing = Listing(identity=self.identity, fold=number, folder=f"{self.name}/fold{number}")
        folder = self.out / listing.folder
        with FileLock(self.out / self.name / ".lock"):
            if not (folder / RECORD).exists():
                self._run_fold(number, train, test, folder)
        listing.save(self.out)
        return FoldRun.open(self.out, listing)

    def _fit(self, train: Positions) -> tuple[Fitted, Scaling]:
        problem, seed = self.problem, self.problem.settings.seed
        scaling = Scaling.fit(problem.rows[train], logarithmic=False)
        torch.manual_seed(seed)
        training = Training(
            scaling(problem.rows[train]),
            problem.is_malware[train],
            problem.groups[train],
            seed,
            self.device,
        )
        return self.detector.fit(training), scaling

    def _run_fold(self, number: int, train: Positions, test: Positions, folder: Path) -> None:
        problem, began = self.problem, perf_counter()
        fitted, scaling = self._fit(train)
        trained = perf_counter()
        rows = scaling(problem.rows[test])
        scores = {"score": fitted.score(rows)}
        scored = perf_counter()
        if np.isnan(scores["score"]).any():
            raise CilbenchError(
                f"{self.identity.method} diverged on fold {number}. Lower its rate."
            )
        scores |= {f"score_{epochs}": score(rows) for epochs, score in fitted.snapshots.items()}
        predictions = pd.DataFrame(
            {"id": problem.ids[test], "is_malware": problem.is_malware[test]} | scores
        )
        with replacing(folder / PREDICTIONS) as scratch:
            predictions.to_parquet(scratch, index=False)
        record = FoldRecord(
            title=self.detector.title,
            role=self.detector.role,
            fold=number,
            fingerprint=problem.fingerprint,
            settings=self.settings,
            config=self.config,
            rows=len(problem.rows),
            rows_of_table=problem.rows_of_table,
            columns=len(problem.features),
            ceiling=problem.ceiling,
            ceiling_of_table=problem.ceiling_of_table,
            features=[problem.features[column] for column in self._columns(fitted)],
            history=fitted.history,
            training_seconds=trained - began,
            inference_seconds=scored - trained,
            device=describe_device(self.device) if fitted.network else "cpu",
            versions=versions("scikit-learn"),
        )
        write_text(folder / RECORD, record.model_dump_json(indent=2))

    def _columns(self, fitted: Fitted) -> Positions:
        return np.arange(len(self.problem.features)) if fitted.features is None else fitted.features

    def final_model(self) -> Path:
        path, problem = self.out / self.name / MODEL, self.problem
        if path.exists():
            return path
        fitted, _ = self._fit(np.arange(len(problem.rows)))
        columns = self._columns(fitted)
        rows, features = problem.rows[:, columns], [problem.features[column] for column in columns]
        is_indicator = (np.isin(rows, (0, 1)) | np.isnan(rows)).all(axis=0)
        encoding = Encoding(
            stored_shape=(len(columns),),
            shape=(len(columns),),
            features=features,
            indicators=[name for name, flag in zip(features, is_indicator, strict=True) if flag],
            scaling=Scaling.fit(rows, logarithmic=False),
        )
        card = ModelCard(
            kind="detector",
            method=self.identity.method,
            config=self.config,
            settings=self.settings,
            dataset=problem.name,
            synthetic=False,
            encoding=encoding,
            families=["benign", "malware"],
        )
        if fitted.network is None:
            raise TypeError(
                f"{self.identity.method} is to be saved, so its `fit` must give a network."
            )
        save_model(path, card, {"model": Network(fitted.network, Probabilities())})
        return path
