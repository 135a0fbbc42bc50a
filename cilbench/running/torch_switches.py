"""Torch's global switches that change results, set for a block and then put back."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.backends import cudnn

# Torch's public names lack a setter for ("mkldnn", "all"), so we call what they call.
_get = torch._C._get_fp32_precision_getter
_set = torch._C._set_fp32_precision_setter

# A switch at "none" reads as the one above it, so parents come before their children.
PRECISIONS = [("generic", "all")] + [
    (backend, operation)
    for backend in ("cuda", "mkldnn")
    for operation in ("all", "matmul", "conv", "rnn")
]


@contextmanager
def convolutions(autotune: bool) -> Iterator[None]:
    """Repeatable ones or, with `autotune`, whichever cuDNN times as the fastest.

    `cudnn.flags` would do, but it raises once the user has set an `fp32_precision`.
    """
    before = cudnn.enabled, cudnn.benchmark, cudnn.deterministic
    cudnn.enabled, cudnn.benchmark, cudnn.deterministic = True, autotune, not autotune
    try:
        yield
    finally:
        cudnn.enabled, cudnn.benchmark, cudnn.deterministic = before


@contextmanager
def true_fp32() -> Iterator[None]:
    """No TF32 or bf16 in place of fp32.

    Torch has old switches and new ones. Reading an old one raises while they disagree, and
    libraries still read them, so both are set.
    """
    before = {switch: _get(*switch) for switch in PRECISIONS}
    for switch in PRECISIONS:
        _set(*switch, "ieee")
    old_matmul, old_cudnn = torch.get_float32_matmul_precision(), _old_cudnn_switch()
    torch.set_float32_matmul_precision("highest")
    cudnn.allow_tf32 = False
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(old_matmul)
        cudnn.allow_tf32 = old_cudnn
        for switch, precision in before.items():
            _set(*switch, "none")
            if _get(*switch) != precision:
                _set(*switch, precision)


def _old_cudnn_switch() -> bool:
    """With the new switches at "ieee", it can only disagree by being on."""
    try:
        return cudnn.allow_tf32
    except RuntimeError:
        return True
