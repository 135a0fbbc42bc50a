"""The lower bound: trains on the new families alone."""

from collections.abc import Iterator

from cilbench import Recipe, Samples, Stage, Strategy


class Finetune(Strategy):
    title = "Fine-tuning"
    role = "bound"
    config: Recipe

    def learn(self, new: Samples) -> Iterator[Stage]:
        self.grow_head()
        yield Stage(new, self.config)
