"""Ridge regression on random features, exact whatever the order (Zhuang et al., 2022)."""

from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from cilbench import (
    Config,
    LinearHead,
    Range,
    RidgeFactor,
    RidgeHead,
    RidgeWidth,
    Samples,
    Strategy,
    affordable_width,
    infer,
    narrow_to_budget,
)


class ACILConfig(Config):
    width: RidgeWidth = 8000
    ridge: PositiveFloat = 1
    # A sample weighs its family's size in the session to the power of minus this.
    weighting: NonNegativeFloat = 0


class ACIL(Strategy):
    title = "ACIL"
    state = ("model", "sums")
    takes_known_families = True
    fixed_at_start = ("width", "ridge")
    search_space = {
        "ridge": Range(1e-2, 1e3, log=True),
        "weighting": Range(0.0, 1.0),
    }
    config: ACILConfig
    sums: RidgeFactor

    def start(self, base: Samples) -> None:
        features = self.head(LinearHead).width
        width = affordable_width(self, RidgeHead, self.config.width)
        # A projection that is drawn from the seed takes nothing from a budget.
        seed = self.settings.seed if self.settings.memory_bytes else None
        self.model.head = RidgeHead(features, width, seed).to(self.device)
        self.sums = RidgeFactor(width, self.config.ridge)
        self.learn(base)

    def learn(self, new: Samples) -> None:
        features = infer(self.model.backbone, new)
        # Against a family of 100, so that weighting leaves the ridge's strength about the same.
        weights = (new.labels.bincount()[new.labels] / 100) ** -self.config.weighting
        self.sums = RidgeFactor.resumed(self.sums, self.config.ridge)
        fit_head(self, self.sums, features, new.labels, weights)


def fit_head(
    method: Strategy,
    sums: RidgeFactor,
    features: Tensor,
    labels: Tensor,
    weights: Tensor | None = None,
) -> None:
    """Add these samples to the regression, and give the method's ridge head its solution."""
    head = method.head(RidgeHead)
    # An Apple GPU has no double precision, which the sums may come to need.
    sums.to("cpu" if method.device.type == "mps" else method.device)
    sums.add(head.expand, features, labels, weights)
    narrow_to_budget(method, sums)
    head.weights = sums.solve().to(method.device)
