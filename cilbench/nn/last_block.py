"""A backbone whose early layers are shared by several copies of its last block."""

from contextlib import ExitStack
from typing import Any, Self

import torch
from torch import Tensor, nn

from ..data.samples import Samples
from ..errors import CilbenchError
from .network import Backbone, frozen_copy, infer
from .parts import Part


class LastBlocks(Part):
    """The features by each frozen copy of the layer named `block`, and then by the layer itself."""

    def __init__(self, backbone: Backbone, block: str, copies: int = 0) -> None:
        super().__init__()
        self.backbone, self.block, self.copies = backbone, block, 0
        self.frozen = nn.ModuleList()
        for _ in range(copies):
            self.grow()

    @classmethod
    def of(cls, backbone: Backbone, samples: Samples) -> "LastBlocks":
        """The backbone may name its `last_block`. A few of the samples show that it will do."""
        probe = samples[:3]
        block = getattr(backbone.layers, "last_block", None) or _find_block(backbone, probe)
        expected = infer(backbone, probe).repeat(1, 2)
        try:
            found = infer(cls(backbone, block, copies=1), probe)
            torch.testing.assert_close(found, expected, rtol=1e-2, atol=1e-2)
        except (AssertionError, AttributeError, RuntimeError, TypeError) as error:
            raise CilbenchError(
                f"The method copies the last block of the backbone '{backbone.name}', but its "
                f"features do not come from the output of '{block}' alone. Name a suitable layer "
                "in the backbone's attribute last_block, or choose another backbone."
            ) from error
        return cls(backbone, block)

    def grow(self) -> None:
        """Freeze what the block has learned, and go on training a copy of it."""
        self.frozen.append(frozen_copy(self.backbone.layers.get_submodule(self.block)))
        self.copies += 1

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.frozen.eval()
        return self

    def forward(self, inputs: Tensor) -> Tensor:
        def with_copies(block: nn.Module, arguments: Any, keywords: Any, output: Tensor) -> Tensor:
            # As one larger batch, they all pass through whatever follows the block.
            return torch.cat([*(copy(*arguments, **keywords) for copy in self.frozen), output])

        block = self.backbone.layers.get_submodule(self.block)
        with block.register_forward_hook(with_copies, with_kwargs=True):
            return torch.cat(self.backbone(inputs).chunk(self.copies + 1), dim=1)


def _find_block(backbone: Backbone, probe: Samples) -> str:
    """The outermost layer that runs last, of those with some weight matrices but not all.

    A backbone with a single matrix is its own last block, whose name is empty.
    """
    finished, total = [""], _count_matrices(backbone)
    with ExitStack() as hooks:
        for name, layer in backbone.layers.named_modules():
            if 0 < _count_matrices(layer) < total:
                hook = layer.register_forward_hook(lambda *_, name=name: finished.append(name))
                hooks.enter_context(hook)
        infer(backbone, probe)
    return finished[-1]


def _count_matrices(module: nn.Module) -> int:
    return sum(weight.ndim > 1 for weight in module.parameters())
