"""Replay with distillation; predicts by the nearest mean of exemplars (Rebuffi et al., 2017)."""

from collections.abc import Iterator
from typing import Literal

import torch
from pydantic import PositiveFloat
from torch import Tensor
from torch.nn.functional import normalize

from cilbench import (
    Batch,
    CosineHead,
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


class ICaRLConfig(Recipe):
    epochs: int = 170
    steps: Steps = (80, 120)
    temperature: PositiveFloat = 2
    head: Literal["nearest-mean", "linear"] = "nearest-mean"


class ICaRL(Rehearsal):
    title = "iCaRL"
    state = (*Rehearsal.state, "training_head")
    takes_known_families = True
    search_space = {
        "rate": Range(1e-3, 1e-1, log=True),
        "weight_decay": Range(1e-5, 1e-2, log=True),
        "temperature": Range(1.0, 8.0, log=True),
        "head": ["nearest-mean", "linear"],
    }
    config: ICaRLConfig

    def learn(self, new: Samples) -> Iterator[Stage]:
        self.model.head = self.training_head.to(self.device)
        teacher = frozen_copy(self.model)
        self.grow_head()
        # Known families that the session brings again are learned, not distilled.
        absent = absent_families(new.labels, self.old).to(self.device)
        temperature = self.config.temperature

        def loss(batch: Batch) -> Tensor:
            retention = distillation(batch.scores, batch.teacher, temperature, families=absent)
            return cross_entropy(batch) + retention

        yield Stage(self.memory.samples + new, self.config, loss, teacher)
        self.remember(new)

    def remember(self, new: Samples) -> None:
        super().remember(new)
        self.training_head = self.head(LinearHead)
        if self.config.head == "nearest-mean":
            families = self.features_by_family(self.memory.samples)
            self.model.head = means = CosineHead()
            means.put(torch.stack([normalize(features).mean(dim=0) for features in families]))
