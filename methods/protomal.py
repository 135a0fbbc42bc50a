"""Filtered median prototypes over a frozen and a slowly trained branch; no memory."""

from collections.abc import Iterator
from typing import Annotated, Literal

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from cilbench import (
    Centre,
    CosineHead,
    Fraction,
    Fusion,
    Recipe,
    Samples,
    Stage,
    Steps,
    Strategy,
    TwoBranches,
    frozen_copy,
    prototype,
)


class ProtoMalConfig(Recipe):
    epochs: int = 10
    rate: float = 1e-5
    steps: Steps = ()
    batch_norm: Literal["update", "frozen"] = "frozen"
    alpha: Fraction = 0.05
    fusion: Fusion = "weighted"
    prototype: Centre = "median"
    percentile: Annotated[float, Field(gt=0, le=100)] = 90
    cosine_scale: PositiveFloat = 1
    new_branch: Literal["continued", "restarted"] = "continued"
    refresh_prototypes: bool = True


class ProtoMal(Strategy):
    title = "ProtoMal"
    role = "proposed"
    config: ProtoMalConfig

    def start(self, base: Samples) -> None:
        families = self.features_by_family(base)
        backbone = self.model.backbone
        branches = TwoBranches(
            frozen_copy(backbone), backbone, self.config.fusion, self.config.alpha
        )
        self.model.backbone, self.model.head = branches, CosineHead(self.config.cosine_scale)
        self.put_prototypes([branches.fuse(features, features) for features in families])

    def learn(self, new: Samples) -> Iterator[Stage]:
        branches = self.backbone(TwoBranches)
        if self.config.new_branch == "restarted":
            branches.new.load_state_dict(branches.old.state_dict())
        self.put_prototypes(self.features_by_family(new))
        yield Stage(
            new,
            self.config,
            teacher=branches.old,
            features=lambda batch: branches(batch.inputs, batch.teacher),
        )
        if self.config.refresh_prototypes:
            self.put_prototypes(self.features_by_family(new))

    def put_prototypes(self, families: list[Tensor]) -> None:
        centre, percentile = self.config.prototype, self.config.percentile
        prototypes = [prototype(features, centre, percentile) for features in families]
        self.head(CosineHead).put(torch.stack(prototypes), first=self.old)
