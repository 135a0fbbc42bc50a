"""Few shots, drift, budgets of labels, given orders, and families still to come."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import cilbench
from cilbench import CilbenchError
from cilbench.running.labelling import Labelling
from support.corpora import dated_table, family_table, samples_of

pytestmark = pytest.mark.usefixtures("no_figures")


def stream(name, protocol=None, **settings):
    return cilbench.benchmark(name, protocol=protocol, settings=settings).stream


@pytest.fixture
def dated():
    dated_table().to_csv("dated.csv", index=False)
    cilbench.build("dated", "dated.csv")
    return "dated"


def test_few_shot_limits_added_families_alone_and_draws_by_the_seed(toy):
    def rows(protocol, **settings):
        return [set(s.train.rows.tolist()) for s in stream(toy, protocol, **settings).sessions]

    whole, first, again, other = rows(None), *(rows("few-shot", seed=n) for n in (0, 0, 1))
    assert [len(each) for each in first[1:]] == [5, 5]
    assert first[0] == whole[0]
    assert all(some <= every for some, every in zip(first, whole, strict=True))
    assert first == again != other
    assert [len(each) for each in rows("quick", shots=2)[1:]] == [2, 2]


@pytest.mark.parametrize(
    "content", [None, "fam05\nFAM01\n\nfam03\nfam00\n", "\ufefffamily\r\nfam05;fam01;fam03;fam00"]
)
def test_an_order_is_a_list_or_a_file(toy, content):
    order = "fam05, Fam01,fam03,fam00"
    if content:
        Path(order := "My Order.txt").write_text(content, "utf-8")
    given = stream(toy, order=order, plan="2+2")
    assert given.families == ["fam05", "fam01", "fam03", "fam00"]
    assert samples_of(toy)["family"].iloc[given.sessions[1].train.rows].unique() == ["fam03"]


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ("fam00,fam1", "Did you mean 'fam01'"),
        ("fam00,FAM00", "twice"),
        ("fam00,fam01", "the order names 2"),
        ("nowhere.txt", "a file of them"),
    ],
)
def test_a_bad_order_is_refused(toy, order, message):
    with pytest.raises(CilbenchError, match=message):
        stream(toy, order=order)


def test_a_plan_may_have_uneven_sessions(toy, quickly):
    results = cilbench.run("replay", toy, settings=quickly | {"plan": "2+3+1"})
    assert results["families"].tolist() == [2, 5, 6]


def test_drift_trains_on_all_of_a_period_and_tests_on_the_next(dated):
    samples, sessions = samples_of(dated), stream(dated, "drift").sessions
    years = samples["date"].dt.year.to_numpy()
    for year, session in enumerate(sessions, 2010):
        assert sorted(session.train.rows.tolist()) == np.flatnonzero(years == year).tolist()
        scored = (session.test + session.unknown).rows.tolist()
        assert sorted(scored) == np.flatnonzero(years == year + 1).tolist()
    to_come = [set(samples["family"].iloc[session.unknown.rows]) for session in sessions]
    assert to_come == [{"fam02"}, set(), {"fam03"}, {"fam04"}]


@pytest.mark.parametrize("protocol", ["timeline", "drift"])
def test_label_noise_moves_no_sample_to_another_period(dated, protocol):
    clean, noisy = (
        stream(dated, protocol, label_noise=n).train_table.sort_index() for n in (0, 0.3)
    )
    assert noisy["session"].equals(clean["session"])
    assert (noisy["label"] != clean["label"]).any()


def test_a_method_that_cannot_take_known_families_is_told_before_training(dated, home):
    method = Path("plain.py")
    method.write_text(
        "import cilbench\nclass Plain(cilbench.Strategy):\n    def learn(self, new): ..."
    )
    with pytest.raises(CilbenchError, match="takes_known_families"):
        cilbench.compare(["replay", method], dated, protocol="drift")
    assert not list(home.glob("cache/base-models/*"))


def test_the_memory_keeps_equal_shares_when_families_return(dated, quickly):
    options = {"protocol": "drift", "settings": quickly | {"memory": 20}}
    strategy, benchmark = (
        cilbench.strategy("replay", dated, **options),
        cilbench.benchmark(dated, **options),
    )
    strategy.train(benchmark.train_stream)
    assert strategy.memory.labels.bincount().tolist() == [5] * 4
    newest = {tuple(row) for row in benchmark.train_stream[3].samples.raw().tolist()}
    old_families = strategy.memory.samples[strategy.memory.labels < 3].raw().tolist()
    assert 0 < sum(tuple(row) in newest for row in old_families) < 15


def test_least_confidence_labels_the_samples_that_the_model_doubts_most(dated, quickly):
    from cilbench.data.stream import Stream

    strategy = cilbench.strategy("simplecil", dated, protocol="drift", settings=quickly)
    benchmark = cilbench.benchmark(dated, protocol="drift")
    strategy.train(benchmark.train_stream[0])
    budget = {"labels_per_period": 7, "labelling": "least-confident"}
    limited = Stream(benchmark.stream.dataset, benchmark.stream.settings.model_copy(update=budget))
    chosen, pool = Labelling(limited).choose(1, strategy.model), limited.sessions[1].train
    doubted = cilbench.infer(strategy.model, pool).max(dim=1).values.argsort()[:7]
    assert set(chosen.rows.tolist()) == set(pool.rows[doubted].tolist())


def test_a_family_that_the_budget_misses_counts_as_errors_until_it_is_found(dated, quickly):
    settings = quickly | {"labels_per_period": 1}
    cilbench.run("simplecil", dated, protocol="drift", settings=settings, seeds=6, out="out")
    runs = cilbench.load_runs("out")
    assert {s.samples for run in runs for s in run.record.sessions[1:]} == {1}
    missed = 0
    for run in runs:
        last = run.predictions().query("session == 3").set_index("id")
        named = cilbench.predict(run.folder, "dated.csv").set_index("sample")
        families = np.array(run.record.families)
        assert (
            families[last["rank1"]].tolist()
            == named.query("rank == 1").loc[last.index, "family"].tolist()
        )
        assert set(last["label"]) == {0, 1, 2, 3}
        missed += named["family"].nunique() < 4
    assert missed


def test_unknown_families_and_flips_follow_from_the_saved_predictions(quickly):
    family_table([60] * 6, features=2).to_csv("t.csv", index=False)
    cilbench.build("t", "t.csv", settings={"plan": "3+3", "order": "name"})
    results = cilbench.run("replay", "t", settings=quickly, out="out")
    [run] = cilbench.load_runs("out")
    known, unknown = run.predictions(), run.unknown_predictions()
    assert unknown.groupby("session")["family"].nunique().tolist() == [3, 2, 1]
    assert known["confidence"].between(1 / 6, 1).all()
    for number in range(3):
        scores = [table.loc[table["session"] == number, "confidence"] for table in (known, unknown)]
        truth = np.repeat([1, 0], [len(each) for each in scores])
        expected = 100 * roc_auc_score(truth, pd.concat(scores))
        assert results["unknown_auroc"][number] == pytest.approx(expected)
    right = known.assign(right=known["rank1"] == known["label"]).pivot(
        index="id", columns="session", values="right"
    )
    pairs = [right[[n - 1, n]].dropna().astype(bool) for n in (1, 2, 3)]
    flips = [100 * (pair.iloc[:, 0] & ~pair.iloc[:, 1]).mean() for pair in pairs]
    assert results["negative_flips"][1:].tolist() == pytest.approx(flips)
    assert max(flips) > 0


def test_flips_in_a_timeline_compare_two_models_on_the_same_samples(dated, quickly):
    options = {"protocol": "drift", "settings": quickly | {"rate": 0.1}}
    results = cilbench.run("finetune", dated, **options)
    strategy, benchmark = (
        cilbench.strategy("finetune", dated, **options),
        cilbench.benchmark(dated, **options),
    )
    strategy.train(benchmark.train_stream[0])
    for number in (1, 2, 3):
        test = benchmark.stream.sessions[number].test
        test = test[test.labels < strategy.seen]
        before = cilbench.infer(strategy.model, test).argmax(dim=1) == test.labels
        strategy.train(benchmark.train_stream[number])
        after = cilbench.infer(strategy.model, test).argmax(dim=1) == test.labels
        assert results["negative_flips"][number] == pytest.approx(
            100 * (before & ~after).double().mean()
        )


def test_a_timeline_begins_and_ends_where_it_can_be_tested(quickly):
    table = family_table([20] * 5)
    years = {0: [2010, 2012], 1: [2010, 2013], 2: [2011, 2013], 3: [2012, 2013], 4: [2014]}
    table["year"] = np.concatenate([np.resize(each, 20) for each in years.values()])
    table.to_csv("t.csv", index=False)
    cilbench.build("t", "t.csv")
    results = cilbench.run("simplecil", "t", protocol="timeline", settings=quickly)
    assert results["period"].tolist() == ["2011", "2012"]
    assert results["top1"].notna().all()


def test_joint_has_no_unknown_families(toy, quickly):
    results = cilbench.run("joint", toy, settings=quickly)
    assert results["unknown_auroc"].isna().all()
    assert results["negative_flips"][1:].notna().all()


def test_a_budget_of_labels_needs_a_pool_that_no_label_has_filtered(dated):
    with pytest.raises(CilbenchError, match="needs --protocol drift"):
        cilbench.run("replay", dated, protocol="timeline", settings={"labels_per_period": 5})
