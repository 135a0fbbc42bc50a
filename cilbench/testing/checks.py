"""Checks that a method behaves as the harness assumes. The built-in methods pass the same ones.

@pytest.mark.parametrize("check", cilbench.CHECKS)
def test_my_method(check):
    check("my_method.py")
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from .. import registry
from ..data.samples import Samples
from ..models.encoding import Encoding
from ..models.saved import ModelCard, SavedModel, save_model
from ..nn.parts import tensors_in
from ..training import SupervisedPlugin
from ..training.benchmark import lone_experience
from ..training.strategy import Strategy
from .schedules import runs_on_few_shots, sees_no_label_outside_the_budget, sees_no_later_period
from .trial import MEMORY, require, trial_of


def runs_on_families_of_one_to_three_samples(method: str | Path) -> None:
    with trial_of(method, (3, 1, 2, 3, 2, 1)) as trial:
        trial.trained()


def runs_on_fewer_than_five_families(method: str | Path) -> None:
    with trial_of(method, (20, 20, 20)) as trial:
        trial.trained()


def runs_with_several_families_per_session(method: str | Path) -> None:
    with trial_of(method, increment=2) as trial:
        trial.trained()


class _Witness(SupervisedPlugin):  # type: ignore[misc]
    """Reverses each batch, as a plugin that replaces batches might, and notes each family."""

    def __init__(self) -> None:
        super().__init__()
        self.families: set[int] = set()

    def before_forward(self, strategy: Strategy, **kwargs: Any) -> None:
        strategy.mbatch = [tensor.flip(0) for tensor in strategy.mbatch]

    def after_training_exp(self, strategy: Strategy, **kwargs: Any) -> None:
        self.families.update(strategy.experience.dataset.targets)


def works_with_an_avalanche_plugin_and_eval(method: str | Path) -> None:
    with trial_of(method) as trial:
        plugin = _Witness()
        strategy = trial.trained(plugins=[plugin])
        require(len(plugin.families) == strategy.seen, "plugins must see every session")
        metrics = strategy.eval(trial.benchmark().test_stream)
        test = trial.benchmark().stream.sessions[-1].test
        accuracy = (trial.scores(strategy).argmax(dim=1) == test.labels).double().mean()
        reported = metrics["Top1_Acc_Stream/eval_phase/test_stream/Task000"]
        require(abs(reported - accuracy) < 1e-6, "eval(stream) must score as `self.model` does")


def is_repeatable(method: str | Path) -> None:
    with trial_of(method) as trial:
        first, second = (trial.scores(trial.trained()) for _ in range(2))
        require(
            first.equal(second),
            "equal seeds must give equal scores: draw random numbers from torch",
        )


def resumes_from_its_declared_state(method: str | Path) -> None:
    with trial_of(method) as trial:
        strategy, path = trial.strategy(), trial.folder / "state"
        for experience in trial.benchmark().train_stream:
            strategy.train(experience)
            encoding = Encoding.of(trial.benchmark().stream)
            families = [""] * strategy.seen
            card = ModelCard(
                method="",
                config={},
                settings={},
                dataset="",
                synthetic=True,
                encoding=encoding,
                families=families,
            )
            save_model(path, card, strategy.kept())
            strategy = trial.strategy()
            strategy.restore(SavedModel.open(path))
        same = trial.scores(strategy).equal(trial.scores(trial.trained()))
        require(same, "all that the method keeps between sessions must be named in `state`")


def needs_only_its_session_and_its_memory(method: str | Path) -> None:
    """Each session gets a lone copy of its data, which is then spoilt: no result may change."""
    with trial_of(method) as trial:
        strategy = trial.strategy()
        for session in trial.benchmark().stream.sessions:
            samples = session.train.copy()
            strategy.train(lone_experience(session.families, samples))
            samples.array.fill_(torch.nan)
        same = trial.scores(strategy).equal(trial.scores(trial.trained()))
        require(same, "the method must not read test samples, or old samples outside its memory")
        if "memory" in strategy.state:
            require(
                len(strategy.memory.samples) <= MEMORY, "the memory must stay within its budget"
            )
        declared = {tensor.data_ptr() for tensor in tensors_in(strategy.kept()).values()}
        for name, value in vars(strategy).items():
            hoards = isinstance(value, Samples) and value.array.data_ptr() not in declared
            require(not hoards, f"`{name}` holds samples that `state` does not declare")


def keeps_its_exemplars_within_a_budget_of_bytes(method: str | Path) -> None:
    """The budget is one byte less than the method retains with the usual number of exemplars."""
    if "memory" not in registry.load("method", str(method)).state:
        return
    with trial_of(method) as trial:
        budget = trial.trained().retained_bytes() - 1
        trial.settings["memory"] = f"{budget}B"
        strategy = trial.strategy()
        for experience in trial.benchmark().train_stream:
            strategy.train(experience)
            fits = strategy.retained_bytes() <= budget
            require(fits, "with memory=...B, all of `state` must fit: extend Rehearsal")


CHECKS: list[Callable[[str | Path], None]] = [
    runs_on_families_of_one_to_three_samples,
    runs_on_fewer_than_five_families,
    runs_with_several_families_per_session,
    works_with_an_avalanche_plugin_and_eval,
    is_repeatable,
    resumes_from_its_declared_state,
    needs_only_its_session_and_its_memory,
    keeps_its_exemplars_within_a_budget_of_bytes,
    runs_on_few_shots,
    sees_no_later_period,
    sees_no_label_outside_the_budget,
]
"""The checks of `check_method`, to run one by one. Each takes a method's name or file."""


def check_method(method: str | Path) -> None:
    """Run every check on a method, given by name or as a file. The first to fail raises."""
    for check in CHECKS:
        check(method)
