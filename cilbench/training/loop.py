"""The one training loop: Avalanche's supervised template, fed whole batches, stage by stage."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

import numpy as np
import torch
from avalanche.core import SupervisedPlugin
from avalanche.evaluation.metrics import accuracy_metrics
from avalanche.logging import BaseLogger
from avalanche.training.plugins import EvaluationPlugin
from avalanche.training.templates import SupervisedTemplate
from avalanche.training.utils import trigger_plugins
from torch import Tensor, nn
from torch.nn import functional

from ..config.recipe import Recipe
from ..config.settings import Settings
from ..errors import CilbenchError
from ..nn.compiling import Compiler
from ..nn.network import Network
from ..running.allocator import keeping_freed_memory
from ..running.devices import working_on
from .batches import Batches
from .benchmark import Experience, as_session, avalanche_dataset
from .checkpoints import EpochCheckpoints
from .optimizers import take_step
from .stage import Stage
from .stage_training import StageTraining
from .stock_plugins import Past, StockPlugins

# Plugins expect data and an optimiser even of a session that trains nothing, so it gets this stage.
IDLE = 0


def _accuracy_evaluator() -> EvaluationPlugin:
    return EvaluationPlugin(accuracy_metrics(experience=True, stream=True), loggers=BaseLogger())


def compiler_for(settings: Settings, compiles: bool) -> Compiler | None:
    return Compiler(settings.batch_size, is_required=settings.compile is True) if compiles else None


class Loop(SupervisedTemplate):
    """Runs the stages that `stages` yields for an experience, and fires every Avalanche hook."""

    model: Network
    experience: Experience

    def __init__(
        self,
        *,
        model: Network,
        settings: Settings,
        device: torch.device | str = "cpu",
        plugins: Sequence[SupervisedPlugin] = (),
        evaluator: EvaluationPlugin | Callable[[], EvaluationPlugin] | None = _accuracy_evaluator,
        eval_every: int = -1,
    ) -> None:
        super().__init__(
            model=model.to(device),
            optimizer=torch.optim.SGD(model.parameters()),
            train_mb_size=settings.batch_size,
            eval_mb_size=settings.batch_size,
            device=device,
            plugins=plugins,
            evaluator=evaluator or _accuracy_evaluator,
            eval_every=eval_every,
        )
        if evaluator is None:
            # Even with nothing to measure, an evaluator runs at each of nine hooks per step.
            self.plugins.remove(self.evaluator)
        self.settings = settings
        self.checkpoints: EpochCheckpoints | None = None
        self.compiler = compiler_for(settings, settings.compile is True)
        self._past = Past()
        self._stock_plugins.check()

    @property
    def _stock_plugins(self) -> StockPlugins:
        """Made anew each time, as a reference cycle would keep a finished run's model in memory."""
        return StockPlugins(self, self._past)

    def stages(self, experience: Experience) -> Iterator[Stage]:
        raise NotImplementedError

    def train(self, *args: Any, **kwargs: Any) -> Any:
        # Plugins may have been added since the strategy was made.
        self._stock_plugins.check()
        with working_on(self.device, self.settings.autotune):
            return super().train(*args, **kwargs)

    def eval(self, *args: Any, **kwargs: Any) -> Any:
        with working_on(self.device):
            return super().eval(*args, **kwargs)

    def _before_training_exp(self, **kwargs: Any) -> None:
        self.experience = as_session(self.experience)
        torch.manual_seed(_session_seed(self.settings.seed, self.experience))
        self.epochs_in_session = 0
        self._stages = enumerate(self.stages(self.experience), start=1)
        idle = IDLE, Stage(self.experience.samples, Recipe(epochs=0))
        self._begin_stage(*next(self._stages, idle), **kwargs)
        trigger_plugins(self, "before_training_exp", **kwargs)

    def _train_exp(self, experience: Experience, eval_streams: Any = None, **kwargs: Any) -> None:
        self._train_stage(eval_streams, **kwargs)
        for number, stage in self._stages:
            self._begin_stage(number, stage, **kwargs)
            self._stock_plugins.begin_later_stage(**kwargs)
            self._train_stage(eval_streams, **kwargs)
        self.model.to(self.device)

    def _train_stage(self, eval_streams: Any, **kwargs: Any) -> None:
        with keeping_freed_memory(self._training.stage.samples, self.device):
            super()._train_exp(self.experience, eval_streams, **kwargs)

    def _after_training_exp(self, **kwargs: Any) -> None:
        with self._stock_plugins.ending_session():
            super()._after_training_exp(**kwargs)

    def _begin_stage(self, number: int, stage: Stage, **kwargs: Any) -> None:
        self._before_train_dataset_adaptation(**kwargs)
        self.adapted_dataset = dataset = avalanche_dataset(stage.samples)
        self._after_train_dataset_adaptation(**kwargs)
        name = f"{self.experience.current_experience}-{number}"
        batches = Batches(stage.samples, self.train_mb_size, self.device, shuffle=True)
        training = StageTraining(name, stage, self.model, batches)
        # With statistics that the base model's training updated, a stage would compile again.
        if not training.frozen_norms or self.settings.base.batch_norm == "frozen":
            training.compiler = self.compiler
        if self.adapted_dataset is dataset:
            self.dataloader = batches
        else:
            # A plugin has put its own data in place, which only Avalanche's loader can read.
            self.make_train_dataloader(**kwargs)
        if self.checkpoints:
            self.checkpoints.begin(training)
        self._training, self.optimizer = training, training.optimizer
        self.train_epochs = training.epochs_left
        self.epochs_in_session += training.epochs_done
        self._stop_training = False
        if number != IDLE:
            self._stock_plugins.check_stage(training, self._eval_streams)

    def _before_training_epoch(self, **kwargs: Any) -> None:
        self._training.begin_epoch()
        super()._before_training_epoch(**kwargs)

    def training_epoch(self, **kwargs: Any) -> None:
        super().training_epoch(**kwargs)
        training = self._training
        training.epochs_done += 1
        self.epochs_in_session += 1
        if not self.loss.isfinite().all():
            raise CilbenchError(
                f"The loss is not finite in epoch {training.epochs_done} of session "
                f"{self.experience.current_experience}. "
                f"Lower the rate ({training.stage.recipe.rate})."
            )
        if self.checkpoints:
            self.checkpoints.after_epoch(training)

    def forward(self) -> Tensor:
        if self.is_training:
            return self._training.scores(self.mb_x, self.mb_y)
        return cast(Tensor, self.model(self.mb_x))

    def criterion(self) -> Tensor:
        if self.is_training:
            return self._training.loss(self.mb_output)
        known = self.mb_y < self.mb_output.shape[1]
        return functional.cross_entropy(self.mb_output[known], self.mb_y[known]).nan_to_num()

    def optimizer_step(self) -> None:
        if longest := self._training.stage.recipe.clip_norm:
            nn.utils.clip_grad_norm_(self.optimizer.param_groups[0]["params"], longest)
        take_step(self.optimizer)

    def _train_cleanup(self) -> None:
        """Forget the session's data, teacher and momentum."""
        super()._train_cleanup()
        for name in ("_stages", "_training"):
            self.__dict__.pop(name, None)
        self.optimizer = torch.optim.SGD(self.model.parameters())
        self.optimizer.zero_grad()

    def make_eval_dataloader(self, **kwargs: Any) -> None:
        if isinstance(self.experience, Experience):
            samples = self.experience.samples
            self.dataloader = Batches(samples, self.eval_mb_size, self.device, shuffle=False)
        else:
            super().make_eval_dataloader(**kwargs)

    def model_adaptation(self, model: nn.Module | None = None) -> nn.Module:
        """Methods grow their own heads, and evaluation never does."""
        return model or self.model


def _session_seed(seed: int, experience: Experience) -> int:
    """A function of the session alone, so that it is independent of whatever ran before it."""
    entropy = [seed, experience.families.start]
    if not experience.families:
        # Only their samples tell apart sessions that bring no new family.
        samples = experience.samples
        entropy += [len(samples), zlib.crc32(samples[:16].inputs().numpy().tobytes())]
    return int(np.random.SeedSequence(entropy).generate_state(1)[0])
