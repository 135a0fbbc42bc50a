"""A method on a small made-up table, in a home of its own."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from numpy.typing import NDArray

from .. import api, registry
from ..config import merging
from ..nn.network import infer
from ..training.benchmark import Benchmark
from ..training.strategy import Strategy

MEMORY = 12
ORDINARY = (40, 30, 30, 20, 20, 20)


class Trial:
    """A method on a small made-up table, whose last two families are added."""

    def __init__(self, method: str, folder: Path) -> None:
        self.method, self.folder = method, folder
        fields = registry.load("method", method).config_class().model_fields
        epochs = {name: 2 for name in fields if name.endswith("epochs")}
        small = {name: size for name, size in {"width": 64, "trees": 5}.items() if name in fields}
        self.settings: dict[str, Any] = (
            epochs | small | {"base.epochs": 3, "memory": MEMORY, "batch_size": 16}
        )

    def benchmark(self) -> Benchmark:
        return api.benchmark("trial", settings=merging.shared_part(self.settings))

    def strategy(self, **options: Any) -> Strategy:
        return api.strategy(self.method, "trial", settings=self.settings, device="cpu", **options)

    def scores(self, strategy: Strategy) -> torch.Tensor:
        return infer(strategy.model, self.benchmark().stream.sessions[-1].test)

    def trained(self, **options: Any) -> Strategy:
        strategy = self.strategy(**options)
        for experience in self.benchmark().train_stream:
            strategy.train(experience)
            scores = self.scores(strategy)
            require(
                scores.shape[1] == strategy.seen,
                "the model must score the families seen, and no others",
            )
            require(not scores.isnan().any(), "the scores must be numbers")
        return strategy


@contextmanager
def trial_of(
    method: str | Path, sizes: Sequence[int] = ORDINARY, increment: int = 1
) -> Iterator[Trial]:
    labels = np.repeat(range(len(sizes)), sizes)
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, CILBENCH_HOME=folder):
        np.savez(Path(folder, "trial.npz"), x=clustered_rows(labels), y=labels)
        plan = {"plan": f"{len(sizes) - 2}+2", "order": "name", "increment": increment}
        api.build("trial", Path(folder, "trial.npz"), settings=plan)
        yield Trial(str(method), Path(folder))


def clustered_rows(labels: NDArray[np.int64]) -> NDArray[np.float64]:
    """Eight features for each sample, scattered around its family's centre."""
    random = np.random.default_rng(0)
    centres = random.normal(0, 3, (labels.max() + 1, 8))
    return centres[labels] + random.normal(size=(len(labels), 8))


def require(condition: object, rule: str) -> None:
    if not condition:
        raise AssertionError(rule)
