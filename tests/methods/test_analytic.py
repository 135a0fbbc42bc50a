import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

import cilbench
from cilbench import LinearHead, Network, Samples, infer
from cilbench.training.benchmark import lone_experience
from support.corpora import family_table


def trained(method, toy, settings):
    strategy, benchmark = (
        cilbench.strategy(method, toy, settings=settings, device="cpu"),
        cilbench.benchmark(toy),
    )
    strategy.train(benchmark.train_stream)
    sessions = benchmark.stream.sessions
    train = sessions[0].train + sessions[1].train + sessions[2].train
    features = (
        infer(strategy.model.backbone, samples).double().numpy()
        for samples in (train, sessions[-1].test)
    )
    return (
        strategy.model,
        *features,
        train.labels.numpy(),
        infer(strategy.model, sessions[-1].test).numpy(),
    )


@pytest.mark.parametrize("ridge", [2, 1e-3, 1e-6])
@pytest.mark.parametrize(("method", "weighting"), [("acil", 0), ("acil", 0.5), ("ridgemal", 0)])
def test_session_by_session_equals_ridge_regression_on_all_data(
    method, weighting, ridge, toy, quickly
):
    settings = quickly | {f"{method}.width": 300, "ridge": ridge, "acil.weighting": weighting}
    model, train, test, labels, scores = trained(
        method, toy, settings | {"ridgemal.balance": 0.3, "ridgemal.boost": 0.7}
    )
    train, test = (
        np.maximum(rows @ model.head.projection.double().numpy(), 0) for rows in (train, test)
    )
    sizes = np.bincount(labels)
    assert sorted(sizes)[2] == 24  # The lower median.
    regression = Ridge(ridge, fit_intercept=False, solver="svd")
    regression.fit(train, np.eye(6)[labels], (sizes[labels] / 100) ** -weighting)
    scale = (sizes / 100) ** -0.3 * (1 + 0.7 * 24 / sizes) if method == "ridgemal" else 1
    assert scores == pytest.approx(regression.predict(test) * scale, abs=2e-3)


@pytest.mark.parametrize(("depths", "recovers"), [("all", True), ("last", False)])
def test_ridgemal_recovers_what_the_last_layer_has_dropped(depths, recovers, toy, quickly):
    strategy = cilbench.strategy("ridgemal", toy, settings=quickly | {"depths": depths})
    strategy.model.backbone.layers[3].weight.data.zero_()
    benchmark = cilbench.benchmark(toy)
    strategy.train(benchmark.train_stream)
    test = benchmark.stream.sessions[-1].test
    accuracy = (infer(strategy.model, test).argmax(dim=1) == test.labels).float().mean()
    assert accuracy > 0.8 if recovers else accuracy < 0.3


def test_no_depth_outweighs_another_whatever_its_scale_and_offset(toy, quickly):
    benchmark, scores, settings = cilbench.benchmark(toy), [], quickly | {"precision": "fp32"}
    for factor, offset in ((1, 0), (100, 50)):
        strategy = cilbench.strategy("ridgemal", toy, settings=settings, device="cpu")
        layers = strategy.model.backbone.layers
        layers.register_forward_hook(lambda _, __, output, a=factor, b=offset: a * output + b)
        strategy.train(benchmark.train_stream)
        scores.append(infer(strategy.model, benchmark.stream.sessions[-1].test))
    torch.testing.assert_close(*scores, atol=1e-3, rtol=0)


def test_ridgemal_is_less_confident_of_families_still_to_come(toy, quickly):
    strategy = cilbench.strategy("ridgemal", toy, settings=quickly, device="cpu")
    benchmark = cilbench.benchmark(toy)
    strategy.train(benchmark.train_stream[0])
    test, head = benchmark.stream.sessions[-1].test, strategy.model.head
    features = infer(strategy.model.backbone, test)
    assert roc_auc_score(test.labels < 4, head.confidence(features, head(features))) > 0.8


def test_ridgemal_retains_under_64_megabytes_for_50_families_of_141_features(tmp_path):
    family_table([3] * 50, features=141).to_csv(tmp_path / "t.csv", index=False)
    cilbench.build("t", tmp_path / "t.csv", settings={"plan": "40+10", "increment": 10})
    strategy = cilbench.strategy("ridgemal", "t", settings={"base.epochs": 0})
    strategy.train(cilbench.benchmark("t").train_stream)
    assert strategy.seen == 50
    assert strategy.retained_bytes() <= 64e6


def test_fecam_scores_are_mahalanobis_distances_under_twice_shrunk_correlations(toy, quickly):
    _, train, test, labels, scores = trained("fecam", toy, quickly)
    train, test = (np.sqrt(rows / rows.sum(axis=1, keepdims=True)) for rows in (train, test))
    identity = np.eye(train.shape[1])
    for label in range(6):
        shrunk = np.cov(train[labels == label].T)
        for _ in range(2):
            shrunk += np.where(identity, shrunk.diagonal().mean(), shrunk[identity == 0].mean())
        correlation = shrunk / np.sqrt(np.outer(shrunk.diagonal(), shrunk.diagonal()))
        offsets = test - train[labels == label].mean(axis=0)
        assert -scores[:, label] == pytest.approx(
            np.sum(offsets * np.linalg.solve(correlation, offsets.T).T, axis=1), rel=1e-3
        )


def test_fecam_gives_the_distances_that_were_worked_out_by_hand(toy):
    fecam = cilbench.strategy(
        "fecam", toy, settings={"base.epochs": 0, "off_diagonal_shrinkage": 1.5}, device="cpu"
    )
    unchanged = torch.nn.PReLU(init=1)
    fecam.model = Network(unchanged, LinearHead(3, 2))
    x, y, z = 9 * torch.eye(3)
    samples = Samples.of(torch.stack([x, x, y, y, y, y, z, z]), torch.arange(8) // 4)
    fecam.train(lone_experience(range(2), samples))
    # The first family lies around (1/2, 1/2, 0). Once shrunk, its correlations are -1/2 between x
    # and y, and -1/sqrt(24) between each of them and z. The last row becomes (3/5, 4/5, 0).
    scores = fecam.model(torch.stack([x, z, torch.tensor([9.0, 16, 0])])).detach()
    assert -scores[:, 0] == pytest.approx([1 / 3, 2.4 * (1 - 6**-0.5), 77 / 375], abs=1e-5)


def test_fecam_refuses_shrinkages_that_give_no_metric(toy, quickly):
    with pytest.raises(cilbench.CilbenchError, match="distances negative"):
        trained("fecam", toy, quickly | {"diagonal_shrinkage": 0.01})
