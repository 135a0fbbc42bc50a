"""Replay with distillation, and an alignment of the new families' weights (Zhao et al., 2020)."""

from collections.abc import Callable, Iterator

import torch
from pydantic import PositiveFloat
from torch import Tensor

from cilbench import (
    Batch,
    LinearHead,
    Range,
    Recipe,
    Rehearsal,
    Samples,
    Stage,
    Steps,
    absent_families,
    cross_entropy,
    distillation,
    frozen_copy,
)


class WAConfig(Recipe):
    epochs: int = 170
    steps: Steps = (60, 100, 140)
    temperature: PositiveFloat = 2
    # With one family to a session, alignment scales its weights up, and so adds to the bias.
    align: bool = False


class WA(Rehearsal):
    title = "WA"
    takes_known_families = True
    search_space = {
        "rate": Range(3e-3, 0.3, log=True),
        "temperature": Range(1.0, 4.0),
        "align": [False, True],
    }
    config: WAConfig

    def learn(self, new: Samples) -> Iterator[Stage]:
        teacher = frozen_copy(self.model)
        self.grow_head()
        loss = weighted_distillation(self, new, self.config.temperature)
        yield Stage(self.memory.samples + new, self.config, loss, teacher)
        if self.config.align:
            align(self.head(LinearHead), self.old)
        self.remember(new)


def weighted_distillation(
    method: Rehearsal, new: Samples, temperature: float
) -> Callable[[Batch], Tensor]:
    """Distillation weighs the distilled families' share of all, and cross-entropy the rest."""
    # Known families that the session brings again are learned, not distilled.
    absent = absent_families(new.labels, method.old).to(method.device)
    absent_share = len(absent) / method.seen

    def loss(batch: Batch) -> Tensor:
        retention = distillation(batch.scores, batch.teacher, temperature, families=absent)
        return absent_share * retention + (1 - absent_share) * cross_entropy(batch)

    return loss


@torch.no_grad()
def align(head: LinearHead, old: int) -> None:
    """Scale the weights of the families from `old` on to the mean length of the others'."""
    lengths = head.weight.norm(dim=1)
    head.weight[old:] *= lengths[:old].mean() / lengths[old:].mean()
