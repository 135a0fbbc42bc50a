"""The model of session 0: trained once, cached, and shared by every method."""

import copy
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from time import perf_counter
from typing import cast

import torch
from avalanche.core import SupervisedPlugin
from safetensors import safe_open
from safetensors.torch import load_file

from ..data.samples import Samples
from ..data.stream import Stream
from ..data.twins import digest
from ..nn.compiling import Compiler
from ..nn.heads import LinearHead
from ..nn.network import Backbone, Network
from ..nn.parts import save_tensors
from ..running.arithmetic import Arithmetic
from ..running.cache import Entry
from ..running.storage import fingerprint
from .base_features import BaseFeatures
from .benchmark import Experience, lone_experience
from .checkpoints import EpochCheckpoints, clear_checkpoints
from .loop import Loop, compiler_for
from .stage import Stage


class _BaseTraining(Loop):
    def stages(self, experience: Experience) -> Iterator[Stage]:
        yield Stage(experience.samples, self.settings.base)


@dataclass
class BaseNetwork:
    """A backbone and a linear head, trained on a stream's first sessions.

    `code` is the backbone's digest, which covers any weights that it starts from.
    """

    stream: Stream
    sessions: int
    arithmetic: Arithmetic
    code: str

    @property
    def families(self) -> int:
        return self.stream.ends[self.sessions - 1]

    @cached_property
    def path(self) -> Path:
        """Named by all that the weights depend on."""
        stream, settings = self.stream, self.stream.settings
        table = stream.train_table[stream.train_table["session"] < self.sessions]
        key = fingerprint(
            {
                "inputs": stream.inputs_key,
                "rows": [digest(table.index.to_numpy()), digest(table["label"].to_numpy())],
                "backbone": [settings.backbone, self.code],
                "recipe": [settings.base.model_dump(), settings.batch_size, settings.seed],
                "arithmetic": self.arithmetic,
            }
        )
        return Entry.of("base-models", key).folder / "weights.safetensors"

    @cached_property
    def compiler(self) -> Compiler | None:
        """The methods that start from this model use it too."""
        return compiler_for(self.stream.settings, self.arithmetic.compiles)

    @property
    def workload(self) -> int:
        return sum(self.stream.training_sizes[: self.sessions]) * self.stream.settings.base.epochs

    @property
    def about(self) -> str:
        """What `cilbench cache` says of it."""
        settings = self.stream.settings
        return (
            f"base model: {self.stream.dataset.card.name}, {settings.backbone}, "
            f"{self.families} families, seed {settings.seed}"
        )

    @property
    def seconds(self) -> float:
        """How long its training took, whenever that was."""
        with safe_open(self.path, "pt") as file:
            return float(file.metadata()["seconds"])

    def ensure_trained(
        self, device: torch.device, plugins: Sequence[SupervisedPlugin] = ()
    ) -> None:
        with Entry(self.path.parent).writing(self.about) as folder:
            if not self.path.exists():
                began = perf_counter()
                sessions = self.stream.sessions[: self.sessions]
                samples = reduce(operator.add, (session.train for session in sessions))
                network = self.trained_on(samples, device, plugins, EpochCheckpoints(folder))
                seconds = str(perf_counter() - began)
                save_tensors(self.path, network.state_dict(), {"seconds": seconds})
            clear_checkpoints(folder)

    def trained_on(
        self,
        samples: Samples,
        device: torch.device,
        plugins: Sequence[SupervisedPlugin] = (),
        checkpoints: EpochCheckpoints | None = None,
    ) -> Network:
        network, settings = self._untrained(), self.stream.settings
        loop = _BaseTraining(
            model=network, settings=settings, device=device, plugins=plugins, evaluator=None
        )
        loop.checkpoints = checkpoints
        loop.compiler = self.compiler
        loop.train(lone_experience(range(self.families), samples))
        return network

    @cached_property
    def features(self) -> BaseFeatures:
        backbone = cast(Backbone, self._trained.backbone)
        return BaseFeatures(self.stream, backbone, Entry(self.path.parent), self.about)

    def load(self) -> Network:
        """A copy of its own for the caller."""
        return copy.deepcopy(self._trained)

    @cached_property
    def _trained(self) -> Network:
        """Kept, because initialising a ResNet takes several times as long as copying one."""
        network = self._untrained()
        network.load_state_dict(load_file(self.path))
        return network

    def _untrained(self) -> Network:
        torch.manual_seed(self.stream.settings.seed)
        stream = self.stream
        backbone = Backbone(stream.trained_backbone, stream.input_shape, self.arithmetic.precision)
        return Network(backbone, LinearHead(backbone.width, self.families))
