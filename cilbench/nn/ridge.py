"""Heads of random features, whose weights ridge regression gives."""

import hashlib
import math

import torch
from torch import Tensor

from .parts import Part
from .ridge_factor import RidgeFactor

# A narrow regression cannot fit single samples, and so tells unknown families better.
CONFIDENCE_WIDTH = 512
SCORE_WEIGHT = 2
# Under a budget of bytes, confidence reads at most this share of the random features.
CONFIDENCE_SHARE = 1 / 4


class RidgeHead(Part):
    """Scores ReLU(z P) W, for a fixed random P that keeps a vector's length on average.

    With a `seed`, P is drawn from it whenever the head is made, and is not saved.
    `drawn_width` is the width that a narrowed head began with.
    """

    projection: Tensor
    weights: Tensor

    def __init__(
        self, features: int, width: int, seed: int | None = None, drawn_width: int | None = None
    ) -> None:
        super().__init__()
        self.features, self.width, self.seed = features, width, seed
        self.drawn_width = drawn_width or width
        drawn = torch.randn(features, width) if seed is None else _noise(features, width, seed)
        scale = (2 / self.drawn_width) ** 0.5
        self.register_buffer("projection", drawn * scale, persistent=seed is None)
        self.register_buffer("weights", torch.empty(width, 0))

    def expand(self, features: Tensor) -> Tensor:
        return (features @ self.projection.to(features)).relu_()

    def forward(self, features: Tensor) -> Tensor:
        return self.expand(features) @ self.weights

    def narrow(self, width: int) -> None:
        """Keep the first `width` random features. The head must then be fitted again."""
        self.width, self.projection = width, self.projection[:, :width].contiguous()

    @classmethod
    def narrowed_bytes(cls, width: int, families: int) -> int:
        """What such a head retains once it is narrowed and fitted, if it has a seed."""
        return torch.float32.itemsize * width * families


class LeverageHead(RidgeHead):
    """A ridge head that is unsure of a sample that lies far from all the training samples.

    Its confidence comes from a second regression, on the first few random features alone:
    twice the top score there, less the logarithm of the sample's leverage h'(H'H + ridge I)^-1 h.
    """

    whitening: Tensor
    whitened_weights: Tensor

    def __init__(
        self,
        features: int,
        width: int,
        seed: int,
        drawn_width: int | None = None,
        confidence_width: int = CONFIDENCE_WIDTH,
    ) -> None:
        super().__init__(features, width, seed, drawn_width)
        self.confidence_width = confidence_width
        self.register_buffer("whitening", torch.empty(0))
        self.register_buffer("whitened_weights", torch.empty(0))

    def fit_confidence(self, factor: RidgeFactor) -> None:
        triangle, targets = factor.leading(min(self.confidence_width, self.width))
        # Leverage falls as samples add up, which would move the threshold. The norm undoes that.
        unit = triangle.norm() / len(triangle)
        identity = torch.eye(len(triangle)).to(triangle)
        inverse = torch.linalg.solve_triangular(triangle, identity, upper=True)
        self.whitening = (inverse * unit).to(self.projection).contiguous()
        self.whitened_weights = (targets / unit).to(self.projection)

    def confidence(self, features: Tensor, scores: Tensor) -> Tensor:
        whitened = (features @ self.projection[:, : len(self.whitening)]).relu_() @ self.whitening
        leverage = whitened.square().sum(dim=1).clamp(min=1e-30)
        return SCORE_WEIGHT * (whitened @ self.whitened_weights).amax(dim=1) - leverage.log()

    def narrow(self, width: int) -> None:
        super().narrow(width)
        self.confidence_width = _narrowed_confidence_width(width)

    @classmethod
    def narrowed_bytes(cls, width: int, families: int) -> int:
        side = _narrowed_confidence_width(width)
        confidence_bytes = torch.float32.itemsize * side * (side + families)
        return super().narrowed_bytes(width, families) + confidence_bytes


def _narrowed_confidence_width(width: int) -> int:
    return min(CONFIDENCE_WIDTH, math.ceil(CONFIDENCE_SHARE * width))


def _noise(rows: int, columns: int, seed: int) -> Tensor:
    """Uniform, with variance 1. Unlike torch's generators, SHAKE is the same everywhere."""
    stream = bytearray(hashlib.shake_128(str(seed).encode()).digest(rows * columns))
    centred = torch.frombuffer(stream, dtype=torch.uint8).view(columns, rows).T - 127.5
    return centred.contiguous() * math.sqrt(12 / (256**2 - 1))
