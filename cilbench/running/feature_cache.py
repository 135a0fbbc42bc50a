"""What a frozen backbone makes of a dataset's images: read once, and shared by every run."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..config.settings import Pooling
from ..config.types import Config
from ..data.dataset import Dataset
from ..data.resize import resize
from ..errors import CilbenchError
from ..nn.frozen import FrozenBackbone
from ..nn.precision import Precision
from .cache import Entry
from .devices import working_on
from .initial_weights import initial_backbone
from .progress import progress_bar
from .storage import clear_partial_files, fingerprint, sync, write_text

FEATURES, UNFINISHED, PROGRESS = "features.npy", "unfinished.npy", "progress.json"
SECONDS_BETWEEN_SAVES = 5
BATCHES_PER_BLOCK = 16


class _Progress(Config):
    """How many rows are safely on the disk, and how long they took."""

    rows: int = 0
    seconds: float = 0


@dataclass(frozen=True)
class FeatureCache:
    """A row of features for each row of the dataset. `code` is the backbone's digest."""

    dataset: Dataset
    view: str
    shape: tuple[int, ...]
    backbone_name: str
    code: str
    pooling: Pooling
    device_type: str
    precision: Precision

    @cached_property
    def key(self) -> str:
        images = self.dataset.view(self.view).digest, self.shape
        return fingerprint([images, self.code, self.pooling, self.device_type, self.precision])

    @property
    def folder(self) -> Path:
        return Entry.of("features", self.key).folder

    @property
    def is_complete(self) -> bool:
        return (self.folder / FEATURES).exists() and (self.folder / PROGRESS).exists()

    @cached_property
    def backbone(self) -> FrozenBackbone:
        shape = FrozenBackbone.shape_for(self.shape)
        backbone = initial_backbone(self.backbone_name, shape, self.precision)
        return FrozenBackbone(backbone, self.pooling)

    @cached_property
    def widths(self) -> list[int]:
        return self.backbone.widths()

    @property
    def seconds_per_sample(self) -> float:
        """How long the backbone took to read one, whenever that was."""
        progress = self._progress()
        return progress.seconds / progress.rows

    def array(self) -> NDArray[np.float32]:
        features: NDArray[np.float32] = np.load(self.folder / FEATURES, mmap_mode="r")
        return features

    def ensure_complete(self, device: torch.device) -> None:
        if self.is_complete:
            return
        about = (
            f"features: {self.dataset.card.name}, {self.view} at {self.shape[0]}x{self.shape[1]}, "
            f"{self.backbone_name}, {self.precision}"
        )
        with Entry(self.folder).writing(about), working_on(device):
            if not self.is_complete:
                clear_partial_files(self.folder)
                self._append_the_rest(device)
                (self.folder / UNFINISHED).replace(self.folder / FEATURES)

    def _append_the_rest(self, device: torch.device) -> None:
        total, width = len(self.dataset.samples), sum(self.widths)
        header, row_bytes = _npy_header(total, width), width * np.float32().itemsize
        with (self.folder / UNFINISHED).open("ab") as file:
            before = self._progress()
            if file.tell() < len(header) + before.rows * row_bytes or not before.rows:
                before = self._save(_Progress())
                file.truncate(0)
                file.write(header)
            # What came after the last save may not have reached the disk whole.
            file.truncate(len(header) + before.rows * row_bytes)
            rows, began = before.rows, perf_counter()
            saved_at = began
            with progress_bar(f"{self.backbone_name} reads the samples", total - rows) as bar:
                for block in self._blocks(rows, device):
                    file.write(block.tobytes())
                    bar.update(len(block))
                    rows, now = rows + len(block), perf_counter()
                    if rows == total or now - saved_at >= SECONDS_BETWEEN_SAVES:
                        sync(file)
                        self._save(_Progress(rows=rows, seconds=before.seconds + now - began))
                        saved_at = now

    def _blocks(self, first: int, device: torch.device) -> Iterator[NDArray[np.float32]]:
        backbone = self.backbone.to(device)
        size = BATCHES_PER_BLOCK * backbone.batch_size
        try:
            for start in range(first, len(self.dataset.samples), size):
                # Mapped anew for each block, so that the images do not stay in memory.
                images = np.array(self.dataset.inputs(self.view)[start : start + size])
                features = backbone.read(torch.from_numpy(resize(images, self.shape[0])))
                if not features.isfinite().all():
                    raise CilbenchError(
                        f"The backbone {self.backbone_name} gives features that are NaN or "
                        "infinite. Check its weights."
                    )
                yield features.numpy()
        finally:
            backbone.cpu()

    def _progress(self) -> _Progress:
        path = self.folder / PROGRESS
        return _Progress.model_validate_json(path.read_bytes()) if path.exists() else _Progress()

    def _save(self, progress: _Progress) -> _Progress:
        write_text(self.folder / PROGRESS, progress.model_dump_json())
        return progress


def _npy_header(rows: int, width: int) -> bytes:
    header = io.BytesIO()
    layout: dict[str, Any] = {"descr": "<f4", "fortran_order": False, "shape": (rows, width)}
    np.lib.format.write_array_header_1_0(header, layout)
    return header.getvalue()
