"""Heads: from features to one score per family."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .parts import Part


class LinearHead(nn.Linear, Part):
    """The base model's head: a linear layer from `width` features to a score per family."""

    def __init__(self, width: int, families: int) -> None:
        super().__init__(width, families)
        self.width, self.families = width, families

    def resized(self, families: int, width: int | None = None) -> "LinearHead":
        """A head of another size: it has this one's weights where both have a place for them."""
        head = LinearHead(width or self.width, families).to(self.weight.device)
        shared = min(families, self.families)
        with torch.no_grad():
            head.bias.zero_()
            head.weight[:shared, : self.width] = self.weight[:shared]
            head.bias[:shared] = self.bias[:shared]
        return head

    def confidence(self, features: Tensor, scores: Tensor) -> Tensor:
        """The highest of the softmax probabilities."""
        return scores.softmax(dim=1).amax(dim=1)


class CosineHead(Part):
    """Scores by the cosine to each family's prototype. Gradients never move a prototype."""

    prototypes: Tensor

    def __init__(self, scale: float = 1.0) -> None:
        super().__init__()
        self.scale = scale
        self.register_buffer("prototypes", torch.empty(0))

    def put(self, prototypes: Tensor, first: int = 0) -> None:
        """Set the prototypes of the families from `first` on."""
        unit = functional.normalize(prototypes).to(self.prototypes)
        self.prototypes = torch.cat([self.prototypes[:first], unit]) if first else unit

    def put_at(self, labels: Tensor, prototypes: Tensor) -> None:
        """Set the prototypes of these families, known or new, and leave the others as they are."""
        earlier = self.prototypes.reshape(-1, prototypes.shape[1])
        missing = max(0, int(labels.max()) + 1 - len(earlier))
        self.prototypes = functional.pad(earlier, (0, 0, 0, missing))
        self.prototypes[labels] = functional.normalize(prototypes).to(earlier)

    def forward(self, features: Tensor) -> Tensor:
        # There are fewer scores than features to divide.
        lengths: Tensor = features.norm(dim=1, keepdim=True).clamp(min=1e-12)
        return functional.linear(features, self.prototypes) * (self.scale / lengths)


class Probabilities(Part):
    def forward(self, logits: Tensor) -> Tensor:
        return logits.softmax(dim=1)
