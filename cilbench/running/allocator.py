"""Has glibc keep freed memory while a network runs on the CPU.

By default it hands each large tensor back to the kernel, which must then map and zero it again at
the next step.
"""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

from ..data.samples import Samples
from .context import holding

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX = -1, -3, -4
KEEPING = {M_TRIM_THRESHOLD: -1, M_MMAP_MAX: 0}
# They cannot be read back. Glibc's own adjustment ends at these, in a process with large arrays.
USUAL = {M_TRIM_THRESHOLD: 2**26, M_MMAP_THRESHOLD: 2**25, M_MMAP_MAX: 2**16}

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_is_keeping = ContextVar("is_keeping", default=False)


@contextmanager
def keeping_freed_memory(samples: Samples, device: torch.device) -> Iterator[None]:
    """Only images make tensors large enough for it to matter."""
    if _GLIBC is None or _is_keeping.get() or device.type != "cpu" or samples.array.ndim < 3:
        yield
        return
    for option, value in KEEPING.items():
        _GLIBC.mallopt(option, value)
    try:
        with holding(_is_keeping, True):
            yield
    finally:
        for option, value in USUAL.items():
            _GLIBC.mallopt(option, value)
        _GLIBC.malloc_trim(0)
