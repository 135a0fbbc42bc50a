"""No training: cosine scores against each family's mean feature (Zhou et al., 2023)."""

import torch

from cilbench import CosineHead, Samples, Strategy


class SimpleCIL(Strategy):
    title = "SimpleCIL"

    def start(self, base: Samples) -> None:
        self.model.head = CosineHead()
        self.learn(base)

    def learn(self, new: Samples) -> None:
        means = torch.stack([features.mean(dim=0) for features in self.features_by_family(new)])
        self.head(CosineHead).put(means, first=self.old)
