"""An Avalanche plugin that writes training curves for TensorBoard."""

from pathlib import Path
from typing import Any

import torch
from avalanche.core import SupervisedPlugin
from torch.utils.tensorboard import SummaryWriter


class Curves(SupervisedPlugin):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder

    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self.writer: SummaryWriter | None = None

    def before_training_epoch(self, strategy: Any, **kwargs: Any) -> None:
        self.totals, self.count = torch.zeros(2, device=strategy.device), 0

    def after_training_iteration(self, strategy: Any, **kwargs: Any) -> None:
        correct = (strategy.mb_output.argmax(dim=1) == strategy.mb_y).sum()
        self.totals += torch.stack(
            [strategy.loss.detach().sum() * len(strategy.mb_y), 100.0 * correct]
        )
        self.count += len(strategy.mb_y)

    def after_training_epoch(self, strategy: Any, **kwargs: Any) -> None:
        self.writer = self.writer or SummaryWriter(self.folder)
        session = strategy.experience.current_experience
        for name, value in zip(("loss", "accuracy"), self.totals / self.count, strict=True):
            self.writer.add_scalar(f"{name}/session {session}", value, strategy.epochs_in_session)

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        if self.writer:
            self.writer.close()
