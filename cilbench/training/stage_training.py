"""A stage while it is trained: its optimiser, its progress, and how it scores a batch."""

from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from ..data.fields import joined
from ..nn.compiling import Compiler
from ..nn.network import Network, device_of, in_eval_mode, infer
from .batches import Batches
from .optimizers import optimizer_for, optimizer_state, restore_optimizer
from .stage import Batch, Stage
from .untrained import UntrainedWeights, leaves_of


class StageTraining:
    """`name` is the same whenever a run reaches this stage, and names its checkpoint."""

    def __init__(self, name: str, stage: Stage, model: Network, batches: Batches) -> None:
        self.name, self.stage, self.model = name, stage, model
        self.batches, self.device = batches, batches.device
        self.modules = nn.ModuleDict({"model": model, "extra": nn.ParameterList(stage.modules)})
        self.modules.to(self.device)
        recipe = stage.recipe
        self.optimizer = optimizer_for(self.modules, recipe)
        self.epochs_done = 0
        freeze = recipe.batch_norm == "frozen" or len(stage.samples) == 1
        self.frozen_norms = [
            layer for layer in self.modules.modules() if freeze and isinstance(layer, _BatchNorm)
        ]
        self._taught: Tensor | None = None
        # Position -1 finds one more row, of missing values.
        fields = joined(stage.samples.fields, len(stage.samples), {}, 1)
        self._fields = {name: values.to(self.device) for name, values in fields.items()}
        self._untrained = UntrainedWeights(self.optimizer)
        # The stage's first two steps are checked, and then the first of each epoch.
        self._steps_to_check = 1
        self.compiler: Compiler | None = None
        self._has_stepped, self._backward_passes = False, 0

    @property
    def epochs_left(self) -> int:
        return self.stage.recipe.epochs - self.epochs_done

    def begin_epoch(self) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = self.stage.recipe.rate_at(self.epochs_done)
        self.modules.train()
        self._steps_to_check += 1

    def scores(self, inputs: Tensor, labels: Tensor) -> Tensor:
        # Plugins call model.train() at will, so frozen statistics are pinned at every step.
        for layer in self.frozen_norms:
            layer.training = False
        stage, batch = self.stage, Batch(inputs, labels)
        batch.locate = partial(self.batches.positions_of, inputs, labels)
        batch.stage_fields, self._given_inputs = self._fields, inputs
        if stage.augment:
            # A copy, since only an untouched batch may be answered from the teacher's cache.
            batch.inputs = inputs = stage.augment(inputs.clone())
        if stage.teacher is not None:
            batch.teacher = self._teacher_outputs(stage.teacher, inputs)
        batch.features = self._features(batch)
        scores: Tensor = self.model.head(batch.features)
        batch.scores, self._batch = scores, batch
        return scores

    def _features(self, batch: Batch) -> Tensor:
        """Compiled code allows one backward pass. A plain first step shows if that will do."""
        is_first, self._has_stepped = not (self.epochs_done or self._has_stepped), True
        compiler = None if is_first or self._backward_passes > 1 else self.compiler
        with compiler.in_use() if compiler else nullcontext():
            own = self.stage.features
            features: Tensor = own(batch) if own else self.model.backbone(batch.inputs)
        if is_first and self.compiler and features.requires_grad:
            features.register_hook(self._count_backward_pass)
        return features

    def _count_backward_pass(self, gradient: Tensor) -> None:
        self._backward_passes += 1

    def loss(self, scores: Tensor) -> Tensor:
        """Of the latest batch, whose scores a plugin may have replaced."""
        batch, own_scores = self._batch, self._batch.scores
        batch.scores = scores
        loss = self.stage.loss(batch)
        if self._steps_to_check:
            self._steps_to_check -= 1
            from_plugins = leaves_of(self._given_inputs)
            if scores is not own_scores:
                from_plugins |= leaves_of(scores) - leaves_of(own_scores)
            self._untrained.refuse(leaves_of(loss) - from_plugins)
        return loss

    @torch.no_grad()
    def _teacher_outputs(self, teacher: nn.Module, inputs: Tensor) -> Tensor:
        if inputs is not self.batches.latest_inputs:
            # A plugin or an augmentation made this batch.
            with in_eval_mode(teacher):
                outputs: Tensor = teacher(inputs.to(device_of(teacher)))
            return outputs.to(self.device)
        if self._taught is None:
            self._taught = infer(teacher, self.batches.samples).to(self.device)
        return self._taught.index_select(0, self.batches.latest_positions.to(self.device))

    def state(self) -> dict[str, Tensor]:
        """All that the next epoch depends on."""
        state = self.modules.state_dict() | optimizer_state(self.optimizer, self.modules)
        if self.device.type != "cpu":
            state["gpu_random"] = torch.get_device_module(self.device).get_rng_state(self.device)
        return state | {
            "random": torch.get_rng_state(),
            "epochs": torch.tensor(self.epochs_done),
            "backward_passes": torch.tensor(self._backward_passes),
        }

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self.modules.load_state_dict({key: state[key] for key in self.modules.state_dict()})
        restore_optimizer(self.optimizer, self.modules, state)
        if self.device.type != "cpu":
            torch.get_device_module(self.device).set_rng_state(state["gpu_random"], self.device)
        torch.set_rng_state(state["random"])
        self.epochs_done = int(state["epochs"])
        self._backward_passes = int(state["backward_passes"])
