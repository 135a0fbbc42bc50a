"""Replay with distillation, then a correction of the new families' bias (Wu et al., 2019)."""

from collections.abc import Iterator
from typing import Annotated

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn
from torch.nn import functional

from cilbench import (
    LinearHead,
    Part,
    Range,
    Recipe,
    Rehearsal,
    Samples,
    Stage,
    Steps,
    frozen_copy,
    infer,
)
from cilbench.methods.wa import weighted_distillation


class BiCConfig(Recipe):
    epochs: int = 170
    steps: Steps = (60, 100, 140)
    temperature: PositiveFloat = 2
    held_out: Annotated[float, Field(ge=0, le=0.5)] = 0.1


class CorrectedHead(Part):
    """A linear head whose scores are scaled and shifted, by one pair of numbers per session."""

    earlier: Tensor

    def __init__(self, linear: LinearHead) -> None:
        super().__init__()
        self.linear = linear
        self.register_buffer("earlier", linear.weight.new_empty(0, 2))
        self.newest = nn.Parameter(linear.weight.new_tensor([1.0, 0.0]), requires_grad=False)

    def grown(self, families: int) -> "CorrectedHead":
        """The corrections so far are kept for good, and the new families start without one."""
        head = CorrectedHead(self.linear.resized(families))
        head.earlier = self._corrections().detach()
        return head

    def forward(self, features: Tensor) -> Tensor:
        scale, shift = self._corrections().T
        scores: Tensor = self.linear(features) * scale + shift
        return scores

    def confidence(self, features: Tensor, scores: Tensor) -> Tensor:
        return self.linear.confidence(features, scores)

    def _corrections(self) -> Tensor:
        return torch.cat(
            [self.earlier, self.newest.expand(self.linear.families - len(self.earlier), 2)]
        )


class BiC(Rehearsal):
    title = "BiC"
    takes_known_families = True
    search_space = {
        "rate": Range(1e-3, 1e-1, log=True),
        "weight_decay": Range(1e-5, 1e-2, log=True),
        "temperature": Range(1.0, 8.0, log=True),
        "held_out": Range(0.02, 0.5, log=True),
    }
    config: BiCConfig

    def start(self, base: Samples) -> None:
        super().start(base)
        self.model.head = CorrectedHead(self.head(LinearHead))

    def learn(self, new: Samples) -> Iterator[Stage]:
        teacher = frozen_copy(self.model)
        self.model.head = self.head(CorrectedHead).grown(self.seen)
        training, held_out = self.divide(self.memory.samples + new)
        loss = weighted_distillation(self, new, self.config.temperature)
        yield Stage(training, self.config, loss, teacher)
        if (held_out.labels < self.old).any() and (held_out.labels >= self.old).any():
            self.correct_bias(held_out)
        self.remember(new)

    def divide(self, samples: Samples) -> tuple[Samples, Samples]:
        """Hold out the same number per family: at least one, but never over half of a family."""
        if not self.config.held_out or self.seen == self.old:
            return samples, samples[:0]
        quota = max(1, int(self.config.held_out * self.memory.capacity / self.old))
        held = torch.zeros(len(samples), dtype=torch.bool)
        for family in samples.families():
            held[family[torch.randperm(len(family))[: min(quota, len(family) // 2)]]] = True
        return samples[~held], samples[held]

    def correct_bias(self, held_out: Samples) -> None:
        """Two numbers and a convex loss: solved outright, since a short SGD stage stops far off."""
        head = self.head(CorrectedHead)
        features = infer(self.model.backbone, held_out).to(self.device)
        labels = held_out.labels.to(self.device)
        # Families too small for their quota still weigh as much as the others.
        weights = 1 / labels.bincount(minlength=self.seen).clamp(min=1)
        uncorrected = head.newest.detach().clone()
        solver = torch.optim.LBFGS(
            [head.newest.requires_grad_()], max_iter=50, line_search_fn="strong_wolfe"
        )

        def loss() -> Tensor:
            # The pull towards no correction keeps it finite where the held-out set is separable.
            pull = self.config.weight_decay / 2 * (head.newest - uncorrected).square().sum()
            value = functional.cross_entropy(head(features), labels, weights) + pull
            (head.newest.grad,) = torch.autograd.grad(value, head.newest)
            return value

        solver.step(loss)
