"""WA, DER, MEMO, DER++ and MADAR, against their definitions written out in NumPy."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from avalanche.core import SupervisedPlugin
from scipy.special import logsumexp, softmax

import cilbench
from cilbench import Samples, infer
from cilbench.nn.reuse import SessionScorer
from cilbench.training.benchmark import lone_experience


class Steps(SupervisedPlugin):
    def before_training_exp(self, strategy, **kwargs):
        self.steps = []

    def before_backward(self, strategy, **kwargs):
        weights = strategy.optimizer.param_groups[-1]["params"]
        step = SimpleNamespace(
            model=copy.deepcopy(strategy.model),
            auxiliary=[weight.detach().numpy().copy() for weight in weights[-2:]],
            x=strategy.mb_x,
            y=strategy.mb_y.numpy(),
            loss=pytest.approx(strategy.loss.item(), rel=1e-4),
        )
        self.steps.append(step)


@pytest.fixture
def sessions(toy):
    return cilbench.benchmark(toy).stream.sessions


@pytest.fixture(params=[[5], [1, 5], [1], [0, 1, 2, 3, 4]], ids=str)
def brought(request):
    """The families of the third session. Only 5 is new."""
    return request.param


@pytest.fixture
def third_session(toy, quickly, sessions):
    def train(method, brought=(5,), **settings):
        plugin, settings = Steps(), settings | {"precision": "fp32"}
        strategy = cilbench.strategy(
            method, toy, settings=quickly | settings, device="cpu", plugins=[plugin]
        )
        strategy.train(cilbench.benchmark(toy).train_stream[0])
        models = [copy.deepcopy(strategy.model)]
        strategy.train(cilbench.benchmark(toy).train_stream[1])
        models.append(copy.deepcopy(strategy.model))
        memory, unseen = strategy.memory.samples, sessions[-1].test
        new = unseen[torch.isin(unseen.labels, torch.tensor(brought))]
        strategy.train(lone_experience(range(5, max(5, brought[-1] + 1)), new))
        assert len(plugin.steps) >= 4
        return SimpleNamespace(steps=plugin.steps, models=models, memory=memory, strategy=strategy)

    return train


def of(module, x):
    return module(x).detach().double().numpy()


def ce(scores, labels):
    each = logsumexp(scores, axis=1) - scores[np.arange(len(labels)), labels]
    return each.mean() if len(each) else 0


def test_wa_loss(third_session, brought):
    run, absent = third_session("wa", brought), sorted(set(range(5)) - set(brought))
    for step in run.steps:
        scores, retention = of(step.model, step.x), 0
        if absent:
            targets = softmax(of(run.models[1], step.x)[:, absent] / 2, axis=1)
            retention = -(targets * np.log(softmax(scores[:, absent] / 2, axis=1))).sum(1).mean()
        share = len(absent) / scores.shape[1]
        assert step.loss == share * retention + (1 - share) * ce(scores, step.y)


@pytest.mark.parametrize("method", ["der", "memo"])
def test_der_and_memo_losses(method, third_session, brought):
    run = third_session(method, brought, auxiliary_weight=0.7)
    for step in run.steps:
        if method == "der":
            latest = [model.backbone.branches[-1] for model in (*run.models, step.model)]
            features = [of(branch, step.x) for branch in latest]
        else:
            layers = [model.backbone.backbone.layers for model in (*run.models, step.model)]
            features = [of(each[3:], layers[-1][:3](step.x)) for each in layers]
        scores = of(step.model.head, torch.tensor(np.hstack(features)).float())
        groups = [brought.index(label) + 1 if label in brought else 0 for label in step.y]
        weight, bias = step.auxiliary
        assert len(bias) == len(brought) + 1
        assert step.loss == ce(scores, step.y) + 0.7 * ce(features[-1] @ weight.T + bias, groups)


def test_derpp_loss(third_session, brought):
    run = third_session("derpp", brought, batch_size=8)
    for step in run.steps:
        scores, squares = of(step.model, step.x), []
        is_old = (step.x[:, None] == run.memory.inputs()).all(dim=2).any(dim=1).numpy()
        for row in np.flatnonzero(is_old):
            stored = of(run.models[int(step.y[row] == 4)], step.x[row : row + 1])[0]
            absent = set(range(len(stored))) - set(brought)
            squares += [(scores[row, family] - stored[family]) ** 2 for family in absent]
        labelled = ce(scores[~is_old], step.y[~is_old]) + 0.5 * ce(scores[is_old], step.y[is_old])
        assert step.loss == labelled + 0.3 * np.mean(squares or 0)


def test_madar_loss_and_quotas(third_session, brought):
    run = third_session("madar", brought, trees=5)
    for step in run.steps:
        assert step.loss == ce(of(step.model, step.x), step.y)
    sizes = run.strategy.sizes.numpy()
    shares = 1 + (30 - len(sizes)) * sizes / sizes.sum()
    assert run.strategy.memory.labels.bincount().tolist() == shares.astype(int).tolist()


@pytest.mark.parametrize(("share", "expected"), [(0.5, [2, 10]), (0, [0, 0]), (1, [4, 10])])
def test_madar_mixes_outliers_in_however_far_its_quota_shrinks(share, expected, toy, quickly):
    torch.manual_seed(0)
    rows = torch.randn(100, 8) * torch.tensor([50] * 10 + [1] * 90)[:, None]
    strategy = cilbench.strategy("madar", toy, settings=quickly | {"outlier_share": share})
    chosen = strategy.choose_exemplars(Samples.of(rows, torch.zeros(100)), rows, 30)
    assert len(chosen.unique()) == 30
    assert [(chosen[:quota] < 10).sum() for quota in (4, 20)] == expected


@pytest.mark.parametrize("method", ["wa", "der", "memo"])
def test_alignment_gives_the_new_weights_the_old_ones_mean_length(method, third_session):
    for align in (False, True):
        lengths = third_session(method, align=align).strategy.model.head.weight.norm(dim=1)
        assert lengths[5].isclose(lengths[:5].mean()) == align
    assert third_session(method, [1], align=True).strategy.model.head.weight.isfinite().all()


def test_ders_frozen_branches_see_each_sample_once(toy, quickly, sessions):
    strategy, benchmark = cilbench.strategy("der", toy, settings=quickly), cilbench.benchmark(toy)
    scorer, rows = SessionScorer(), []
    strategy.train(benchmark.train_stream[:2])
    scorer(strategy.model, sessions[1].test.split_at_labels(benchmark.stream.ends))
    first, remembered = strategy.model.backbone.branches[0], len(strategy.memory.samples)
    first.register_forward_hook(lambda module, inputs, output: rows.append(len(output)))

    strategy.train(benchmark.train_stream[2])
    # Herding takes the new samples' features once more.
    assert sum(rows) == remembered + 2 * len(sessions[2].train)
    rows.clear()
    test = sessions[2].test
    scores, _ = scorer(strategy.model, test.split_at_labels(benchmark.stream.ends))
    assert sum(rows) == (test.labels == 5).sum()
    torch.testing.assert_close(scores, infer(strategy.model, test))
