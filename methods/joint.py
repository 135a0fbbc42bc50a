"""The upper bound: trains once on all families, and masks those not yet seen."""

from cilbench import LinearHead, Samples, Strategy


class Joint(Strategy):
    title = "Joint"
    role = "bound"
    state = ("model", "full_head")
    base_model_sees_all = True

    def start(self, base: Samples) -> None:
        self.full_head = self.head(LinearHead)
        self.learn(base)

    def learn(self, new: Samples) -> None:
        self.model.head = self.full_head.resized(self.seen)
