"""The commands that use a saved model."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from .arguments import AnyPath, Names, Overrides, as_names, as_path, as_paths, optional_path


def predict(
    model: AnyPath,
    files: Names,
    *,
    top: int = 5,
    method: AnyPath | None = None,
    settings: Overrides = None,
) -> pd.DataFrame:
    """Name the families of APKs, images or a table's rows with the saved `model`.

    `method` is the Python file of the model's method, if that is not installed. `settings` say
    how to read the files. Returns a row per sample and rank, for the `top` best families.
    """
    from ..models.predicting import predict_files

    reference = str(method) if method else None
    return predict_files(as_path(model), as_paths(files), top, reference, settings or {})


def learn(
    model: AnyPath,
    family: str | Sequence[str],
    files: Names,
    *,
    out: AnyPath | None = None,
    method: AnyPath | None = None,
    settings: Overrides = None,
    device: str | None = None,
) -> Path:
    """Teach the saved `model` one family or several, new or known, from the samples in `files`.

    The model's own file stays as it is. `out` is where the new one goes. `method` is the Python
    file of the model's method, if that is not installed. Returns the new model's path.
    """
    from ..models.learning import learn_families

    reference, names = str(method) if method else None, as_names(family)
    return learn_families(
        as_path(model),
        names,
        as_paths(files),
        optional_path(out),
        reference,
        settings or {},
        device,
    )


def slim(model: AnyPath, out: AnyPath) -> Path:
    """Copy a saved model for `predict` alone: without its exemplars or sums. Returns `out`."""
    from ..models.slimming import slim_model

    return slim_model(as_path(model), as_path(out))
