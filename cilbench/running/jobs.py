"""A job is one method on one stream."""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from time import time
from typing import TYPE_CHECKING, Any

import torch

from .. import registry
from ..config import merging
from ..config.search import Searched
from ..config.settings import Settings
from ..config.types import Config
from ..data.dataset import Dataset
from ..data.frozen_stream import FrozenStream
from ..data.stream import Stream
from ..errors import Unrunnable
from ..nn.frozen import FrozenBackbone
from ..results.index import RECORD, Identity, Listing
from .arithmetic import Arithmetic
from .feature_cache import FeatureCache
from .provenance import backbone_digest, method_digest
from .storage import fingerprint, home

# These import Avalanche, which takes seconds, and which `export` and `score` do not need.
if TYPE_CHECKING:
    from ..training.base_model import BaseNetwork
    from ..training.strategy import Strategy


@dataclass(frozen=True)
class Job:
    identity: Identity
    reference: str
    """The method's name, or the path of its file."""
    config_values: dict[str, Any]
    settings: Settings
    dataset: Dataset
    arithmetic: Arithmetic
    searched: Searched = field(default_factory=Searched)
    definitions: dict[str, str] = field(default_factory=dict)
    is_trial: bool = False
    """A trial of `tune` saves no model, and is listed in no report."""
    requested: float = field(default_factory=time)

    def with_seed(self, seed: int) -> "Job":
        merging.validate(Settings, {"seed": seed})
        return replace(
            self,
            identity=self.identity.model_copy(update={"seed": seed}),
            settings=self.settings.model_copy(update={"seed": seed}),
        )

    @property
    def method(self) -> "type[Strategy]":
        method: type[Strategy] = registry.load("method", self.reference)
        return method

    @property
    def config(self) -> Config:
        return self.method.config_class().model_validate(self.config_values)

    @property
    def stream(self) -> Stream:
        stream = open_stream(self.dataset, self.settings)
        if self.settings.frozen:
            return frozen_stream(stream, self.arithmetic, self.backbone_code)
        return stream

    @property
    def features(self) -> FeatureCache | None:
        stream = self.stream
        return stream.features if isinstance(stream, FrozenStream) else None

    @property
    def frozen_backbone(self) -> FrozenBackbone | None:
        return self.features.backbone if self.features else None

    @property
    def shape(self) -> tuple[int, ...]:
        return open_stream(self.dataset, self.settings).shape

    @property
    def needed_folders(self) -> list[Path]:
        """Those of cilbench's home that must stay while it runs."""
        features = [self.features.folder] if self.features else []
        return [self.dataset.folder, self.base_model.path.parent, *features]

    def prepare(self, device: torch.device) -> None:
        """Refuse to run otherwise than was planned, and have a frozen backbone read the samples."""
        self.arithmetic.check(device)
        self.check_code()
        if self.features:
            self.features.ensure_complete(device)

    @property
    def base_model(self) -> "BaseNetwork":
        sessions = len(self.stream.ends) if self.method.trains_ahead(self.settings) else 1
        return _base_model(self.stream, sessions, self.arithmetic, self.backbone_code)

    @cached_property
    def backbone_code(self) -> str:
        return backbone_digest(str(self.settings.backbone), self.shape)

    @cached_property
    def code(self) -> str:
        return method_digest(self.method, str(self.settings.backbone), self.shape)

    def check_code(self) -> None:
        """A job may wait for hours, and must not file new code's results under the old code."""
        if self.code != method_digest(self.method, str(self.settings.backbone), self.shape):
            raise Unrunnable("Its source or its backbone changed after the command began.")

    @cached_property
    def listing(self) -> Listing:
        """The run's folder is named by all that its results depend on."""
        data = self.dataset.card.model_dump(include={"fingerprint", "features", "synthetic"})
        ids = _ids_digest(self.dataset)
        inputs = [data, ids, self.dataset.view(self.settings.view).digest]
        work = [self.settings.model_dump(), self.config_values, self.code, self.arithmetic]
        return Listing(
            identity=self.identity,
            folder=self.identity.folder(fingerprint([inputs, work])),
            requested=self.requested,
            searched=self.searched,
            definitions=self.definitions,
        )

    def enlist(self, out: Path) -> None:
        if not self.is_trial:
            self.listing.save(out)

    def is_finished(self, out: Path) -> bool:
        return (out / self.listing.folder / RECORD).exists()

    @cached_property
    def workload(self) -> int:
        return self.method.workload(self.config, self.settings, self.stream.training_sizes)


def open_stream(dataset: Dataset, settings: Settings) -> Stream:
    return _stream(dataset, settings, home())


@lru_cache(maxsize=2)
def _stream(dataset: Dataset, settings: Settings, home: Path) -> Stream:
    return Stream(dataset, settings)


def frozen_stream(images: Stream, arithmetic: Arithmetic, code: str) -> FrozenStream:
    """`code` is the backbone's digest. All seeds get the same features, and share one backbone."""
    features = _features(
        dataset=images.dataset,
        view=images.view_name,
        shape=images.shape,
        backbone_name=str(images.settings.backbone),
        code=code,
        pooling=images.settings.frozen_pooling,
        device_type=arithmetic.device_type,
        precision=arithmetic.precision,
    )
    return _frozen_stream(features, images.settings, home())


@lru_cache(maxsize=2)
def _frozen_stream(features: FeatureCache, settings: Settings, home: Path) -> FrozenStream:
    return FrozenStream(features, settings)


_features = lru_cache(maxsize=2)(FeatureCache)


@lru_cache(maxsize=2)
def _base_model(stream: Stream, sessions: int, arithmetic: Arithmetic, code: str) -> "BaseNetwork":
    from ..training.base_model import BaseNetwork

    return BaseNetwork(stream, sessions, arithmetic, code)


@lru_cache(maxsize=2)
def _ids_digest(dataset: Dataset) -> str:
    """Predictions are saved by id, which a fingerprint leaves out."""
    return fingerprint(dataset.samples["id"].tolist())
