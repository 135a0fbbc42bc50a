"""Scores new files with a saved model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from ..config import merging
from ..errors import CilbenchError
from ..nn.network import scores_and_confidence
from ..running.devices import working_on
from ..running.progress import log
from .new_samples import NewFileSettings, NewSampleReader, read_by
from .saved import SavedModel


def predict_files(
    path: Path, files: Sequence[Path], top: int, method: str | None, overrides: Mapping[str, Any]
) -> pd.DataFrame:
    if top < 1:
        raise CilbenchError("--top must be at least 1.")
    settings = merging.validate(NewFileSettings, merging.flatten(overrides))
    saved = SavedModel.open(path, settings.backbone)
    card, model, frozen = saved.card, saved.network(method), saved.frozen_backbone()
    names, samples = NewSampleReader(card, settings).read_all(files)
    samples = read_by(frozen, samples)
    with working_on(torch.device("cpu")):
        outputs, confidence = scores_and_confidence(model, samples)
    scores, labels = outputs.sort(dim=1, descending=True, stable=True)
    top = min(top, scores.shape[1])
    if card.synthetic:
        log.info("This model was trained on synthetic data.")
    # A held-out sample must not fall below its own confidence through rounding in another batch.
    threshold = -np.inf if card.threshold is None else card.threshold - 1e-6 * abs(card.threshold)
    return pd.DataFrame(
        {
            "sample": np.repeat(np.array(names, dtype=object), top),
            "rank": np.tile(np.arange(1, top + 1), len(names)),
            "family": np.array(card.families)[labels[:, :top].flatten().numpy()],
            "score": scores[:, :top].flatten().numpy(),
            "confidence": np.repeat(confidence.numpy(), top),
            "unknown": np.repeat(confidence.numpy() < threshold, top),
            "synthetic": card.synthetic,
        }
    )


def by_sample(predictions: pd.DataFrame) -> list[dict[str, Any]]:
    answers: list[dict[str, Any]] = []
    for row in predictions.to_dict("records"):
        if row["rank"] == 1:
            about = {key: row[key] for key in ("sample", "unknown", "confidence", "synthetic")}
            answers.append(about | {"families": []})
        answers[-1]["families"].append({"family": row["family"], "score": row["score"]})
    return answers
