"""The base model reads each sample once, and no result can tell."""

from collections import Counter

import pandas as pd
import pytest
import torch
from torch import nn

import cilbench
from cilbench import Backbone, infer
from cilbench.running import cache
from cilbench.running.execution import Execution
from cilbench.running.setups import Setup
from cilbench.training import base_features

pytestmark = pytest.mark.usefixtures("no_figures")

FROZEN = ["simplecil", "acil", "fecam", "ranpac"]


@pytest.fixture
def base(toy, quickly):
    [job] = Setup.of(toy, None, quickly).jobs(["simplecil"], Execution("cpu"))
    job.base_model.ensure_trained(torch.device("cpu"))
    return job.base_model


def test_later_methods_and_commands_read_no_sample_again(toy, quickly, monkeypatch):
    read, forward = Counter(), Backbone.forward

    def counting(backbone, inputs):
        if not backbone.training:
            read.update(row.numpy().tobytes() for row in inputs.cpu())
        return forward(backbone, inputs)

    monkeypatch.setattr(Backbone, "forward", counting)
    # Timing a model is meant to reuse nothing.
    monkeypatch.setattr("cilbench.running.runner.milliseconds_per_sample", lambda *_: 0.0)
    settings = quickly | {"calibration": 0}
    cilbench.compare(FROZEN[:2], toy, settings=settings, out="first")
    cilbench.compare(FROZEN[2:], toy, settings=settings, out="second")
    assert Counter(read.values()) == {1: cilbench.inspect(toy)["samples"].sum()}


def test_a_run_is_the_same_whichever_methods_came_before(toy, quickly):
    def predictions(methods, out):
        cache.prune(0)
        cilbench.compare(methods, toy, settings=quickly | {"precision": "fp32"}, out=out)
        [run] = [run for run in cilbench.load_runs([out]) if run.identity.method == "icarl"]
        return run.predictions()

    alone, last = predictions(["icarl"], "alone"), predictions([*FROZEN, "icarl"], "last")
    pd.testing.assert_frame_equal(alone, last, check_exact=True)


def test_any_choice_of_rows_gets_its_own_features(base):
    sessions, backbone = base.stream.sessions, base.load().backbone
    samples = sessions[2].train + sessions[0].unknown + sessions[0].train
    samples = samples[torch.randint(len(samples), [300])]
    with base.features.in_use():
        shared = infer(backbone, samples)
    assert list(base.path.parent.glob("features-*"))
    torch.testing.assert_close(shared, infer(backbone, samples), rtol=0.01, atol=0.01)


@pytest.mark.parametrize(
    "change",
    [
        lambda layers: layers[3].bias.data.add_(1),
        lambda layers: layers.__setitem__(4, nn.Tanh()),
        lambda layers: layers[4].register_forward_hook(lambda _, __, output: output + 1),
    ],
)
def test_a_backbone_that_a_method_has_changed_is_run(change, base):
    backbone, samples = base.load().backbone, base.stream.sessions[0].train
    change(backbone.layers)
    with base.features.in_use():
        found = infer(backbone, samples)
    assert found.equal(infer(backbone, samples))


def test_a_method_is_charged_for_the_features_that_another_computed(toy, quickly, monkeypatch):
    clock, compute = [0.0], base_features.infer_anew

    def taking_a_second_per_sample(module, samples):
        clock[0] += len(samples)
        return compute(module, samples)

    monkeypatch.setattr(base_features, "infer_anew", taking_a_second_per_sample)
    for module in ("training.base_features", "training.base_model", "running.runner"):
        monkeypatch.setattr(f"cilbench.{module}.perf_counter", lambda: clock[0])
    cilbench.compare(["simplecil", "acil"], toy, settings=quickly, out="out")
    for run in cilbench.load_runs(["out"]):
        sessions = run.record.sessions
        assert [s.seconds for s in sessions] == pytest.approx([s.samples for s in sessions])
