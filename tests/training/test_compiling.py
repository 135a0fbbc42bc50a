"""One compilation serves a sweep, gives the plain step's results, and steps aside where it must."""

from pathlib import Path

import numpy as np
import pytest
import torch
from avalanche.core import SupervisedPlugin
from avalanche.training.plugins import EWCPlugin, LwFPlugin, MIRPlugin, ReplayPlugin

import cilbench
from cilbench import CilbenchError, Stage, cross_entropy
from cilbench.methods.finetune import Finetune
from cilbench.nn import compiling
from cilbench.running import arithmetic
from cilbench.running.device_check import compiled_error
from cilbench.running.doctor import doctor
from cilbench.running.execution import Execution
from cilbench.running.setups import Setup
from support.pretrained import weight_file
from support.simulated_gpu import CPU, simulated_gpu

pytestmark = pytest.mark.usefixtures("no_figures")

SMALL_NETWORK = """
from torch import nn

def backbone(shape):
    return nn.Sequential(
        nn.Conv2d(1, 8, 3, bias=False), nn.BatchNorm2d(8), nn.Tanh(), nn.Flatten(),
        nn.Linear(8 * (shape[0] - 2) ** 2, 16), nn.Tanh(),
    )
"""
ON_IMAGES = {
    "backbone": "small.py",
    "base.epochs": 2,
    "base.rate": 0.01,
    "epochs": 2,
    "rate": 0.01,
    "batch_size": 32,
    "memory": 30,
    "precision": "fp32",
}


@pytest.fixture
def images():
    labels = np.repeat(range(5), [50, 40, 40, 30, 9])
    pixels = np.random.default_rng(0).integers(0, 200, (len(labels), 8, 8), np.uint8)
    pixels[np.arange(len(labels)), labels] = 255
    np.savez("images.npz", x=pixels, y=labels)
    cilbench.build("images", "images.npz", settings={"plan": "2+3", "order": "name"})
    Path("small.py").write_text(SMALL_NETWORK)
    return "images"


class Counts:
    """Torch's real tracing and backward graphs, run with no C++ compiler."""

    def __init__(self):
        self.compilations = self.steps = 0
        self.forward = torch.compile(compiling._forward, dynamic=False, backend=self.backend)

    def backend(self, graph, inputs):
        self.compilations += 1
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    def __call__(self, layers, inputs):
        self.steps += 1
        return self.forward(layers, inputs)


@pytest.fixture
def counts(monkeypatch):
    torch.compiler.reset()
    counts = Counts()
    monkeypatch.setattr(compiling, "_compiled_forward", lambda: counts)
    return counts


def weights_after_training(dataset, compiles, method="replay", plugins=()):
    settings = ON_IMAGES | {"compile": compiles}
    strategy = cilbench.strategy(method, dataset, settings=settings, device="cpu", plugins=plugins)
    strategy.train(cilbench.benchmark(dataset).train_stream)
    return strategy.model.state_dict()


def assert_trains_as_the_plain_step(dataset, method="replay", plugin=SupervisedPlugin):
    compiled, plain = (
        weights_after_training(dataset, compiles, method, [plugin()]) for compiles in (True, False)
    )
    torch.testing.assert_close(compiled, plain, rtol=1e-3, atol=1e-4)


def test_real_kernels_train_as_the_plain_step_does_and_are_compiled_once(images):
    torch.compiler.reset()
    torch._dynamo.utils.counters.clear()
    assert_trains_as_the_plain_step(images)
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] == 1


def test_one_compilation_serves_every_method_session_and_seed(images, counts):
    methods = ["finetune", "replay", "icarl", "lwf", "protomal", "foster", "der", "memo", "derpp"]
    settings = ON_IMAGES | {"compile": True, "compression_epochs": 2}
    cilbench.compare(methods, images, settings=settings, seeds=2, device="cpu", out="out")
    assert counts.compilations == 1
    assert counts.steps > 100
    assert {run.record.compiled for run in cilbench.load_runs(["out"])} == {True}


@pytest.mark.parametrize(
    "plugin",
    [
        lambda: EWCPlugin(0.1),
        lambda: LwFPlugin(1, 2),
        lambda: ReplayPlugin(10),
        lambda: MIRPlugin(batch_size_mem=4, mem_size=10, subsample=8),
    ],
)
def test_avalanches_plugins_have_the_same_effect(plugin, images, counts):
    assert_trains_as_the_plain_step(images, "finetune", plugin)
    assert counts.steps


def test_a_hook_that_comes_after_the_compilation_sees_every_step(images, counts):
    strategy = cilbench.strategy("replay", images, settings=ON_IMAGES | {"compile": True})
    compiled_before, seen = counts.steps, []
    strategy.model.backbone.layers[0].register_forward_hook(
        lambda layer, *_: seen.append(layer.training)
    )
    strategy.train(cilbench.benchmark(images).train_stream[:2])
    assert counts.steps == compiled_before > 0
    assert sum(seen) == strategy.clock.train_iterations > 0


def test_a_loss_that_takes_gradients_itself_trains_uncompiled(images, counts, monkeypatch):
    def learn(self, new):
        def penalised(batch):
            loss, weights = cross_entropy(batch), list(self.model.parameters())
            gradients = torch.autograd.grad(loss, weights, create_graph=True)
            return loss + sum(gradient.square().sum() for gradient in gradients)

        self.grow_head()
        yield Stage(new, self.config, penalised)

    monkeypatch.setattr(Finetune, "learn", learn)
    assert_trains_as_the_plain_step(images, "finetune")


@pytest.fixture
def no_compiler(monkeypatch):
    torch.compiler.reset()
    missing = {"cpp.cxx": (None, "/no/such/compiler"), "force_disable_caches": True}
    with torch._inductor.config.patch(missing):
        yield


def test_auto_goes_on_without_a_compiler_and_says_so(images, no_compiler, monkeypatch, caplog):
    monkeypatch.setattr(arithmetic, "_compiles", lambda *_: True)
    cilbench.compare(["replay", "finetune"], images, settings=ON_IMAGES, device="cpu", out="out")
    assert caplog.text.count("goes on without compiling") == 1
    assert [run.record.compiled for run in cilbench.load_runs(["out"])] == [False, False]


def test_compiling_that_is_asked_for_and_fails_is_an_error(images, no_compiler):
    with pytest.raises(CilbenchError, match=r"cannot be compiled.*compile=false"):
        weights_after_training(images, compiles=True)
    assert doctor().set_index("subject")["status"].get("cpu compiled", "unused") == "unused"


def test_auto_compiles_only_long_training_of_images_on_a_gpu(images, toy):
    def compiles(dataset, device, epochs, **settings):
        setup = Setup.of(dataset, None, {"base.epochs": epochs} | settings)
        return setup.jobs(["replay"], Execution(device))[0].arithmetic.compiles

    with simulated_gpu():
        assert compiles(images, "cuda", 10**9)
        assert not compiles(images, "cuda", 200)
        assert not compiles(images, "cpu", 10**9)
        assert not compiles(toy, "cuda", 10**9)
        assert not compiles(images, "cuda", 10**9, frozen=True, backbone=weight_file())


@pytest.mark.parametrize(("factor", "is_right"), [(1, True), (1.001, False)])
def test_doctors_check_finds_a_compiled_step_that_is_off(factor, is_right, monkeypatch):
    monkeypatch.setattr(compiling, "_compiled_forward", lambda: lambda f, x: factor * f(x))
    assert (compiled_error(CPU) < 1e-4) == is_right
