"""Fp32 is fp32 whatever the user has told torch, and the user's choices survive."""

from itertools import product

import pytest
import torch
from torch import backends

from cilbench.running.devices import working_on
from cilbench.running.torch_switches import true_fp32
from support.simulated_gpu import CPU

OPERATIONS = [
    backends.cuda.matmul,
    backends.cudnn.conv,
    backends.cudnn.rnn,
    backends.mkldnn.matmul,
    backends.mkldnn.conv,
    backends.mkldnn.rnn,
]
CHOICES = [
    lambda: None,
    lambda: torch.set_float32_matmul_precision("medium"),
    lambda: setattr(backends.cuda.matmul, "allow_tf32", True),
    lambda: setattr(backends.cudnn, "allow_tf32", True),
    lambda: setattr(backends.cudnn, "allow_tf32", False),
    lambda: setattr(backends, "fp32_precision", "tf32"),
    lambda: setattr(backends, "fp32_precision", "ieee"),
    lambda: setattr(backends.cudnn, "fp32_precision", "tf32"),
    lambda: setattr(backends.cudnn.conv, "fp32_precision", "ieee"),
    lambda: setattr(backends.cudnn.rnn, "fp32_precision", "tf32"),
    lambda: setattr(backends.cuda.matmul, "fp32_precision", "tf32"),
    lambda: setattr(backends.mkldnn.conv, "fp32_precision", "bf16"),
    lambda: setattr(backends.mkldnn.matmul, "fp32_precision", "bf16"),
]
OLD_SWITCHES = [
    torch.get_float32_matmul_precision,
    lambda: backends.cuda.matmul.allow_tf32,
    lambda: backends.cudnn.allow_tf32,
]


def read(switch):
    try:
        return switch()
    except RuntimeError:
        return "old and new disagree"


def switches():
    return [read(switch) for switch in OLD_SWITCHES] + [
        operation.fp32_precision for operation in OPERATIONS
    ]


def test_any_two_choices_of_precision_are_overridden_and_then_restored():
    exact = ["highest", False, False] + ["ieee"] * len(OPERATIONS)
    untouched = switches()
    for first, second in product(CHOICES, repeat=2):
        with true_fp32():
            first()
            second()
            chosen = switches()
            with working_on(CPU):
                with working_on(CPU):
                    assert switches() == exact
                assert switches() == exact
            assert switches() == chosen
    assert switches() == untouched


def test_convolutions_are_repeatable_until_the_work_ends_in_an_error(monkeypatch):
    monkeypatch.setattr(backends.cudnn, "benchmark", True)
    before = switches()

    def fail():
        with working_on(CPU):
            raise KeyError(f"{backends.cudnn.benchmark} {backends.cudnn.deterministic}")

    with pytest.raises(KeyError, match="False True"):
        fail()
    assert (backends.cudnn.benchmark, backends.cudnn.deterministic) == (True, False)
    assert switches() == before
