"""The base model's features: computed once, kept beside its weights, and read by every method."""

from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from time import perf_counter

import torch
from safetensors import safe_open
from torch import Tensor, nn

from ..data.samples import Samples
from ..data.stream import Stream
from ..data.twins import digest
from ..nn.compiling import has_hooks
from ..nn.network import Backbone, infer_anew, known_outputs
from ..nn.parts import save_tensors
from ..running.cache import Entry
from ..running.context import holding

NO_BLOCK = -1


class BaseFeatures:
    """Rows are computed in blocks that the stream alone decides, each when it is first needed.

    So a row's features have the same bits whichever method asks for them first.
    `seconds_spared` is how much longer the answers would have taken without the cache.
    """

    def __init__(self, stream: Stream, backbone: Backbone, entry: Entry, about: str) -> None:
        self.backbone, self.entry, self.about = backbone, entry, about
        self.blocks: list[Samples] = []
        self.block_of = torch.full([len(stream.dataset.samples)], NO_BLOCK)
        self.place_of = torch.zeros_like(self.block_of)
        for session in stream.sessions:
            self._add_block(session.train)
            self._add_block(session.test)
        for session in stream.sessions:
            self._add_block(session.unknown)
        self.seconds_spared = 0.0

    def _add_block(self, samples: Samples) -> None:
        block = samples[self.block_of[samples.rows] == NO_BLOCK]
        if len(block):
            self.block_of[block.rows] = len(self.blocks)
            self.place_of[block.rows] = torch.arange(len(block))
            self.blocks.append(block)

    def in_use(self) -> AbstractContextManager[None]:
        """Within it, `infer` takes the base backbone's features from here."""
        return holding(known_outputs, self._features)

    def _features(self, module: nn.Module, samples: Samples) -> Tensor | None:
        first = self.blocks[0]
        if samples.array is not first.array or samples.decode != first.decode:
            return None
        numbers = self.block_of[samples.rows]
        if NO_BLOCK in numbers or not self._is_the_base_backbone(module):
            return None
        features = torch.empty(len(samples), self.backbone.width)
        for number in numbers.unique().tolist():
            block, seconds = self._read(number, module)
            positions = (numbers == number).nonzero().flatten()
            for some in positions.split(8192):
                features[some] = block.index_select(0, self.place_of[samples.rows[some]])
            self.seconds_spared += seconds * len(positions) / len(block)
        return features

    def _is_the_base_backbone(self, module: nn.Module) -> bool:
        if type(module) is not Backbone or module.precision != self.backbone.precision:
            return False
        own, base = module.state_dict(), self.backbone.state_dict()
        return (
            own.keys() == base.keys()
            and all(own[name].cpu().equal(base[name]) for name in base)
            and repr(module) == repr(self.backbone)
            and not has_hooks(module)
        )

    def _read(self, number: int, module: nn.Module) -> tuple[Tensor, float]:
        """A block's features, and how long they took to compute."""
        path = self._paths[number]
        if not path.exists():
            began = perf_counter()
            self._compute(number, module)
            self.seconds_spared -= perf_counter() - began
        with safe_open(path, "pt") as file:
            return file.get_tensor("features"), float(file.metadata()["seconds"])

    def _compute(self, number: int, module: nn.Module) -> None:
        # A backbone that draws random numbers must leave the same ones, cached or not.
        with self.entry.writing(self.about), torch.random.fork_rng(devices=[]):
            if not self._paths[number].exists():
                began = perf_counter()
                features = infer_anew(module, self.blocks[number])
                seconds = {"seconds": str(perf_counter() - began)}
                save_tensors(self._paths[number], {"features": features}, seconds)

    @cached_property
    def _paths(self) -> list[Path]:
        names = (f"features-{digest(block.rows.numpy())}.safetensors" for block in self.blocks)
        return [self.entry.folder / name for name in names]
