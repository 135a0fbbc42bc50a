"""Ridge regression on random features, exact whatever the order (Zhuang et al., 2022)."""

from pydantic import NonNegativeFloat, PositiveFloat
from torch.nn.functional import one_hot

from cilbench import Config, LinearHead, RidgeHead, RidgeSums, RidgeWidth, Samples, Strategy, infer


class ACILConfig(Config):
    width: RidgeWidth = 8000
    ridge: PositiveFloat = 1
    # A sample weighs its family's size to the power of minus this.
    weighting: NonNegativeFloat = 0


class ACIL(Strategy):
    title = "ACIL"
    state = ("model", "sums")
    config: ACILConfig

    def start(self, base: Samples) -> None:
        features = self.head(LinearHead).width
        self.model.head = RidgeHead(features, self.config.width).to(self.device)
        self.sums = RidgeSums(self.config.width)
        self.learn(base)

    def learn(self, new: Samples) -> None:
        head, features = self.head(RidgeHead), infer(self.model.backbone, new)
        # Against a family of 100, so that weighting leaves the ridge's strength about the same.
        weights = (new.labels.bincount()[new.labels] / 100) ** -self.config.weighting
        self.sums.add(head, features, one_hot(new.labels, self.seen), weights)
        head.weights = self.sums.solve(self.config.ridge)
