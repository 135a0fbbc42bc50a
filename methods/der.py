"""Freezes its backbones and adds one more in every session (Yan et al., 2021)."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from cilbench import Batch, Branches, LinearHead, Range, Recipe, Rehearsal, Samples, Stage, Steps
from cilbench.methods.wa import align


class DERConfig(Recipe):
    epochs: int = 170
    steps: Steps = (80, 120, 150)
    auxiliary_weight: NonNegativeFloat = 1
    align: bool = False


class DER(Rehearsal):
    title = "DER"
    takes_known_families = True
    search_space = {
        "rate": Range(1e-3, 0.1, log=True),
        "auxiliary_weight": Range(0.0, 2.0),
        "align": [False, True],
    }
    config: DERConfig

    def start(self, base: Samples) -> None:
        super().start(base)
        self.model.backbone = self.first_branch(base)

    def learn(self, new: Samples) -> Iterator[Stage]:
        head, width = self.head(LinearHead), self.add_branch()
        self.model.head = head.resized(self.seen, head.width + width)
        # The new branch alone must tell the session's families apart, and from all the others.
        present = new.labels.unique()
        groups = torch.zeros(self.seen, dtype=torch.long)
        groups[present] = torch.arange(1, len(present) + 1)
        groups, auxiliary_head = groups.to(self.device), LinearHead(width, len(present) + 1)

        def loss(batch: Batch) -> Tensor:
            scores = auxiliary_head(batch.features[:, -width:])
            auxiliary = self.config.auxiliary_weight * cross_entropy(scores, groups[batch.labels])
            return cross_entropy(batch.scores, batch.labels) + auxiliary

        samples = self.memory.samples + new
        yield self.sped_up(Stage(samples, self.config, loss, modules=[auxiliary_head]))
        if self.config.align:
            align(self.head(LinearHead), self.old)
        self.remember(new)

    def first_branch(self, base: Samples) -> nn.Module:
        return Branches([self.model.backbone])

    def add_branch(self) -> int:
        """Returns the number of its features."""
        branches = self.backbone(Branches)
        width = self.head(LinearHead).width // len(branches.branches)
        branches.grow()
        return width

    def sped_up(self, stage: Stage) -> Stage:
        """As the stage's teacher, the frozen branches see each sample once."""
        branches = self.backbone(Branches)
        return replace(
            stage,
            teacher=branches.frozen(),
            features=lambda batch: branches(batch.inputs, batch.teacher),
        )
