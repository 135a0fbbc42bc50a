"""Ours: a ridge head on every depth of the backbone, with scores that favour small families."""

from typing import Literal

import torch
from pydantic import NonNegativeFloat, PositiveFloat

from cilbench import (
    Backbone,
    Config,
    Depths,
    LeverageHead,
    Range,
    RidgeFactor,
    RidgeHead,
    RidgeWidth,
    Samples,
    Strategy,
    affordable_width,
    infer,
    updated_sizes,
)
from cilbench.methods.acil import fit_head

# However large the others are, a family of this size is fitted well and needs little boost.
AMPLE_SIZE = 200


class RidgeMalConfig(Config):
    width: RidgeWidth = 5400
    ridge: PositiveFloat = 0.05
    depths: Literal["all", "last"] = "all"
    # The scores of a family of n samples are scaled by n^-balance (1 + boost * typical size / n).
    balance: NonNegativeFloat = 0.1
    boost: NonNegativeFloat = 0.3


class RidgeMal(Strategy):
    title = "RidgeMal"
    state = ("model", "sums", "sizes")
    takes_known_families = True
    fixed_at_start = ("width", "ridge", "depths")
    search_space = {
        "ridge": Range(1e-3, 10.0, log=True),
        "balance": Range(0.0, 0.5),
        "boost": Range(0.0, 1.0),
    }
    config: RidgeMalConfig
    sums: RidgeFactor
    sizes = torch.zeros(0, dtype=torch.long)

    def start(self, base: Samples) -> None:
        self.model.backbone = depths = Depths(self.backbone(Backbone), self.config.depths)
        depths.centre_on(base)
        width = affordable_width(self, LeverageHead, self.config.width)
        head = LeverageHead(len(depths.centre), width, self.settings.seed)
        self.model.head = head.to(self.device)
        self.sums = RidgeFactor(width, self.config.ridge)
        self.learn(base)

    def learn(self, new: Samples) -> None:
        head = self.head(RidgeHead)
        self.sizes = updated_sizes(self.sizes, new.labels, self.old)
        self.sums = RidgeFactor.resumed(self.sums, self.config.ridge)
        fit_head(self, self.sums, infer(self.model.backbone, new), new.labels)
        # Scaling the scores, unlike weighting the samples, loses nothing of a large family's fit.
        scale = (self.sizes / 100) ** -self.config.balance
        if isinstance(head, LeverageHead):
            typical_size = self.sizes.median().clamp(max=AMPLE_SIZE)
            scale *= 1 + self.config.boost * typical_size / self.sizes
            head.fit_confidence(self.sums)
        else:
            # The families of a format 1 model have their scale in the sums already, and no boost.
            scale[self.sizes == 0] = 1
        head.weights *= scale.to(self.device)
