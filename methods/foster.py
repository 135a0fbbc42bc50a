"""Boosts with a second backbone, then compresses the two into one (Wang et al., 2022)."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat
from torch import Tensor
from torch.nn.functional import cross_entropy

from cilbench import (
    Batch,
    LinearHead,
    Network,
    Range,
    Recipe,
    Rehearsal,
    Samples,
    Stage,
    TwoBranches,
    absent_families,
    distillation,
    frozen_copy,
)

Beta = Annotated[float, Field(ge=0, lt=1)]


class FosterConfig(Recipe):
    epochs: int = 170
    schedule: Literal["steps", "cosine"] = "cosine"
    weight_decay: NonNegativeFloat = 5e-4
    compression_epochs: NonNegativeInt = 130
    temperature: PositiveFloat = 2
    boosting_beta: Beta = 0.96
    compression_beta: Beta = 0.97


class Foster(Rehearsal):
    title = "FOSTER"
    takes_known_families = True
    search_space = {
        "rate": Range(1e-3, 1e-1, log=True),
        "temperature": Range(1.0, 8.0, log=True),
        "boosting_beta": Range(0.5, 0.99),
        "compression_beta": Range(0.5, 0.99),
    }
    config: FosterConfig

    def learn(self, new: Samples) -> Iterator[Stage]:
        samples = self.memory.samples + new
        previous = frozen_copy(self.model)
        sizes = self.assumed_sizes(new)
        yield self.boosting(samples, sizes, previous, absent_families(new.labels, self.old))
        self.remember(new)  # By the boosted network's features, as in PyCIL.
        yield self.compression(samples, sizes, previous)

    def boosting(self, samples: Samples, sizes: Tensor, previous: Network, absent: Tensor) -> Stage:
        """Only the `absent` families are distilled: the others must be free to change."""
        width = self.head(LinearHead).width
        branches = TwoBranches(previous.backbone, self.model.backbone, "concatenation")
        self.model = Network(branches, self.head(LinearHead).resized(self.seen, 2 * width))
        auxiliary_head = LinearHead(width, self.seen)
        weights = self.family_weights(sizes, self.config.boosting_beta)
        absent, temperature = absent.to(self.device), self.config.temperature

        def loss(batch: Batch) -> Tensor:
            learning = cross_entropy(batch.scores / weights, batch.labels)
            learning += cross_entropy(auxiliary_head(batch.features[:, width:]), batch.labels)
            earlier = previous.head(batch.teacher)
            return learning + distillation(batch.scores, earlier, temperature, families=absent)

        return Stage(
            samples,
            self.config,
            loss,
            teacher=previous.backbone,
            features=lambda batch: branches(batch.inputs, batch.teacher),
            modules=[auxiliary_head],
        )

    def compression(self, samples: Samples, sizes: Tensor, previous: Network) -> Stage:
        boosted = frozen_copy(self.model)
        self.model = previous.requires_grad_(True)
        self.grow_head()
        weights = self.family_weights(sizes, self.config.compression_beta)
        recipe = {"epochs": self.config.compression_epochs, "weight_decay": 0}

        def loss(batch: Batch) -> Tensor:
            return distillation(batch.scores, batch.teacher, self.config.temperature, weights)

        return Stage(samples, self.config.model_copy(update=recipe), loss, teacher=boosted)

    def assumed_sizes(self, new: Samples) -> Tensor:
        """As in PyCIL, every known family counts as a full share of the memory.

        So does a new family below that, which would otherwise soon win every prediction.
        """
        share = self.memory.capacity // self.old
        sizes = new.labels.bincount(minlength=self.seen).clamp(min=share)
        sizes[: self.old] = share
        return sizes

    def family_weights(self, sizes: Tensor, beta: float) -> Tensor:
        """The inverse of each family's effective number of samples, scaled to a mean of 1."""
        weights: Tensor = (1 - beta) / (1 - beta**sizes)
        return (weights / weights.mean()).to(self.device)
