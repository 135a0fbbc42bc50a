"""Ours: a ridge head on every depth of the backbone, with scores that favour small families."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat
from torch.nn.functional import one_hot

from cilbench import (
    Backbone,
    Config,
    Depths,
    RidgeHead,
    RidgeSums,
    RidgeWidth,
    Samples,
    Strategy,
    infer,
)


class RidgeMalConfig(Config):
    width: RidgeWidth = 8000
    ridge: PositiveFloat = 0.03
    depths: Literal["all", "last"] = "all"
    # A family's scores are scaled by its size to the power of minus this.
    balance: NonNegativeFloat = 0.25


class RidgeMal(Strategy):
    title = "RidgeMal"
    state = ("model", "sums")
    config: RidgeMalConfig

    def start(self, base: Samples) -> None:
        self.model.backbone = depths = Depths(self.backbone(Backbone), self.config.depths)
        depths.centre_on(base)
        self.model.head = RidgeHead(len(depths.centre), self.config.width).to(self.device)
        self.sums = RidgeSums(self.config.width)
        self.learn(base)

    def learn(self, new: Samples) -> None:
        # Scaling the targets, unlike weighting the samples, loses nothing of a large family's fit.
        scale = (new.labels.bincount()[new.labels] / 100) ** -self.config.balance
        targets = one_hot(new.labels, self.seen) * scale[:, None]
        head = self.head(RidgeHead)
        self.sums.add(head, infer(self.model.backbone, new), targets)
        head.weights = self.sums.solve(self.config.ridge)
