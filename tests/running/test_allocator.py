"""Freed tensors stay with the process while images train, and go back to the system afterwards."""

import platform

import psutil
import pytest
import torch

from cilbench import Samples
from cilbench.running.allocator import keeping_freed_memory

SIZE = 2**28


def kept_after_freeing():
    tensor = torch.ones(SIZE, dtype=torch.uint8)
    in_use = psutil.Process().memory_info().rss
    del tensor
    return in_use - psutil.Process().memory_info().rss < SIZE / 2


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_memory_is_kept_only_within_the_block():
    images = Samples.of(torch.zeros(1, 8, 8), torch.zeros(1))
    with keeping_freed_memory(images, torch.device("cpu")):
        with keeping_freed_memory(images, torch.device("cpu")):
            assert kept_after_freeing()
        assert kept_after_freeing()
        within = psutil.Process().memory_info().rss
    assert psutil.Process().memory_info().rss < within - SIZE / 2
