"""Runs a backbone's layers through `torch.compile`, in the training steps that ask for it.

What is compiled is a function of the layers, not the layers themselves. So one compilation serves
every copy of a backbone and every batch size, whichever session or method it belongs to.
"""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor, nn

from ..errors import CilbenchError
from ..running.context import holding
from ..running.progress import log

# Torch would go on uncompiled after eight, and a study can have more backbones and sizes.
MOST_COMPILATIONS = 256
# Below it, torch chooses other convolutions.
SMALL_BATCH = 16

Forward = Callable[[nn.Module, Tensor], Tensor]


class CannotCompile(CilbenchError):
    def __str__(self) -> str:
        return f"The backbone cannot be compiled ({self.args[0]}). Use --set compile=false."


@dataclass
class Compiler:
    """Kernels are chosen for `batch_size`, and not for whichever batch happens to come first."""

    batch_size: int
    is_required: bool = False
    has_failed: bool = False

    def in_use(self) -> AbstractContextManager[None]:
        return holding(_in_use, self)

    def takes(self, layers: nn.Module, inputs: Tensor) -> bool:
        """Compiled code would skip a hook, and the other cases need compilations of their own."""
        is_trained = layers.training and torch.is_grad_enabled()
        is_small = len(inputs) == 1 or len(inputs) < SMALL_BATCH <= self.batch_size
        is_unusual = is_small or inputs.requires_grad or has_hooks(layers)
        return is_trained and not is_unusual and not self.has_failed

    def run(self, layers: nn.Module, inputs: Tensor) -> Tensor:
        from torch._dynamo.exc import TorchDynamoException
        from torch.fx.experimental.symbolic_shapes import ConstraintViolationError

        torch._dynamo.mark_dynamic(inputs, 0, hint_override=max(self.batch_size, len(inputs)))
        try:
            with torch._dynamo.config.patch(recompile_limit=MOST_COMPILATIONS):
                return _compiled_forward()(layers, inputs)
        except (TorchDynamoException, ConstraintViolationError, AssertionError) as error:
            reason = str(error).strip().partition("\n")[0]
            if self.is_required:
                raise CannotCompile(reason) from error
            log.warning(f"Training goes on without compiling, which failed: {reason}")
            self.has_failed = True
            return _forward(layers, inputs)


_in_use: ContextVar[Compiler | None] = ContextVar("compiler", default=None)


def run_layers(layers: nn.Module, inputs: Tensor) -> Tensor:
    compiler = _in_use.get()
    if compiler and compiler.takes(layers, inputs):
        return compiler.run(layers, inputs)
    return _forward(layers, inputs)


def has_hooks(module: nn.Module) -> bool:
    return any(
        layer._forward_hooks
        or layer._forward_pre_hooks
        or layer._backward_hooks
        or layer._backward_pre_hooks
        for layer in module.modules()
    )


def _forward(layers: nn.Module, inputs: Tensor) -> Tensor:
    features: Tensor = layers(inputs)
    return features


@cache
def _compiled_forward() -> Forward:
    # Torch warns of a CUDA toolkit without a GPU, even when it compiles for the CPU.
    logging.getLogger("torch.utils.cpp_extension").addFilter(
        lambda record: "No CUDA runtime" not in record.getMessage()
    )
    return torch.compile(_forward, dynamic=False, options={"deterministic": True})
