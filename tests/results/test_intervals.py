"""The interval over test samples and seeds. All data here is synthetic."""

import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import cilbench
from cilbench import Report, load_runs, summary_table
from cilbench.results import bootstrap, statistics
from cilbench.results.statistics import Estimate, Noise
from support.synthetic_runs import answers_of, save_methods, save_run

STORED = sorted((Path(__file__).parents[1] / "stored").glob("format-*"))
FAMILIES = list("abcdef")


def twinned_samples(random, groups):
    """Twins come in groups of 1 to 8, and are equally hard."""
    group = np.repeat(np.arange(groups), random.integers(1, 9, groups))
    family, hardness = random.choice(FAMILIES, groups)[group], random.random(groups)[group]
    samples = pd.DataFrame({"id": np.arange(len(group)).astype(str), "family": family})
    return samples.assign(group=group), hardness


def slow_bootstrap(tables, draws=600):
    """Each table's average top-1 in each draw, by copying out the rows of the drawn groups."""
    random, groups = np.random.default_rng(1), np.unique(tables[0]["group"])
    averages = []
    for _ in range(draws):
        drawn = pd.DataFrame({"group": random.choice(groups, len(groups))})
        rows = (drawn.merge(table) for table in tables)
        averages.append([100 * each.groupby("session")["right"].mean().mean() for each in rows])
    return np.array(averages).T


def reduced(answers):
    return answers[["group", "session"]].assign(right=answers["family"] == answers["taken_for"])


def entries(folder="out"):
    [comparison] = Report.of([folder]).comparisons
    return {entry.identity.method: entry for entry in comparison.entries}


@pytest.mark.parametrize(
    ("groups", "is_timeline"), [(600, False), (900, True), (2 * bootstrap.POOLS, False)]
)
def test_intervals_and_paired_differences_agree_with_a_slow_bootstrap(groups, is_timeline):
    random = np.random.default_rng(0)
    samples, hardness = twinned_samples(random, groups)
    tables = []
    for method, skill in {"first": 0.75, "second": 0.65}.items():
        answers = answers_of(samples, FAMILIES, [2, 4, 6], hardness < skill)
        if is_timeline:
            answers = answers[answers["group"] % 3 == answers["session"]]
        save_run("out", method, answers, FAMILIES, [2, 4, 6])
        tables.append(reduced(answers))
    first, second = slow_bootstrap(tables, draws=400)
    found = entries()
    assert found["first"].accuracy.margin == pytest.approx(1.96 * first.std(), rel=0.12)
    lead = found["first"].lead_over(found["second"])
    assert lead.margin == pytest.approx(1.96 * (first - second).std(), rel=0.12)
    assert lead.margin < 0.8 * found["first"].accuracy.margin


def test_seeds_with_their_own_orders_of_families_share_the_draws():
    samples, hardness = twinned_samples(np.random.default_rng(0), 400)
    tables = []
    for seed, families in enumerate([FAMILIES, FAMILIES[::-1], list("cfadbe")]):
        answers = answers_of(samples, families, [3, 6], hardness < 0.7)
        save_run("out", "mine", answers, families, [3, 6], seed)
        tables.append(reduced(answers))
    entry = entries()["mine"]
    over_samples = 1.96 * slow_bootstrap(tables, draws=300).mean(axis=0).std()
    over_seeds = statistics.margin(entry.values("average_top1"))
    samples_alone = Estimate(0, entry.accuracy.noises[:1]).margin
    assert samples_alone == pytest.approx(over_samples, rel=0.12)
    assert entry.accuracy.margin == pytest.approx(np.hypot(samples_alone, over_seeds))


def simulated_run(random, sizes, hardness, skill):
    """Two sessions, of which the first tests half of the groups. Returns its average and draws."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    correct = (hardness + 0.6 * random.normal(size=len(sizes)) < skill)[groups]
    early = groups % 2 == 0
    sessions = [
        bootstrap.Answers(groups[early], correct[early]),
        bootstrap.Answers(groups, correct),
    ]
    average = 50 * (correct[early].mean() + correct.mean())
    return average, bootstrap.resample(sessions, np.arange(len(sizes)))


@pytest.mark.parametrize(
    ("groups", "largest", "skill", "seeds", "luck"),
    [
        (200, 1, 0.8, 1, 0),
        (200, 40, 0.8, 1, 0),
        (40, 1, 2.0, 1, 0),
        (150, 5, 0.8, 2, 0.1),
    ],
    ids=["no twins", "large groups", "few mistakes", "two seeds"],
)
def test_the_interval_covers_the_true_accuracy(groups, largest, skill, seeds, luck):
    random, covered = np.random.default_rng(0), []
    truth = 100 * special.ndtr(skill / np.sqrt(0.8**2 + 0.6**2 + luck**2))
    for _ in range(400):
        sizes, hardness = random.zipf(2, groups).clip(max=largest), 0.8 * random.normal(size=groups)
        skills = skill + luck * random.normal(size=seeds)
        averages, runs = zip(
            *(simulated_run(random, sizes, hardness, s) for s in skills), strict=True
        )
        noises = [bootstrap.noise(runs), *statistics.seed_noise(averages)]
        covered.append(abs(np.mean(averages) - truth) <= Estimate(0, noises).margin)
    is_exact = seeds == 1 and groups >= 200
    assert 0.925 <= np.mean(covered) <= (0.98 if is_exact else 1)


@pytest.mark.parametrize("seeds", [2, 3])
def test_equal_methods_are_seldom_told_apart_however_lucky_their_seeds(seeds):
    """Welch's degrees of freedom would find a difference in a third of these tables, or more."""
    random, alarms = np.random.default_rng(0), []
    for _ in range(150):
        scores = random.normal(size=(6, 1)) + 4 * seeds**0.5 * random.normal(size=(6, seeds))
        leads = (first - second for first, second in combinations(scores, 2))
        tests = [Estimate(x.mean(), [Noise(2, 1000), *statistics.seed_noise(x)]) for x in leads]
        alarms.append(min(statistics.benjamini_hochberg([test.p_value for test in tests])) < 0.05)
    assert np.mean(alarms) <= 0.08


def test_p_values_agree_with_scipy():
    first, second = [71.0, 73.5, 70.2, 74.1], [70.1, 72.0, 70.0, 72.2]
    for other, test in [(second, stats.ttest_rel), (second[:1], stats.ttest_ind)]:
        noise = statistics.seed_noise_of_difference(dict(enumerate(first)), dict(enumerate(other)))
        found = Estimate(np.mean(first) - np.mean(other), noise).p_value
        assert found == pytest.approx(test(first, other).pvalue, rel=1e-3)
    p_values = [0.04, 0.001, 0.03, 0.5, 0.039]
    assert statistics.benjamini_hochberg([*p_values, np.nan]) == pytest.approx(
        [*stats.false_discovery_control(p_values), np.nan], nan_ok=True
    )


@pytest.mark.parametrize(("disagreements", "is_significant"), [(0, False), (4, False), (8, True)])
def test_a_few_disagreements_count_as_in_mcnemars_exact_test(disagreements, is_significant):
    samples = pd.DataFrame({"id": "x", "family": ["a", "b"] * 250, "group": range(500)})
    for method, wrong in {"first": 0, "second": disagreements}.items():
        answers = answers_of(samples, ["a", "b"], [2], samples["group"] >= wrong)
        save_run("out", method, answers, ["a", "b"], [2])
    [difference] = Report.of(["out"]).comparisons[0].differences
    assert difference.is_significant == is_significant == (2 * 0.5**disagreements < 0.05)
    assert difference.higher.accuracy.value == 100
    assert difference.higher.accuracy.margin == pytest.approx(
        100 * (1 - 0.05 ** (1 / 500)), rel=0.1
    )


def test_an_interval_depends_on_its_own_runs_alone():
    save_methods("alone", {"mine": 0.8})
    save_methods("out", {"other": 0.5, "mine": 0.8})
    bootstrap._times_drawn.cache_clear()
    alone = entries("alone")["mine"].accuracy.margin
    bootstrap._times_drawn.cache_clear()
    assert entries()["mine"].accuracy.margin == alone
    assert summary_table(load_runs("alone"))["average_top1_margin"].tolist() == [alone]


def test_a_run_that_is_made_anew_is_measured_anew():
    for accuracy in (0.9, 0.5):
        save_methods("out", {"mine": accuracy})
        assert entries()["mine"].curve("top1")[-1] == pytest.approx(100 * accuracy)
        shutil.rmtree("out")


def test_a_run_without_groups_is_paired_by_sample():
    samples, hardness = twinned_samples(np.random.default_rng(0), 400)
    answers = answers_of(samples, FAMILIES, [3, 6], hardness < 0.7)
    save_run("out", "new", answers, FAMILIES, [3, 6])
    save_run("out", "old", answers.drop(columns="group"), FAMILIES, [3, 6])
    new, old = entries()["new"], entries()["old"]
    assert old.accuracy.margin < 0.5 * new.accuracy.margin
    assert new.lead_over(old).margin < 0.1 * old.accuracy.margin


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_stored_runs_get_an_interval_with_no_dataset_at_hand(stored):
    [run] = load_runs(stored / "incremental")
    [entry] = Report([run]).comparisons[0].entries
    assert not run.has_groups
    assert 0 < entry.accuracy.margin < 100


@pytest.mark.usefixtures("no_figures")
def test_a_run_saves_which_of_its_samples_are_twins(tmp_path):
    rows = np.random.default_rng(0).normal(size=(60, 4)).round(3)
    table = pd.DataFrame(rows, columns=list("wxyz")).assign(family=list("abc") * 20)
    pd.concat([table] * 3).to_csv("twins.csv", index=False)
    settings = {"plan": "2+1", "order": "name", "duplicates": "keep"}
    cilbench.build("twins", "twins.csv", settings=settings)
    cilbench.run("simplecil", "twins", settings={"base.epochs": 0}, out="out")
    [run] = load_runs("out")
    [samples] = map(pd.read_parquet, tmp_path.glob("home/datasets/twins/*/samples.parquet"))
    saved = run.predictions().merge(samples[["id", "digest"]])
    pairs = saved[["group", "digest"]].drop_duplicates()
    assert (
        len(pairs) == pairs["group"].nunique() == pairs["digest"].nunique() < saved["id"].nunique()
    )
