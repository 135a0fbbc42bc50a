"""IMDP-HDL's network: convolution, BiLSTM, position encoding and self-attention."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..errors import CilbenchError
from .parts import Part

WINDOW = 16
WIDTH = 128


class Hybrid(Part):
    """IMDP-HDL's backbone for rows of features: convolution, BiLSTM and self-attention.

    It reads a row as a sequence of windows, and flattens the result, since a column's place is its
    meaning.
    """

    def __init__(
        self,
        features: int,
        channels: int = 64,
        dropout: float = 0.2,
        lstm: bool = True,
        attention: bool = True,
    ) -> None:
        super().__init__()
        self.features, self.channels, self.dropout = features, channels, dropout
        self.lstm, self.attention = lstm, attention
        steps = math.ceil(features / WINDOW)
        self.convolution = nn.Conv1d(1, channels, WINDOW, stride=WINDOW)
        if lstm:
            self.recurrence = nn.LSTM(channels, channels // 2, batch_first=True, bidirectional=True)
        if attention:
            self.projections = nn.Linear(channels, 3 * channels)
        self.register_buffer("positions", _sinusoids(steps, channels), persistent=False)
        self.output = nn.Sequential(
            nn.Flatten(), nn.Dropout(dropout), nn.Linear(steps * channels, WIDTH), nn.ReLU()
        )

    def forward(self, rows: Tensor) -> Tensor:
        padded = functional.pad(rows, (0, -self.features % WINDOW))
        steps = self.convolution(padded[:, None]).relu().transpose(1, 2)
        if self.lstm:
            steps = steps + self.recurrence(steps)[0]
        if self.attention:
            queries, keys, values = self.projections(steps + self.positions).chunk(3, dim=2)
            steps = steps + functional.scaled_dot_product_attention(queries, keys, values)
        features: Tensor = self.output(steps)
        return features


def cbilstm_sa(shape: tuple[int, ...]) -> nn.Module:
    if len(shape) != 1:
        raise CilbenchError(
            "cbilstm-sa needs a feature table. For images, use --set backbone=resnet34."
        )
    return Hybrid(shape[0])


def _sinusoids(steps: int, channels: int) -> Tensor:
    angles = torch.arange(steps)[:, None] / 10_000 ** (torch.arange(0, channels, 2) / channels)
    return torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)
