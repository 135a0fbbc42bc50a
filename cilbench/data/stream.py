"""A built dataset as a stream of sessions, ready to train on."""

import warnings
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from ..config.settings import Settings
from ..errors import CilbenchError
from . import schedules
from .blocks import Positions
from .dataset import Dataset
from .decoding import decoder
from .neighbours import nearest_distances
from .resize import resize
from .samples import Samples
from .scaling import Scaling, flag_columns
from .training_rows import training_rows
from .twins import digest
from .views import TABLE


@dataclass(frozen=True)
class Session:
    """`families` are the labels that are new in it, though `train` may hold known ones too.

    `test` is drawn from the families seen so far, and `unknown` from those still to come.
    """

    families: range
    train: Samples
    test: Samples
    unknown: Samples


class Stream:
    def __init__(self, dataset: Dataset, settings: Settings) -> None:
        self.dataset, self.settings = dataset, settings
        self.view_name = settings.view or dataset.default_view
        self.view = dataset.view(self.view_name)
        divide = schedules.by_period if settings.period else schedules.by_family
        self.schedule = divide(dataset.samples, settings)
        self.families, self.ends = self.schedule.families, self.schedule.ends
        self.train_table, self.calibration_table = training_rows(self.schedule, settings)
        if not (self.schedule.tests[0]["label"] < self.ends[0]).any():
            raise CilbenchError(
                f"The base session of {dataset.card.name} has no {settings.evaluate} samples. "
                "Give it more families, periods or samples."
            )

    @property
    def holds_images(self) -> bool:
        return self.view.kind == "image"

    @property
    def training_sizes(self) -> list[int]:
        sizes = np.bincount(self.train_table["session"], minlength=len(self.ends)).tolist()
        budget = self.settings.labels_per_period
        return [sizes[0], *(min(size, budget or size) for size in sizes[1:])]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """Of one sample. Images are shrunk to `image_size`, and never enlarged."""
        if self.holds_images and self.settings.image_size:
            return (min(self.view.shape[0], self.settings.image_size),) * 2
        return self.view.shape

    @property
    def trained_backbone(self) -> str:
        """The name of the backbone that methods train, on inputs of `input_shape`."""
        return str(self.settings.backbone)

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.shape

    @property
    def inputs_key(self) -> list[Any]:
        """All that a network's inputs depend on, but for which rows the sessions hold."""
        scaling = None if self.holds_images else (self.settings.scaling, self.ends[0])
        return [self.view.digest, self.view.kind, self.shape, scaling]

    @property
    def base_rows(self) -> Positions:
        return self.train_table.index[self.train_table["session"] == 0].to_numpy()

    @cached_property
    def scaling(self) -> Scaling | None:
        """Fitted on the base session's training rows alone. Images have none."""
        if self.holds_images:
            return None
        base = self.base_rows
        if self.settings.scaling == "auto" and self.view.kind == "flags":
            return Scaling.for_flags(self.dataset.blocks(self.view_name, base))
        return Scaling.fit(lambda: self.dataset.blocks(self.view_name, base), self.settings.scaling)

    @cached_property
    def flag_features(self) -> list[str]:
        """The named columns that hold nothing but 0 and 1 in the training rows."""
        features = self.dataset.card.features
        if self.view.kind == "flags" or not features:
            return features
        is_flag = flag_columns(
            self.dataset.blocks(self.view_name, self.train_table.index.to_numpy())
        )
        return list(compress(features, is_flag))

    @cached_property
    def sessions(self) -> list[Session]:
        sessions, train = [], self.train_table
        for number, families in enumerate(schedules.new_families(self.schedule)):
            scored = self.samples(self.schedule.tests[number])
            is_seen = scored.labels < families.stop
            own = self.samples(train[train["session"] == number])
            sessions.append(Session(families, own, scored[is_seen], scored[~is_seen]))
        return sessions

    def samples(self, table: pd.DataFrame) -> Samples:
        rows, labels = (torch.tensor(np.asarray(each)) for each in (table.index, table["label"]))
        return Samples(self._array, rows, labels, self._decode)

    def has_twin(self, test: Samples, trained: torch.Tensor) -> NDArray[np.bool_]:
        """Which of these samples equal, in this view, one of the rows that were trained on."""
        contents = _contents(self.dataset, self.view_name, self.shape)
        return np.isin(contents[test.rows.numpy()], contents[trained.numpy()])

    def distances(self, test: Samples, trained: torch.Tensor) -> NDArray[np.float64]:
        """From each of these samples to the nearest of the rows that were trained on."""
        key = test.rows.numpy().tobytes(), trained.numpy().tobytes()
        if key not in self._distances:
            table, side = self.dataset.samples.iloc[test.rows.numpy()], self.shape[0]
            found = nearest_distances(self.dataset, self.view_name, trained.numpy(), table, side)
            self._distances[key] = found.to_numpy()
        return self._distances[key]

    @cached_property
    def _distances(self) -> dict[tuple[bytes, bytes], NDArray[np.float64]]:
        return {}

    @cached_property
    def _decode(self) -> Any:
        return decoder(self.scaling)

    @cached_property
    def _array(self) -> torch.Tensor:
        with warnings.catch_warnings():
            # Samples only ever hand out copies, so nothing writes to the mapped file.
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            return torch.from_numpy(self._inputs())

    def _inputs(self) -> NDArray[Any]:
        if self.shape != self.view.shape:
            return _shrunk(self.dataset, self.view_name, self.shape[0])
        return self.dataset.inputs(self.view_name)


@lru_cache(maxsize=1)
def _shrunk(dataset: Dataset, view: str, size: int) -> NDArray[np.uint8]:
    blocks = dataset.blocks(view, np.arange(len(dataset.samples)))
    return np.concatenate([resize(block, size) for block in blocks])


@lru_cache(maxsize=4)
def _contents(dataset: Dataset, view: str, shape: tuple[int, ...]) -> NDArray[np.intp]:
    """A number per row of the dataset, which is equal where a network's inputs are."""
    digests = dataset.samples["digest"]
    if view != TABLE:
        blocks = dataset.blocks(view, np.arange(len(digests)))
        if shape != dataset.view(view).shape:
            blocks = (resize(block, shape[0]) for block in blocks)
        digests = pd.Series([digest(row) for block in blocks for row in block])
    return pd.factorize(digests)[0]
