"""Ridge regression on many random features, which chooses its ridge (McDonnell et al., 2023)."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from cilbench import (
    Config,
    LinearHead,
    RidgeFactor,
    RidgeHead,
    RidgeWidth,
    Samples,
    Strategy,
    affordable_width,
    infer,
)
from cilbench.methods.acil import fit_head

# The time that choosing a ridge takes grows with the cube of this number of samples.
CHOSEN_ON = 4000


class RanPACConfig(Config):
    width: RidgeWidth = 10_000


class RanPAC(Strategy):
    title = "RanPAC"
    state = ("model", "sums")
    takes_known_families = True
    fixed_at_start = ("width",)
    config: RanPACConfig
    sums: RidgeFactor

    def start(self, base: Samples) -> None:
        features = infer(self.model.backbone, base)
        width = affordable_width(self, RidgeHead, self.config.width)
        head = RidgeHead(self.head(LinearHead).width, width, self.settings.seed)
        self.model.head = head.to(self.device)
        some = torch.randperm(len(base))[:CHOSEN_ON]
        # Beside these samples, a smaller ridge would soon be lost in single precision.
        ridges = features.square().sum().clamp(min=1e-12) * torch.logspace(-6, 0, 7)
        ridge = best_ridge(head.expand(features[some]), base.labels[some], ridges)
        self.sums = RidgeFactor(width, ridge)
        fit_head(self, self.sums, features, base.labels)

    def learn(self, new: Samples) -> None:
        fit_head(self, self.sums, infer(self.model.backbone, new), new.labels)


def best_ridge(rows: Tensor, labels: Tensor, ridges: Tensor) -> float:
    """That with the least squared error on the last fifth of the rows, when fitted to the others.

    The regression is solved in its dual form, whose size does not depend on the width.
    """
    fitted, targets = len(rows) * 4 // 5, one_hot(labels).double()
    kernel = (rows @ rows[:fitted].T).double()

    def error(ridge: float) -> float:
        shifted = kernel[:fitted].clone()
        shifted.diagonal().add_(ridge)
        coefficients = targets[:fitted].cholesky_solve(torch.linalg.cholesky(shifted))
        return float((kernel[fitted:] @ coefficients - targets[fitted:]).square().sum())

    return min(map(float, ridges), key=error)
