"""The CUDA path: on a GPU where there is one, and otherwise on a simulated one."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
import torch

import cilbench
from cilbench import CilbenchError, registry
from cilbench.nn.precision import has_bf16
from cilbench.running import cache
from support.corpora import family_table
from support.detection import QUICKLY, apps
from support.simulated_gpu import GPU, simulated_gpu

TINY = {"base.epochs": 1, "epochs": 1, "compression_epochs": 1, "width": 50}


@pytest.fixture(autouse=True)
def gpu(no_figures):
    with nullcontext() if torch.cuda.is_available() else simulated_gpu():
        yield


@pytest.fixture
def images(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (24, 16, 16), np.uint8)
    np.savez(tmp_path / "images.npz", x=pixels, y=np.repeat(range(4), 6))
    cilbench.build("images", tmp_path / "images.npz", settings={"plan": "2+2"})
    return "images"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_every_method_is_repeatable_on_a_real_gpu():
    def from_a_cold_cache(out):
        cache.prune(0)
        return cilbench.compare(datasets="demo", settings={"base.epochs": 2, "epochs": 1}, out=out)

    pd.testing.assert_frame_equal(from_a_cold_cache("first"), from_a_cold_cache("second"))


def test_every_method_runs_a_resnet_on_the_gpu_by_default(images):
    settings = TINY | {"backbone": "resnet18", "image_size": 16}
    cilbench.compare(datasets=images, protocol="quick", settings=settings, out="out")
    devices = {run.identity.method: run.record.device for run in cilbench.load_runs(["out"])}
    assert devices == dict.fromkeys(registry.names("method"), torch.cuda.get_device_name())


def test_each_device_and_precision_trains_a_base_model_and_a_run_of_its_own(images, home, tmp_path):
    def trained(device, precision):
        settings = {"backbone": "resnet18", "base.epochs": 1, "precision": precision}
        cilbench.run("simplecil", images, protocol="quick", settings=settings, device=device)
        runs = tmp_path.glob("results/*/runs/*/run.json")
        return len(list(home.rglob("weights.safetensors"))), len(list(runs))

    assert trained("cpu", "fp32") == (1, 1)
    assert trained("cuda", "fp32") == (2, 2)
    assert trained("cuda", "fp32") == (2, 2)
    assert trained("cuda", "auto") == (3 if has_bf16(GPU) else 2, 3)


def test_resident_and_streamed_samples_give_the_same_results(toy, quickly, monkeypatch):
    resident = cilbench.compare(datasets=toy, settings=quickly, out="resident")
    cache.prune(0)
    monkeypatch.setattr("cilbench.training.batches.RESIDENT_SHARE", 0)
    streamed = cilbench.compare(datasets=toy, settings=quickly, out="streamed")
    pd.testing.assert_frame_equal(resident, streamed)


def test_a_model_from_the_gpu_learns_a_family_there_and_predicts_on_the_cpu(toy, quickly):
    cilbench.run("replay", toy, settings=quickly, out="out")
    family_table([30] * 7).tail(30).drop(columns="family").to_csv("new.csv", index=False)
    model = cilbench.learn("out", "novel", "new.csv", settings={"epochs": 10})
    assert cilbench.predict(model, "new.csv", top=1)["family"].mode().item() == "novel"


def test_the_neural_detectors_run_on_the_gpu():
    apps().to_csv("apps.csv", index=False)
    results = cilbench.detect("apps.csv", ["imdp-hdl", "gru", "dnn"], settings=QUICKLY)
    assert results.groupby("model")["accuracy"].mean().min() > 80


def test_a_method_that_mixes_devices_fails(toy, quickly):
    method = cilbench.new_method("careless")
    mistake = "next(self.model.parameters()).flatten()[:2] + new.labels[:2]"
    method.write_text(method.read_text() + f"        {mistake}\n")
    with pytest.raises(CilbenchError, match="two devices"):
        cilbench.run(method, toy, settings=quickly)


@pytest.mark.parametrize("autotune", [False, True])
def test_cudnn_chooses_by_timing_only_when_it_is_asked_to(autotune, toy, quickly):
    strategy = cilbench.strategy("finetune", toy, settings=quickly | {"autotune": autotune})
    cudnn, seen = torch.backends.cudnn, set()
    strategy.model.backbone.register_forward_hook(
        lambda *_: seen.add((cudnn.benchmark, cudnn.deterministic))
    )
    strategy.train(cilbench.benchmark(toy).train_stream)
    assert seen == {(autotune, not autotune)}
    with pytest.raises(CilbenchError, match="autotune would have no effect"):
        cilbench.run("finetune", toy, settings={"autotune": True}, device="cpu")


def test_inference_fills_the_gpu_and_keeps_the_samples_order(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (0, 10 * 64 * 1024))
    samples = cilbench.Samples.of(torch.randn(705, 64), torch.zeros(705))
    layer, sizes = torch.nn.Linear(64, 2), []
    expected = layer(samples.inputs()).detach()
    layer.to(GPU).register_forward_hook(lambda _, inputs, __: sizes.append(len(inputs[0])))
    torch.testing.assert_close(cilbench.infer(layer, samples), expected)
    assert sizes == [10] * 70 + [5]
