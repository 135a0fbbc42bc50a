"""Resolves a dataset, a protocol and settings into jobs, before any training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from .. import registry
from ..config import memory, merging, protocols
from ..config.merging import Layer
from ..config.plan import Plan
from ..config.search import Searched, SearchSpace, describe_space
from ..config.settings import Settings
from ..data import catalogue
from ..data.building import open_dataset
from ..data.dataset import Dataset
from ..data.stream import Stream
from ..errors import CilbenchError
from ..results.index import Identity
from .execution import Execution
from .jobs import Job, frozen_stream, open_stream
from .leases import Lease
from .provenance import backbone_digest, is_plugin_backbone
from .storage import fingerprint
from .studies import NO_STUDY, Point, Study


@dataclass(frozen=True)
class Setup:
    """A dataset, and the layers of settings that apply to it."""

    dataset: Dataset
    protocol: str
    protocol_layers: list[Layer]
    overrides: Layer
    point: Point = NO_STUDY

    @classmethod
    def of(cls, name: str, protocol: str | Path | None, overrides: Mapping[str, Any]) -> "Setup":
        dataset = open_dataset(name)
        definition = catalogue.named().get(dataset.card.name, {})
        is_image = dataset.view().kind == "image"
        usual = definition.get("protocol", "paper" if is_image else "reference")
        layers = protocols.protocol_layers(protocol or usual, usual)
        return cls(
            dataset, Path(protocol or usual).stem.lower(), layers, merging.flatten(overrides)
        )

    @property
    def name(self) -> str:
        """That of its results folder, unless the user gives one."""
        return f"{self.dataset.card.name}-{self.protocol}"

    @property
    def layers(self) -> list[Layer]:
        return [*self.protocol_layers, self.overrides, self.point.settings]

    @cached_property
    def settings(self) -> Settings:
        return self._settings_for("")

    def _settings_for(self, scope: str) -> Settings:
        """Of the shared settings, only the memory may differ from method to method."""
        shared = merging.shared_part(merging.merged(self.layers))
        chosen = {key: value for key, value in shared.items() if key not in memory.KEYS}
        view = registry.name_of(str(chosen.get("view") or self.dataset.default_view))
        chosen |= memory.last_limit(self.layers, scope) | {"view": view}
        settings = merging.validate(Settings, self._dataset_layer(view) | chosen)
        if settings.frozen:
            self._check_can_be_frozen(view, str(settings.backbone))
        return settings

    def _check_can_be_frozen(self, view: str, backbone: str) -> None:
        if self.dataset.view(view).kind != "image":
            raise CilbenchError(
                f"A frozen backbone reads images, but the view '{view}' of "
                f"{self.dataset.card.name} is a table. Choose another view, or another protocol."
            )
        if not (registry.is_pretrained(backbone) or is_plugin_backbone(backbone)):
            raise CilbenchError(
                f"The backbone {backbone} begins with random weights, so it cannot be frozen. "
                "Name a pretrained one, as in --set backbone=timm/resnet18.a1_in1k."
            )

    def _dataset_layer(self, view: str) -> Layer:
        card = self.dataset.card
        own = merging.flatten(catalogue.named().get(card.name, {}).get("settings"))
        is_image = self.dataset.view(view).kind == "image"
        if is_image != (self.dataset.view().kind == "image"):
            own.pop("backbone", None)
        plan = card.settings.model_dump(include=set(Plan.model_fields))
        return {"backbone": "resnet34" if is_image else "mlp"} | plan | own

    def check_keys(self, methods: Sequence[str]) -> None:
        models = {registry.name_of(m): registry.load("method", m).config_class() for m in methods}
        for layer in self.protocol_layers:
            protocols.check_protocol_keys(layer, models)
        protocols.check_run_keys([*self.overrides, *self.point.settings], models)

    def jobs(self, methods: Sequence[str], execution: Execution, seeds: int = 1) -> list[Job]:
        methods = _distinct(methods)
        self.check_keys(methods)
        jobs = [self._job(method, execution) for method in methods]
        return [job.with_seed(self.settings.seed + n) for n in range(seeds) for job in jobs]

    def ready_stream(self, execution: Execution) -> Stream:
        """The stream as a method sees it. A frozen backbone reads the samples now, if it must."""
        stream = Stream(self.dataset, self.settings)
        if not self.settings.frozen:
            return stream
        code = backbone_digest(str(self.settings.backbone), stream.shape)
        frozen = frozen_stream(stream, execution.arithmetic(stream), code)
        with Lease([self.dataset.folder, frozen.features.folder]):
            frozen.features.ensure_complete(execution.devices[0])
        return frozen

    def at_points_of(self, study: Study) -> list["Setup"]:
        return [replace(self, point=point) for point in study.points(self.dataset.card.views)]

    def _job(self, reference: str, execution: Execution) -> Job:
        name, method = registry.name_of(reference), registry.load("method", reference)
        model, settings = method.config_class(), self._settings_for(merging.scope(name))
        *defaults, own, studied = (merging.method_part(layer, name, model) for layer in self.layers)
        config = merging.validate(model, merging.merged([*defaults, own, studied]))
        stream = open_stream(self.dataset, settings)
        method.check_memory(settings, len(stream.families))
        if settings.drift:
            method.check_takes_known_families()
        changes = self.shared_changes(settings, stream)
        changes |= merging.spell_values(config, own.keys() - studied)
        identity = Identity(
            dataset=self.dataset.card.name,
            protocol=self.protocol,
            method=name,
            changes=dict(sorted(changes.items())),
            study=self.point.study,
            levels=self.point.levels,
            studied=self.point.studied,
            place=self.point.place,
            seed=settings.seed,
        )
        arithmetic = execution.arithmetic(stream)
        values = config.model_dump(mode="json")
        searched = self._searched(name, method.search_space, own | studied)
        return Job(
            identity,
            reference,
            values,
            settings,
            self.dataset,
            arithmetic,
            searched,
            self._definitions(name),
        )

    def _definitions(self, method: str) -> dict[str, str]:
        """Digests of the protocol's shared keys, of each method's section, and of the study.

        They tell a results folder which of its other runs an edit to those files has outdated.
        """
        parts: dict[str, list[Any]] = {"": []}
        parts |= {merging.scope(name): [] for name in (*registry.names("method"), method)}
        for number, layer in enumerate(self.protocol_layers):
            for key, value in sorted(layer.items()):
                section, dot, _ = key.partition(".")
                part = f"{section}." if dot and section != "base" else ""
                parts.setdefault(part, []).append([number, key, str(value)])
        parts[f"{self.point.study}/"] = [self.point.grid]
        return {part: fingerprint(content) for part, content in parts.items()}

    def _searched(self, name: str, declared: SearchSpace, overridden: Layer) -> Searched:
        """What a protocol that `tune` wrote says of the method."""
        layer, prefix = merging.merged(self.protocol_layers), f"searched.{merging.scope(name)}"
        if f"{prefix}trials" not in layer:
            return Searched(space=describe_space(declared))
        space = {
            key.removeprefix(f"{prefix}space."): str(value)
            for key, value in layer.items()
            if key.startswith(f"{prefix}space.") and key.rpartition(".")[2] not in overridden
        }
        found = {key: layer[prefix + key] for key in ("trials", "dataset") if prefix + key in layer}
        return merging.validate(Searched, found | {"space": space})

    def shared_changes(self, settings: Settings, stream: Stream) -> dict[str, str]:
        """What a run's name says of its shared settings: those that `--set` or its method moved."""
        given = merging.shared_part(self.overrides).keys() - {"seed", *self.point.settings}
        changes = merging.spell_values(settings, given - set(memory.KEYS))
        if "image_size" in changes and stream.holds_images:
            changes["image_size"] = str(stream.shape[0])
        is_its_own = settings.memory_as_typed != self.settings.memory_as_typed
        if is_its_own or given.intersection(memory.KEYS):
            changes |= settings.memory_as_typed
        return changes


def _distinct(methods: Sequence[str]) -> list[str]:
    """Runs are filed under their method's name, so two files of one name would be taken for one."""
    by_name: dict[str, str] = {}
    for method in methods:
        first = by_name.setdefault(registry.name_of(method), method)
        if registry.load("method", first) is not registry.load("method", method):
            raise CilbenchError(f"{first} and {method} have the same name. Rename one of them.")
    return list(by_name.values())
