"""A recipe's optimiser, and its state as plain tensors for a checkpoint."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.optim import SGD, Adam, AdamW, Optimizer

from ..config.recipe import Recipe
from ..nn.network import device_of

SECOND_BETA = 0.999
KERNEL_ARGUMENTS = ("lr", "momentum", "weight_decay", "dampening", "nesterov", "maximize")


class _QuickSGD(SGD):
    """Torch's fused SGD without its bookkeeping, which takes longer than a small network's update.

    It is for the CPU, and leaves anything unusual to torch.
    """

    def zero_grad(self, set_to_none: bool = True) -> None:
        if not set_to_none:
            super().zero_grad(set_to_none)
            return
        for group in self.param_groups:
            for weight in group["params"]:
                weight.grad = None

    def quick_step(self) -> None:
        group, *others = self.param_groups
        weights = [weight for weight in group["params"] if weight.grad is not None]
        momenta = [self.state[weight].get("momentum_buffer") for weight in weights]
        has_hooks = self._optimizer_step_pre_hooks or self._optimizer_step_post_hooks
        if others or has_hooks or not momenta or any(each is None for each in momenta):
            self.step()
            return
        with torch.no_grad():
            torch._fused_sgd_(
                weights,
                [weight.grad for weight in weights],
                momenta,
                **{key: group[key] for key in KERNEL_ARGUMENTS},
                is_first_step=False,
            )


def take_step(optimizer: Optimizer) -> None:
    if isinstance(optimizer, _QuickSGD):
        optimizer.quick_step()
    else:
        optimizer.step()


def optimizer_for(module: nn.Module, recipe: Recipe) -> Optimizer:
    weights, decay = module.parameters(), recipe.weight_decay
    if recipe.optimizer == "sgd":
        sgd = _QuickSGD if device_of(module).type == "cpu" else SGD
        return sgd(weights, recipe.rate, recipe.momentum, weight_decay=decay, fused=True)
    adam = AdamW if recipe.optimizer == "adamw" else Adam
    betas = (recipe.momentum, SECOND_BETA)
    return adam(weights, recipe.rate, betas, weight_decay=decay, fused=True)


def optimizer_state(optimizer: Optimizer, module: nn.Module) -> dict[str, Tensor]:
    return {
        f"optimizer.{kind}.{name}": value
        for name, weight in module.named_parameters()
        for kind, value in optimizer.state.get(weight, {}).items()
        if value is not None
    }


def restore_optimizer(optimizer: Optimizer, module: nn.Module, state: Mapping[str, Tensor]) -> None:
    weights = dict(module.named_parameters())
    for key, value in state.items():
        if key.startswith("optimizer."):
            _, kind, name = key.split(".", maxsplit=2)
            weight = weights[name]
            # The fused step needs each on the weight's device, and a moment in its layout.
            like = value.to(weight.device) if kind == "step" else weight
            optimizer.state[weight][kind] = torch.empty_like(like).copy_(value)
