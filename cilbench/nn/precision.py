"""The number formats that a backbone computes in."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Literal

import torch

from ..errors import CilbenchError

Precision = Literal["bf16", "fp32"]


def has_bf16(device: torch.device) -> bool:
    """Natively, that is: emulated bf16 is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device.index) >= (8, 0)
    return device.type == "cpu" and _cpu_has_bf16()


@cache
def _cpu_has_bf16() -> bool:
    return bool(torch.cpu._is_avx512_bf16_supported() and torch.backends.mkldnn.is_available())


@contextmanager
def computing_in(precision: Precision, device: torch.device) -> Iterator[None]:
    """Weights stay in fp32. A model from a machine with bf16 computes in fp32 on one without."""
    if precision == "fp32" or not has_bf16(device):
        yield
        return
    try:
        with torch.autocast(device.type, torch.bfloat16):
            yield
    except (RuntimeError, TypeError) as error:
        if "bfloat16" not in str(error).lower():
            raise
        raise CilbenchError(
            f"The backbone cannot compute in bf16 ({error}). Use --set precision=fp32."
        ) from error
