"""Reads the files that a saved model is to score or learn, exactly as its dataset was read."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from .. import registry
from ..config.building import BuildSettings
from ..config.reading import TableSettings
from ..data.arrays import column_order
from ..data.blocks import read_blocks
from ..data.corpus import NewFiles, NewSamples, Reader, Source
from ..data.readers import reader_for
from ..data.resize import resize
from ..data.samples import Samples
from ..data.views import READY_MADE_IMAGES, TABLE, load_view
from ..errors import CilbenchError
from ..nn.frozen import FrozenBackbone
from ..nn.network import device_of
from ..running.devices import working_on
from .saved import ModelCard


class NewFileSettings(TableSettings):
    view: str | None = None
    """The file of the model's view or, if its images came ready-made, the view that made them."""
    backbone: str | None = None
    """The file of the model's backbone, if it came as one."""


@dataclass(frozen=True)
class NewSampleReader:
    card: ModelCard
    settings: NewFileSettings
    families: Sequence[str] = ()

    def read(self, path: Path) -> tuple[list[str], Samples, list[str]]:
        """The ids, the samples without labels, and the families that the files give them."""
        encoding, batches = self.card.encoding, list(self._batches(path))
        ids = [name for batch in batches for name in batch.ids]
        families = [name for b in batches for name in b.families or [""] * len(b.ids)]
        none = np.zeros((0, *(encoding.image_shape or encoding.shape)), np.uint8)
        arrays = [batch.inputs for batch in batches] or [none]
        if batches and encoding.image_shape:
            arrays = [resize(images, encoding.image_shape[0]) for images in arrays]
        array = torch.from_numpy(np.concatenate(arrays))
        if array.dtype == torch.float64:
            array = array.float()
        labels = torch.zeros(len(ids), dtype=torch.long)
        return ids, Samples.of(array, labels, encoding.decoder()), families

    def read_all(self, paths: Sequence[Path]) -> tuple[list[str], Samples]:
        parts = [self.read(path) for path in paths]
        return [name for ids, _, _ in parts for name in ids], joined([s for _, s, _ in parts])

    def _batches(self, path: Path) -> Iterator[NewSamples]:
        encoding = self.card.encoding
        own = self._plugin_reader()
        if own and path.exists() and (own.accepts(path) or "reader" in encoding.build_settings):
            return self._read_as_corpus(own, path)
        name, reader = reader_for(path, is_corpus=False)
        if reader.read_new is None:
            raise CilbenchError(
                f"{path} is for the reader '{name}', but this model's data was not."
            )
        if own and reader.last_resort and encoding.view == TABLE:
            raise CilbenchError(f"{path} is nothing that the reader '{encoding.reader}' reads.")
        # Only a detector's columns are looked up in APKs.
        may_look_up = self.card.kind == "detector" or not reader.last_resort
        files = NewFiles(
            path,
            self.settings,
            self._view,
            encoding.stored_shape,
            encoding.features,
            encoding.indicators if may_look_up else (),
            self.families,
        )
        return reader.read_new(files)

    def _plugin_reader(self) -> Reader | None:
        """The dataset's reader, if it encoded the samples in a way that no other reader knows."""
        encoding = self.card.encoding
        if encoding.view not in (READY_MADE_IMAGES, TABLE) or not encoding.reader:
            return None
        if encoding.reader not in registry.names("reader"):
            raise CilbenchError(f"This model needs the reader '{encoding.reader}'. Install it.")
        reader: Reader = registry.load("reader", encoding.reader)
        return None if reader.read_new else reader

    def _read_as_corpus(self, reader: Reader, path: Path) -> Iterator[NewSamples]:
        encoding = self.card.encoding
        given = self.settings.model_dump(exclude_unset=True, exclude={"view", "backbone"})
        given |= {"password": self.settings.password}
        settings = BuildSettings.model_validate(encoding.build_settings | given)
        with tempfile.TemporaryDirectory() as workspace:
            corpus = reader.read(Source(path, (), settings, Path(workspace)))
            if corpus.samples.empty or isinstance(corpus.inputs, Mapping):
                return
            inputs = np.concatenate([*read_blocks(corpus.inputs, corpus.samples.index.to_numpy())])
        if encoding.image_shape:
            inputs = resize(inputs, encoding.stored_shape[0])
        else:
            order, names = column_order(corpus.features, inputs.shape[1])
            if names != encoding.features:
                raise CilbenchError(f"{path} has other features than the model was trained on.")
            inputs = inputs[:, order]
        ids, families = (corpus.samples[name].astype(str).tolist() for name in ("id", "family"))
        yield NewSamples(ids, inputs, families)

    @cached_property
    def _view(self) -> str:
        """A model names its view, but never a file to run: only the user may do that."""
        encoding, given = self.card.encoding, self.settings.view
        if encoding.view == READY_MADE_IMAGES and given:
            if load_view(given).view.kind != "image":
                raise CilbenchError(f"This model takes images, and the view {given} is none.")
            return given
        if given and registry.name_of(given) != encoding.view:
            raise CilbenchError(f"This model takes the view {encoding.view}, not {given}.")
        if encoding.view in (READY_MADE_IMAGES, TABLE):
            return encoding.view
        if not given and encoding.view not in registry.names("view"):
            raise CilbenchError(
                f"This model needs the view '{encoding.view}', which is not installed. "
                f"Install it, or add --set view=path/to/{encoding.view}.py."
            )
        reference = given or encoding.view
        if encoding.view_code not in ("", load_view(reference).code):
            raise CilbenchError(
                f"The view {reference} has changed since this model's dataset was built, so it may "
                "encode otherwise. Use it as it was, or build and train again."
            )
        return reference


def read_by(frozen: FrozenBackbone | None, samples: Samples) -> Samples:
    """The samples with features in place of their images, if the model has a frozen backbone."""
    if frozen is None:
        return samples
    with working_on(device_of(frozen)):
        return Samples.of(frozen.read(samples.raw()), samples.labels, samples.decode)


def joined(parts: Sequence[Samples]) -> Samples:
    if not any(map(len, parts)):
        raise CilbenchError("None of the files holds a readable sample.")
    array, labels = [part.raw() for part in parts], [part.labels for part in parts]
    return Samples.of(torch.cat(array), torch.cat(labels), parts[0].decode)
