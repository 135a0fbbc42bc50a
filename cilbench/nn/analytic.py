"""Heads that are solved in closed form, and need no gradient steps."""

import torch
from torch import Tensor
from torch.nn import functional

from .parts import Part

ROWS_AT_ONCE = 2048
COLUMNS_AT_ONCE = 512


class RidgeHead(Part):
    """Scores ReLU(z P) W, for a fixed random P that keeps a vector's length on average."""

    projection: Tensor
    weights: Tensor

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.features, self.width = features, width
        self.register_buffer("projection", torch.randn(features, width) * (2 / width) ** 0.5)
        self.register_buffer("weights", torch.empty(width, 0))

    def expand(self, features: Tensor) -> Tensor:
        return (features.to(self.projection) @ self.projection).relu_()

    def forward(self, features: Tensor) -> Tensor:
        return self.expand(features) @ self.weights


class RidgeSums(Part):
    """What ridge regression needs of the data so far. Only `gram`'s lower triangle is kept up."""

    gram: Tensor
    cross: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.register_buffer("gram", torch.zeros(width, width))
        self.register_buffer("cross", torch.zeros(width, 0))

    def add(
        self, head: RidgeHead, features: Tensor, targets: Tensor, weights: Tensor | None = None
    ) -> None:
        """`targets` has a column per family seen, and `weights` a value per sample."""
        self.to(head.projection.device)
        self.cross = functional.pad(self.cross, (0, targets.shape[1] - self.cross.shape[1]))
        roots = (torch.ones(len(features)) if weights is None else weights.sqrt())[:, None]
        for rows in torch.arange(len(features)).split(ROWS_AT_ONCE):
            # ReLU commutes with a positive factor.
            expanded = head.expand(features[rows] * roots[rows])
            self.cross += expanded.T @ (targets[rows] * roots[rows]).to(expanded)
            for start in range(0, self.width, COLUMNS_AT_ONCE):
                columns = slice(start, start + COLUMNS_AT_ONCE)
                self.gram[start:, columns].addmm_(expanded[:, start:].T, expanded[:, columns])

    def solve(self, ridge: float) -> Tensor:
        """(G + ridge I)^-1 C. A ridge smaller than G's rounding error is raised to it."""
        matrix = self.gram.clone()
        matrix.diagonal().add_(max(ridge, 2e-7 * float(matrix.trace())))
        factor = torch.linalg.cholesky(matrix)
        halfway = torch.linalg.solve_triangular(factor, self.cross, upper=False)
        weights: Tensor = torch.linalg.solve_triangular(factor.mT, halfway, upper=True)
        return weights.contiguous()


class MahalanobisHead(Part):
    """Scores by minus the squared distance to each family's mean, under its own metric."""

    means: Tensor
    precisions: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.features = features
        self.register_buffer("means", torch.empty(0, features))
        self.register_buffer("precisions", torch.empty(0, features, features))

    @staticmethod
    def transform(features: Tensor) -> Tensor:
        return functional.normalize(features.sign() * features.abs().sqrt())

    def add(self, means: Tensor, precisions: Tensor) -> None:
        self.means = torch.cat([self.means, means.to(self.means)])
        self.precisions = torch.cat([self.precisions, precisions.to(self.precisions)])

    def forward(self, features: Tensor) -> Tensor:
        points = self.transform(features)
        distances = [
            ((points - mean) @ precision * (points - mean)).sum(dim=1)
            for mean, precision in zip(self.means, self.precisions, strict=True)
        ]
        return -torch.stack(distances, dim=1)
