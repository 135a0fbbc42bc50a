"""As DER, but it adds only the backbone's last block, and shares the rest (Zhou et al., 2023)."""

from torch import nn

from cilbench import Backbone, LastBlocks, Samples, Stage
from cilbench.methods.der import DER


class Memo(DER):
    title = "MEMO"

    def first_branch(self, base: Samples) -> nn.Module:
        return LastBlocks.of(self.backbone(Backbone), base)

    def add_branch(self) -> int:
        blocks = self.backbone(LastBlocks)
        blocks.grow()
        return blocks.backbone.width

    def sped_up(self, stage: Stage) -> Stage:
        """The shared layers keep training, so the frozen blocks never see an input twice."""
        return stage
