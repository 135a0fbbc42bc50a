"""A saved model: one safetensors file with a method's state and all that is needed to feed it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import field_validator, model_validator
from safetensors import SafetensorError, safe_open

from .. import registry
from ..config.types import Config
from ..data.samples import Samples
from ..errors import CilbenchError
from ..nn.allocation import AllocationLimit
from ..nn.frozen import FrozenBackbone
from ..nn.network import Backbone, Network, infer
from ..nn.parts import MissingPart, Tensors, assemble, save_tensors, specs_of
from ..running.storage import parse_versioned
from . import format_1
from .encoding import Encoding

MODEL = "model.safetensors"
FROZEN = "_frozen_backbone"
# A part may make tensors that are not saved, such as a projection that comes from a seed.
UNSAVED_VALUES = 2**27


class ModelCard(Config):
    format: Literal[1, 2] = 2
    kind: Literal["incremental", "detector"] = "incremental"
    method: str
    config: dict[str, Any]
    settings: dict[str, Any]
    dataset: str
    synthetic: bool
    encoding: Encoding
    families: list[str]
    threshold: float | None = None
    """Below this confidence, a sample is of no family that the model knows."""
    state: dict[str, Any] = {}
    is_slim: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, card: Any) -> Any:
        return format_1.upgraded_card(card) if card.get("format") == 1 else card

    @field_validator("settings")
    @classmethod
    def _name_the_precision(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """A model with `gpu_precision` has backbones that were saved without one, so in fp32."""
        if "gpu_precision" not in settings:
            return settings
        others = {key: value for key, value in settings.items() if key != "gpu_precision"}
        return others | {"precision": "fp32"}


def save_model(
    path: Path, card: ModelCard, state: dict[str, Any], frozen: FrozenBackbone | None = None
) -> None:
    if frozen:
        state = state | {FROZEN: frozen}
    card = card.model_copy(update={"format": 2, "state": specs_of(state)})
    save_tensors(path, state, {"cilbench": card.model_dump_json()})


@dataclass(frozen=True)
class SavedModel:
    path: Path
    card: ModelCard
    backbone_file: str | None = None

    @classmethod
    def open(cls, path: Path, backbone_file: str | None = None) -> "SavedModel":
        """`path` is a model, or a folder with just one in it."""
        if path.is_dir():
            found = sorted(path.glob("**/*model.safetensors"))
            if len(found) != 1:
                choices = "".join(f"\n  {each}" for each in found[:20])
                raise CilbenchError(f"{path} holds {len(found)} models. Name one.{choices}")
            path = found[0]
        if not path.exists():
            raise CilbenchError(f"The model {path} does not exist.")
        try:
            with safe_open(path, "pt") as file:
                text = (file.metadata() or {}).get("cilbench", "")
        except SafetensorError as error:
            raise CilbenchError(f"{path} is not a model that cilbench saved: {error}") from error
        return cls(path, parse_versioned(ModelCard, text, path), backbone_file)

    def network(self, method: str | None = None) -> Network:
        """The model, once it has been seen to score a sample as its card says that it does."""
        model, encoding = self.load("model", method), self.card.encoding
        with self.refusing_damage():
            blank = torch.zeros(1, *encoding.shape, dtype=torch.uint8)
            scored = infer(model, Samples.of(blank, torch.zeros(1), encoding.decoder())).shape[1]
            if not isinstance(model, Network) or scored != len(set(self.card.families)):
                raise ValueError(f"it scores {scored} families, but does not name as many")
        return model

    def frozen_backbone(self) -> FrozenBackbone | None:
        """What turns an image into the network's input, if the model was trained on features."""
        encoding = self.card.encoding
        if encoding.frozen_shape is None:
            return None
        frozen: FrozenBackbone = self.load(FROZEN)
        with self.refusing_damage():
            if (sum(frozen.widths()),) != encoding.shape:
                raise ValueError("its frozen backbone does not give what its network takes")
        return frozen

    def load(self, name: str, method: str | None = None) -> Any:
        """One entry of the method's state. The method is imported only if its parts are needed."""
        with self.refusing_damage():
            tensors = self.tensors(name)
            spec = self._with_the_users_files(self.card.state[name])
            limit = AllocationLimit(UNSAVED_VALUES + self.path.stat().st_size)
            with suppress(MissingPart), limit:
                return assemble(name, spec, tensors)
            self.method(method)
            with limit:
                return assemble(name, spec, tensors)

    def tensors(self, name: str) -> Tensors:
        with safe_open(self.path, "pt") as file:
            keys = [key for key in file.keys() if key.partition(".")[0] == name]  # noqa: SIM118
            tensors: Tensors = {key: file.get_tensor(key) for key in keys}
        if self.card.format == 1:
            return format_1.upgraded_tensors(tensors, self.card.encoding.scaling)
        return tensors

    def _with_the_users_files(self, spec: Any) -> Any:
        """A model may name a backbone's file, but only the user may have that file run."""
        if isinstance(spec, list):
            return [self._with_the_users_files(each) for each in spec]
        if not isinstance(spec, dict):
            return spec
        if spec.get("part") != Backbone.saved_as:
            return {key: self._with_the_users_files(value) for key, value in spec.items()}
        named, given = spec["arguments"]["name"]["value"], self.backbone_file
        if not registry.is_file(named):
            return spec
        if given is None or registry.name_of(given) != registry.name_of(named):
            raise CilbenchError(
                f"This model needs its backbone. Add --set backbone=path/to/{Path(named).name}."
            )
        return spec | {"arguments": spec["arguments"] | {"name": {"value": given}}}

    @contextmanager
    def refusing_damage(self) -> Iterator[None]:
        """An edited file can make a part's constructor, or torch, fail in any way at all."""
        try:
            yield
        except CilbenchError:
            raise
        except Exception as error:
            reason = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            raise CilbenchError(
                f"{self.path} is damaged or was edited, or its method has changed since it was "
                f"saved ({reason})."
            ) from error

    def method(self, reference: str | None) -> Any:
        """A model names its method, but never a file to run: only the user may do that."""
        kind: registry.Plugin = "detector" if self.card.kind == "detector" else "method"
        if reference is None and self.card.method not in registry.names(kind):
            raise CilbenchError(
                f"This model needs the method '{self.card.method}', which is not installed. "
                f"Install it, or add --method path/to/{self.card.method}.py."
            )
        if reference and registry.name_of(reference) != self.card.method:
            raise CilbenchError(
                f"This model was trained by '{self.card.method}', not by {reference}."
            )
        return registry.load(kind, reference or self.card.method)
