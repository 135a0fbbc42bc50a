"""The number formats that a backbone computes in."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Literal

import torch

Precision = Literal["bf16", "fp32"]


def has_bf16(device: torch.device) -> bool:
    """Natively, that is: emulated bf16 is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device.index) >= (8, 0)
    return device.type == "cpu" and _cpu_has_bf16()


@cache
def _cpu_has_bf16() -> bool:
    return bool(torch.cpu._is_avx512_bf16_supported() and torch.backends.mkldnn.is_available())


def computing_in(precision: Precision, device: torch.device) -> AbstractContextManager[object]:
    """Weights stay in fp32. A model from a machine with bf16 computes in fp32 on one without."""
    if precision == "bf16" and has_bf16(device):
        return torch.autocast(device.type, torch.bfloat16)
    return nullcontext()
