"""A detector's saved run on one fold, and the metrics derived from its predictions."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from .grouping import grouped, named_groups
from .index import spell
from .records import FoldRecord
from .saved_runs import SavedRun, name_columns


class FoldRun(SavedRun[FoldRecord]):
    """Its `predictions()` are id, is_malware, score, and `score_N` after N epochs."""

    record_class = FoldRecord

    @property
    def name(self) -> str:
        return self.folder.parent.name

    def meanings(self) -> dict[Hashable, Any]:
        name, record = self.identity, self.record
        reading = spell(
            {key: v for key, v in name.changes.items() if key not in {*record.config, "folds"}}
        )
        return {
            (name.dataset, reading): record.fingerprint,
            name.method: record.code,
            (name.key,): self.name,
        }

    @cached_property
    def summary(self) -> dict[str, float]:
        seconds = self.record.model_dump(include={"training_seconds", "inference_seconds"})
        predictions = self.predictions()
        return binary_metrics(predictions["is_malware"], predictions["score"]) | seconds


def binary_metrics(
    is_malware: pd.Series, scores: pd.Series, positive: int | None = None
) -> dict[str, float]:
    """A detector's accuracy, precision, recall, F1, MCC, kappa and AUC, in percent.

    A score over 0.5 counts as malware. Precision, recall and F1 are the mean of both classes, or
    those of the `positive` one.
    """
    from sklearn import metrics

    flagged = (scores > 0.5).astype(int)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        is_malware,
        flagged,
        labels=[0, 1] if positive is None else [positive],
        average="macro",
        zero_division=0,
    )
    values = {
        "accuracy": metrics.accuracy_score(is_malware, flagged),
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "mcc": metrics.matthews_corrcoef(is_malware, flagged),
        "kappa": metrics.cohen_kappa_score(is_malware, flagged),
        "auc": metrics.roc_auc_score(is_malware, scores),
    }
    return {name: 100 * float(value) for name, value in values.items()}


def detection_table(runs: Sequence[FoldRun]) -> pd.DataFrame:
    """The table that `detect` returns: a row per detector and fold, with its metrics."""
    return pd.DataFrame(
        {"model" if key == "method" else key: value for key, value in names.items()}
        | {"fold": run.record.fold}
        | run.summary
        | {"features": len(run.record.features)}
        | {"fingerprint": run.record.fingerprint, "run": run.name}
        for run, names in zip(runs, name_columns(runs), strict=True)
    )


@dataclass(frozen=True)
class Detection:
    """The detectors that were run on the same folds of one table.

    `models` has each detector's saved folds, under its label. `title` is for captions, while `name`
    is safe in a file name.
    """

    name: str
    title: str
    models: dict[str, list[FoldRun]]

    @property
    def featured(self) -> str:
        return next(iter(self.models))

    @property
    def record(self) -> FoldRecord:
        return self.models[self.featured][0].record

    def predictions(self, model: str) -> pd.DataFrame:
        """Each row's `id`, `is_malware`, and `score` in the fold that tested it."""
        return pd.concat([run.predictions() for run in self.models[model]], ignore_index=True)


def group_folds(runs: Sequence[FoldRun]) -> list[Detection]:
    """A detector is left out until all its folds are finished."""
    roles = ("proposed", "ablation", "baseline")
    runs = sorted(
        runs,
        key=lambda run: (
            roles.index(run.record.role),
            run.record.title,
            run.identity.variant,
            run.record.fold,
        ),
    )
    detections = []
    groups = named_groups(runs, _name, lambda run: [run.record.fingerprint, run.record.settings])
    for name, members, _ in groups:
        settings = members[0].record.settings
        rows = "duplicates kept" if settings["duplicates"] == "keep" else "distinct rows"
        details = f"{rows}, {settings['folds']} folds, seed {settings['seed']}"
        if members[0].record.synthetic:
            details = f"synthetic data, {details}"
        if models := _finished_models(members):
            detections.append(Detection(name, f"{members[0].identity.dataset} ({details})", models))
    return detections


def _finished_models(runs: list[FoldRun]) -> dict[str, list[FoldRun]]:
    models: dict[str, list[FoldRun]] = {}
    for folder, folds in grouped(runs, lambda run: run.name).items():
        record, by_number = folds[0].record, {run.record.fold: run for run in folds}
        label = folds[0].identity.label(record.title, record.settings)
        if label in models:
            label += f" [{folder[-4:]}]"
        if len(by_number) == record.settings["folds"]:
            models[label] = list(by_number.values())
    return models


def _name(run: FoldRun) -> str:
    kept = run.record.settings["duplicates"] == "keep"
    return f"{run.identity.dataset}-{'all-rows' if kept else 'distinct'}"
