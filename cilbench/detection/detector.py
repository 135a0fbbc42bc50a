"""What a detector is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedGroupKFold

from ..config.types import Config
from ..data.blocks import Positions
from ..data.scaling import Rows
from ..nn.network import Network

Scorer = Callable[[Rows], NDArray[np.floating[Any]]]
"""The type of a function from scaled rows to each one's probability of being malware."""


@dataclass(frozen=True)
class Training:
    """What a `Detector` is fitted on: the scaled `rows` of a training fold, and their labels.

    Equal rows have equal `groups`. All randomness should come from `seed`.
    """

    rows: Rows
    is_malware: NDArray[np.int64]
    groups: NDArray[np.int64]
    seed: int
    device: torch.device

    def splits(self, count: int) -> list[tuple[Positions, Positions]]:
        """Stratified folds that never divide a group, or fewer where a class is too small."""
        fewest = min(len(np.unique(self.groups[self.is_malware == label])) for label in (0, 1))
        folds = StratifiedGroupKFold(
            max(2, min(count, fewest)), shuffle=True, random_state=self.seed
        )
        return list(folds.split(self.rows, self.is_malware, self.groups))


@dataclass
class Fitted:
    """What a `Detector` has learned. Only `score`, a `Scorer`, is required."""

    score: Scorer
    features: Positions | None = None
    """The columns that it uses, if not all."""
    network: Network | None = None
    """A network that gives two logits from those columns, if the detector has one."""
    history: list[dict[str, float]] = field(default_factory=list)
    """Its losses and accuracies, epoch by epoch."""
    snapshots: dict[int, Scorer] = field(default_factory=dict)
    """Its scorers as they were after chosen numbers of epochs."""


class Detector:
    """A classifier of malware against benign apps. A subclass gives a `title` and writes `fit`."""

    title: ClassVar[str]
    role: ClassVar[str] = "baseline"
    """"baseline", "proposed", or "ablation", which `--model all` leaves out."""
    config_class: ClassVar[type[Config]] = Config
    """The class of its settings, whose values it finds in `self.config`."""
    is_saved: ClassVar[bool] = False
    """Whether it is also trained on every row, and saved for `predict`. It then needs a network."""

    def __init__(self, config: Any) -> None:
        self.config = config

    def fit(self, training: Training) -> Fitted:
        """Learn from one training fold."""
        raise NotImplementedError
