"""Two hidden layers of 256, for feature tables."""

import math

from torch import nn

WIDTH = 256


def mlp(shape: tuple[int, ...]) -> nn.Module:
    layers = nn.Sequential(
        nn.Flatten(),
        nn.Linear(math.prod(shape), WIDTH),
        nn.ReLU(),
        nn.Linear(WIDTH, WIDTH),
        nn.ReLU(),
    )
    layers.depths = ("2",)  # type: ignore[assignment]
    return layers
