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
"""From scaled rows to each one's probability of being malware."""


@dataclass(frozen=True)
class Training:
    """A training fold, scaled. Equal rows have equal `groups`."""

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
    score: Scorer
    features: Positions | None = None
    """The columns that it uses, if not all."""
    network: Network | None = None
    """Two logits from those columns."""
    history: list[dict[str, float]] = field(default_factory=list)
    snapshots: dict[int, Scorer] = field(default_factory=dict)
    """As it was after chosen numbers of epochs."""


class Detector:
    title: ClassVar[str]
    role: ClassVar[str] = "baseline"
    """Or 'proposed', or 'ablation', which `--model all` leaves out."""
    config_class: ClassVar[type[Config]] = Config
    is_saved: ClassVar[bool] = False
    """Whether it is also trained on every row, and saved for `predict`. It then needs a network."""

    def __init__(self, config: Any) -> None:
        self.config = config

    def fit(self, training: Training) -> Fitted:
        raise NotImplementedError
