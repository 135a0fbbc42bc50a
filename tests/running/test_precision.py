"""Backbones compute in bf16 where the device has it, and nothing else ever does."""

from contextlib import nullcontext

import pandas as pd
import pytest
import torch

import cilbench
from cilbench import Backbone, CilbenchError
from cilbench.models.saved import SavedModel
from support.corpora import family_table
from support.simulated_gpu import simulated_gpu

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def cpu_has_bf16(monkeypatch):
    """Torch emulates it where the CPU does not."""

    def answer(has_it):
        monkeypatch.setattr("cilbench.nn.precision._cpu_has_bf16", lambda: has_it)

    answer(True)
    return answer


@pytest.mark.parametrize(
    ("device", "precision", "has_it", "dtype"),
    [
        ("cpu", "auto", True, torch.bfloat16),
        ("cpu", "auto", False, torch.float32),
        ("cpu", "fp32", True, torch.float32),
        ("cuda", "auto", False, torch.bfloat16),
        ("cuda", "fp32", False, torch.float32),
    ],
)
def test_only_the_backbones_layers_take_the_precision(
    device, precision, has_it, dtype, toy, quickly, cpu_has_bf16
):
    cpu_has_bf16(has_it)
    layers, heads = set(), set()
    with simulated_gpu() if device == "cuda" else nullcontext():
        settings = quickly | {"precision": precision}
        strategy = cilbench.strategy("lwf", toy, settings=settings, device=device)
        strategy.backbone(Backbone).layers.register_forward_hook(
            lambda layer, _, features: layers.add((layer.training, features.dtype))
        )
        strategy.model.register_forward_hook(lambda _, __, scores: heads.add(scores.dtype))
        benchmark = cilbench.benchmark(toy)
        strategy.train(benchmark.train_stream)
        strategy.eval(benchmark.test_stream)
    assert layers == {(True, dtype), (False, dtype)}
    assert heads == {weight.dtype for weight in strategy.model.parameters()} == {torch.float32}


def test_bf16_is_refused_where_it_would_be_emulated(toy, cpu_has_bf16):
    cpu_has_bf16(False)
    with pytest.raises(CilbenchError, match="no instructions for bf16"):
        cilbench.run("simplecil", toy, settings={"precision": "bf16"}, device="cpu")


def test_the_settings_earlier_name_is_answered_with_the_new_one(toy):
    with pytest.raises(CilbenchError, match="now called precision"):
        cilbench.run("simplecil", toy, settings={"gpu_precision": "fp32"})


def test_seeds_of_two_precisions_are_recorded_and_never_pooled(toy, quickly, cpu_has_bf16, home):
    for seed, has_it in [(0, True), (1, False)]:
        cpu_has_bf16(has_it)
        settings = quickly | {"seed": seed}
        cilbench.run("simplecil", toy, settings=settings, device="cpu", out="out")
    assert cilbench.report("out", "csv")["precision"].tolist() == ["bf16", "fp32"]
    assert len(cilbench.Report.of([home.with_name("out")]).comparisons) == 2
    cilbench.run("simplecil", toy, settings=quickly, device="cpu", out="other")
    assert len(list(home.rglob("weights.safetensors"))) == 3


def test_a_saved_model_keeps_its_precision_where_the_machine_has_it(toy, quickly, cpu_has_bf16):
    cilbench.run("replay", toy, settings=quickly, device="cpu", out="out")
    [run] = cilbench.load_runs(["out"])
    assert SavedModel.open(run.folder).network().backbone.precision == "bf16"
    family_table([30] * 6).drop(columns="family").to_csv("new.csv", index=False)
    in_bf16 = cilbench.predict("out", "new.csv", top=1)
    cpu_has_bf16(False)
    in_fp32 = cilbench.predict("out", "new.csv", top=1)
    assert 0 < (in_bf16["score"] - in_fp32["score"]).abs().max() < 0.02 * in_fp32["score"].max()
    pd.testing.assert_series_equal(in_bf16["family"], in_fp32["family"])


def test_a_backbone_that_fails_in_bf16_is_told_the_remedy(cpu_has_bf16):
    backbone = Backbone("mlp", (4,), "bf16")
    backbone.layers.register_forward_hook(lambda _, __, out: torch.tensor(out.detach().numpy()))
    with pytest.raises(CilbenchError, match="precision=fp32"):
        backbone(torch.zeros(2, 4))
