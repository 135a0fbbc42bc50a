"""Copies a saved model without what only `learn` needs: its exemplars, sums and spare heads."""

from pathlib import Path

import safetensors.torch

from ..running.storage import write_new
from .saved import FROZEN, SavedModel


def slim_model(path: Path, out: Path) -> Path:
    saved = SavedModel.open(path)
    with saved.refusing_damage():
        names = ["model", FROZEN] if saved.card.encoding.frozen_shape else ["model"]
        state = {name: saved.card.state[name] for name in names}
        tensors = {key: each for name in names for key, each in saved.tensors(name).items()}
        card = saved.card.model_copy(update={"format": 2, "state": state, "is_slim": True})
        content = safetensors.torch.save(tensors, {"cilbench": card.model_dump_json()})
    return write_new(out, content)
