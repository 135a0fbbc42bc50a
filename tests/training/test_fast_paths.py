"""Each shortcut gives what the plain computation gives."""

import copy

import pytest
import torch
import torchvision
from avalanche.core import SupervisedPlugin

import cilbench
from cilbench import Recipe, Samples, infer
from cilbench.data.decoding import as_one_channel
from cilbench.nn.resnet import PaddingFreeConv, resnet18, skip_padding
from cilbench.nn.reuse import SessionScorer
from cilbench.running.predictions import best_columns
from cilbench.training.batches import Batches
from cilbench.training.optimizers import optimizer_for, take_step

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("size", [8, 20, 32, 33, 64])
def test_a_resnet_that_skips_padding_trains_as_torchvisions_does(size):
    plain = torchvision.models.resnet34().double()
    ours = copy.deepcopy(plain)
    skip_padding(ours, size)
    assert any(isinstance(layer, PaddingFreeConv) for layer in ours.modules())
    inputs, outputs = torch.randn(6, 3, size, size).double(), []
    for network in (ours, plain):
        before = network(inputs)
        before.square().mean().backward()
        torch.optim.SGD(network.parameters(), lr=0.01, weight_decay=0.1).step()
        outputs.append((before, network(inputs)))
    torch.testing.assert_close(*outputs, rtol=1e-5, atol=1e-6)
    assert not torch.allclose(*outputs[0], atol=0.01)


def test_pooling_before_the_first_relu_changes_no_feature_and_no_gradient():
    ours, plain = resnet18((96, 96)).double(), torchvision.models.resnet18()
    plain.conv1, plain.fc = copy.deepcopy(ours.conv1), torch.nn.Identity()
    plain.double().load_state_dict(ours.state_dict())
    inputs, found = torch.randn(2, 1, 96, 96).double(), []
    for network in (ours, plain):
        features = network(inputs)
        found.append(
            (features, *torch.autograd.grad(features.square().sum(), network.conv1.weight))
        )
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("momentum", [0, 0.9])
def test_our_sgd_step_has_the_bits_of_torchs(momentum):
    ours = torch.nn.ModuleList([torch.nn.Linear(5, 5), torch.nn.Linear(5, 5)])
    theirs, inputs = copy.deepcopy(ours), torch.randn(8, 5)
    quick = optimizer_for(ours, Recipe(rate=0.1, momentum=momentum, weight_decay=0.01))
    stock = torch.optim.SGD(theirs.parameters(), 0.1, momentum, weight_decay=0.01, fused=True)
    for layers, optimizer in ((ours, quick), (theirs, stock)):
        for step in range(6):
            optimizer.zero_grad()
            optimizer.param_groups[0]["lr"] = 0.1 / (step + 1)
            hidden = layers[0](inputs)
            # The second layer has no gradient in one step.
            (hidden if step == 3 else layers[1](hidden)).square().mean().backward()
            take_step(optimizer)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("families", [1, 3, 5, 40])
def test_the_best_scores_are_in_the_order_of_a_stable_sort(families):
    values = torch.tensor([-torch.inf, -1, 0, 2, torch.inf])
    scores = values[torch.randint(5, (200, families), generator=torch.Generator().manual_seed(0))]
    assert best_columns(scores).equal(scores.argsort(dim=1, descending=True, stable=True)[:, :5])


class ReplacesEachBatch(SupervisedPlugin):
    def before_forward(self, strategy, **kwargs):
        strategy.mbatch = [tensor.flip(0) for tensor in strategy.mbatch]


@pytest.mark.parametrize("method", ["lwf", "icarl", "foster", "protomal"])
def test_a_teacher_run_once_equals_one_run_on_each_batch(method, toy, quickly):
    models = []
    for plugins in ([], [ReplacesEachBatch()]):
        strategy = cilbench.strategy(
            method, toy, settings=quickly | {"rate": 0.01}, plugins=plugins
        )
        strategy.train(cilbench.benchmark(toy).train_stream[:2])
        models.append(strategy.model.state_dict())
    torch.testing.assert_close(*models, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("method", ["simplecil", "protomal", "replay", "ridgemal"])
def test_reused_features_score_as_fresh_ones(method, toy, quickly):
    strategy, benchmark = (
        cilbench.strategy(method, toy, settings=quickly | {"rate": 0.1}),
        cilbench.benchmark(toy),
    )
    scorer, stream = SessionScorer(), benchmark.stream
    for experience, session in zip(benchmark.train_stream, stream.sessions, strict=True):
        strategy.train(experience)
        chunks = session.test.split_at_labels(stream.ends)
        scores, _ = scorer(strategy.model, chunks)
        assert scores.equal(SessionScorer()(strategy.model, chunks)[0])
        torch.testing.assert_close(
            scores, infer(copy.deepcopy(strategy.model), session.test), rtol=1e-4, atol=1e-4
        )


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("count", [1, 3, 129, 2100])
def test_an_epoch_has_each_sample_once_and_no_tiny_batch(count, device):
    images = torch.arange(2 * count).to(torch.uint8)[:, None, None].expand(-1, 2, 2)
    samples = Samples.of(images, torch.arange(2 * count), as_one_channel)[::2]
    assert (
        samples.copied_to(torch.device(device)).inputs().cpu().allclose(samples.inputs(), atol=1e-6)
    )
    batches = list(Batches(samples, 128, torch.device(device), shuffle=True))
    inputs, labels, _ = (torch.cat(column).cpu() for column in zip(*batches, strict=True))
    assert labels.sort().values.equal(samples.labels)
    assert inputs[:, 0, 0, 0].allclose(labels % 256 / 127.5 - 1, atol=1e-6)
    assert all(min(count, 64) <= len(batch[1]) <= 128 for batch in batches)
