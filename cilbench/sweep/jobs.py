"""A job is one method on one stream. This resolves a request into jobs, before any training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from .. import layers, registry
from ..config import Config, Plan, Settings
from ..data import catalogue
from ..data.building import open_dataset
from ..data.dataset import Dataset
from ..data.stream import Stream
from ..errors import CilbenchError
from ..results.runs import RECORD, Identity, Listing
from ..sources import method_digest
from ..storage import fingerprint
from ..training.base_model import BaseModel
from ..training.strategy import Strategy
from .studies import NO_STUDY, Point, Study


@dataclass(frozen=True)
class Job:
    identity: Identity
    reference: str
    """The method's name, or the path of its file."""
    config_values: dict[str, Any]
    settings: Settings
    dataset_fingerprint: str

    @property
    def method(self) -> type[Strategy]:
        method: type[Strategy] = registry.load("method", self.reference)
        return method

    @property
    def config(self) -> Config:
        return self.method.config_class().model_validate(self.config_values)

    @property
    def stream(self) -> Stream:
        return _stream(self.identity.dataset, self.dataset_fingerprint, self.settings)

    @property
    def base_model(self) -> BaseModel:
        return _base_model(
            self.stream, self.stream.ends[-1 if self.method.base_model_sees_all else 0]
        )

    @cached_property
    def code(self) -> str:
        return method_digest(self.method, str(self.settings.backbone))

    def check_code(self) -> None:
        """A job may wait for hours, and must not file new code's results under the old code."""
        if self.code != method_digest(self.method, str(self.settings.backbone)):
            raise CilbenchError("Its source was edited after the command began.")

    @cached_property
    def listing(self) -> Listing:
        """The run's folder is named by all that its results depend on."""
        data = self.stream.dataset.card.model_dump(include={"fingerprint", "features", "synthetic"})
        key = fingerprint([data, self.settings.model_dump(), self.config_values, self.code])
        name = self.identity
        return Listing(
            identity=name, folder=f"runs/{name.dataset}-{name.method}-seed{name.seed}-{key}"
        )

    def is_finished(self, out: Path) -> bool:
        return (out / self.listing.folder / RECORD).exists()

    @cached_property
    def workload(self) -> int:
        return self.method.workload(self.config, self.settings, self.stream.training_sizes)


@lru_cache(maxsize=2)
def _stream(name: str, dataset_fingerprint: str, settings: Settings) -> Stream:
    dataset = Dataset.open(name)
    if dataset.card.fingerprint != dataset_fingerprint:
        raise CilbenchError(f"{name} was rebuilt while this ran. Repeat the command.")
    return Stream(dataset, settings)


_base_model = lru_cache(maxsize=2)(BaseModel)


@dataclass(frozen=True)
class Setup:
    """A dataset, and the layers of settings that apply to it."""

    dataset: Dataset
    protocol: str
    defaults: layers.Layer
    overrides: layers.Layer
    point: Point = NO_STUDY

    @classmethod
    def of(cls, name: str, protocol: str | Path | None, overrides: Mapping[str, Any]) -> "Setup":
        # The dataset may have been rebuilt since an earlier request in this process.
        _stream.cache_clear()
        dataset = open_dataset(name)
        definition = catalogue.named().get(dataset.card.name, {})
        usual = definition.get("protocol", "paper" if dataset.holds_images else "reference")
        defaults = (
            {"backbone": "resnet34" if dataset.holds_images else "mlp"}
            | dataset.card.settings.model_dump(include=set(Plan.model_fields))
            | layers.flatten(definition.get("settings"))
            | layers.protocol_layer(protocol or usual, usual)
        )
        return cls(
            dataset, Path(protocol or usual).stem.lower(), defaults, layers.flatten(overrides)
        )

    @property
    def _layers(self) -> tuple[layers.Layer, ...]:
        return self.defaults, self.overrides, self.point.settings

    @cached_property
    def settings(self) -> Settings:
        return layers.validate(
            Settings, layers.shared_part(self.defaults | self.overrides | self.point.settings)
        )

    def jobs(self, methods: Sequence[str], seeds: int = 1) -> list[Job]:
        if seeds < 1:
            raise CilbenchError("--seeds must be at least 1.")
        methods = list({registry.name_of(method): method for method in methods}.values())
        models = {registry.name_of(m): registry.load("method", m).config_class() for m in methods}
        for layer in self._layers:
            layers.check_keys(layer, models)
        seed = self.settings.seed
        return [self._job(method, seed + offset) for offset in range(seeds) for method in methods]

    def study_jobs(self, study: Study, methods: Sequence[str], seeds: int) -> list[Job]:
        if not (methods or study.methods):
            raise CilbenchError(f"The study {study.name} names no methods. Add --method NAME.")
        setups = [replace(self, point=point) for point in study.points()]
        return [job for setup in setups for job in setup.jobs(methods or study.methods, seeds)]

    def _job(self, reference: str, seed: int) -> Job:
        name, method = registry.name_of(reference), registry.load("method", reference)
        model = method.config_class()
        defaults, own, studied = (layers.method_part(layer, name, model) for layer in self._layers)
        config = layers.validate(model, defaults | own | studied)
        shared = layers.shared_part(self.overrides).keys() - {"seed", *self.point.settings}
        changes = layers.spell_values(self.settings, shared) | layers.spell_values(
            config, own.keys() - studied
        )
        card = self.dataset.card
        method.check_memory(
            self.settings, len(_stream(card.name, card.fingerprint, self.settings).families)
        )
        identity = Identity(
            dataset=card.name,
            protocol=self.protocol,
            method=name,
            changes=dict(sorted(changes.items())),
            study=self.point.study,
            levels=self.point.levels,
            studied=self.point.studied,
            place=self.point.place,
            seed=seed,
        )
        settings = self.settings.model_copy(update={"seed": seed})
        return Job(identity, reference, config.model_dump(mode="json"), settings, card.fingerprint)
