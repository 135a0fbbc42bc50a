import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cilbench
from cilbench import CilbenchError, Report, load_runs
from cilbench.datasets import demo
from cilbench.reports import contents
from cilbench.reports.formats import latex
from cilbench.reports.paper import PAPERS
from cilbench.reports.tables import comparison_tables, fitting, study_tables
from support.corpora import family_table
from support.latex import compile_latex

AWKWARD = ["a_b&c%", "<script>", "=1+1", r"$\bad{#^~}$", "[家族]|*é"]
METHODS = ["simplecil", "protomal", "replay"]


def texts(table):
    return {
        row[0].text: dict(zip(table.header, (cell.text for cell in row), strict=True))
        for row in table.rows
    }


@pytest.mark.usefixtures("no_figures")
def test_means_intervals_improvements_and_tests(toy, quickly):
    results = cilbench.compare(
        METHODS, toy, settings=quickly | {"label_noise": 0.4}, seeds=3, out="out"
    )
    averages = results.groupby(["method", "seed"])["top1"].mean()
    [comparison] = Report(load_runs(["out"]), against="Replay").comparisons
    row = texts(comparison_tables.accuracy(comparison))["SimpleCIL"]
    mean = averages["simplecil"].mean()
    high = stats.t.interval(0.95, 2, mean, stats.sem(averages["simplecil"]))[1]
    assert row["Avg"] == f"{mean:.2f} ± {high - mean:.2f}"
    assert row["Replay leads by"] == f"{averages['replay'].mean() - mean:+.2f}"
    p_value = stats.ttest_rel(averages["replay"], averages["simplecil"]).pvalue
    assert texts(comparison_tables.tests(comparison))["SimpleCIL"]["p"] == f"{p_value:.2g}"
    bold = [row[0].text for row in comparison_tables.accuracy(comparison).rows if row[-2].best]
    assert [name.strip(" †").lower() for name in bold] == [
        averages.groupby("method").mean().idxmax()
    ]


@pytest.mark.usefixtures("no_figures")
def test_one_seed_gets_one_interval_and_unlike_runs_are_not_pooled(toy, quickly, tmp_path):
    cilbench.run("simplecil", toy, settings=quickly, out="a")
    cilbench.run("simplecil", toy, settings=quickly | {"seed": 1}, protocol="quick", out="a")
    cilbench.run(
        "simplecil", toy, settings=quickly | {"seed": 2, "evaluate": "validation"}, out="b"
    )
    cilbench.build(
        toy, tmp_path / "toy.csv", settings={"plan": "4+2", "order": "name", "ignore_columns": "f0"}
    )
    cilbench.run("simplecil", toy, settings=quickly | {"seed": 3}, out="b")
    report = Report(load_runs(["a", "b", "a"], earlier=True))
    assert [len(entry.runs) for each in report.comparisons for entry in each.entries] == [
        1,
        1,
        1,
        1,
    ]
    assert len({comparison.name for comparison in report.comparisons}) == 4
    for table in contents.tables(report):
        has_interval = any("±" in cell.text for row in table.rows for cell in row)
        assert has_interval == table.name.endswith("-ranking")


AMD = ["Airpush", "Dowgin", "FakeInst", "Mecor", "Youmi", *(f"Other{n}" for n in range(30))]


def build_as_amd(families, shape=(8, 8)):
    inputs = np.random.default_rng(0).integers(0, 256, (6 * 35, *shape), np.uint8)
    np.savez("amd.npz", x=inputs, y=np.repeat(families, 6))
    cilbench.build("amd", "amd.npz")


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize(
    ("families", "shape", "settings"),
    [
        (AMD, (8,), {}),
        (range(35), (8, 8), {}),
        (AMD, (8, 8), {"evaluate": "validation"}),
        (AMD, (8, 8), {"shots": 2}),
    ],
)
def test_no_other_experiment_gets_the_papers_figures(quickly, families, shape, settings):
    build_as_amd(families, shape)
    cilbench.run("simplecil", "amd", settings=quickly | settings | {"backbone": "mlp"}, out="out")
    assert "ublished" not in Path("out/amd-accuracy.tex").read_text()


def test_published_figures_stand_beside_ours_and_wide_tables_fit(quickly, tmp_path):
    build_as_amd(AMD)
    quickly["backbone"] = "mlp"
    options = {"protocol": "reference", "out": "out"}
    cilbench.compare(["protomal", "joint"], "amd", settings=quickly, seeds=2, **options)
    cilbench.ablate("percentile", "amd", settings=quickly, **options)
    cilbench.run("simplecil", "amd", settings=quickly | {"plan": "2+33"}, **options)
    report = Report(load_runs(["out"]))
    ours, other_plan = (
        comparison_tables.accuracy(each)
        for each in sorted(report.comparisons, key=lambda c: len(c.sessions))
    )
    assert texts(ours)["ProtoMal (published)"]["Avg"] == "86.99"
    assert "authors' own selection" in " ".join(ours.notes)
    assert list(texts(other_plan)) == [other_plan.rows[0][0].text]
    assert len(fitting.parts(other_plan, PAPERS[2])) > 1
    assert [row[-2].text for row in study_tables.accuracy(report.studies[0]).blocks[-1]] == [
        "84.89",
        "86.99",
        "83.03",
    ]
    cilbench.report("out", "latex")
    compile_latex(tmp_path / "out" / "report")


def test_users_names_stay_text_in_every_format(quickly, tmp_path):
    table = family_table([10] * 5)
    table.assign(family=table["family"].map(lambda name: AWKWARD[int(name[-1])])).to_csv(
        "t.csv", index=False
    )
    cilbench.build("my_data", "t.csv")
    source = cilbench.new_method("mine").read_text()
    for number, name in enumerate(AWKWARD):
        (tmp_path / f"m{number}.py").write_text(
            source.replace('title = "mine"', f"title = {name!r}"), "utf-8"
        )
    (tmp_path / "m2.py").rename(tmp_path / "=1+1.py")
    cilbench.compare(
        ["m0.py", "m1.py", "=1+1.py", "m3.py", "m4.py"], "my_data", settings=quickly, out="out"
    )
    cilbench.report("out")
    folder = tmp_path / "out" / "report"
    page = (folder / "report.html").read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert page.count("<script") == 1
    assert "<script" not in (folder / "report.md").read_text("utf-8")
    assert set(re.findall(r'(?:src|href)="(.)', page)) == {"d", "#"}
    assert "'=1+1" in set(pd.read_csv(folder / "results.csv")["method"])
    assert not any(
        re.search(r"(^|,)=", path.read_text("utf-8"), re.M) for path in folder.rglob("*.csv")
    )
    assert len(list(folder.glob("figures/*.pdf"))) == len(list(folder.glob("figures/*.png"))) == 12
    assert latex.escape("a_b&c%") == r"a\_b\&c\%"
    compile_latex(folder)


@pytest.mark.usefixtures("no_figures")
def test_all_studies_share_base_models_and_equal_runs(toy, quickly, home, tmp_path):
    del quickly["memory"]
    results = cilbench.ablate(
        "all", toy, settings=quickly | {"epochs": 1, "foster.compression_epochs": 1}, out="out"
    )
    studies = set(cilbench.list("studies")["name"]) - {"all", "ridgemal", "view", "bytes"}
    assert set(results["study"]) == studies
    assert not results.duplicated(["study", "method", "variant", "session"]).any()
    assert (
        len(list(home.glob("cache/base-models/*/"))) == 3
    )  # Clean labels, and two levels of noise.
    assert len(list(tmp_path.glob("out/runs/*/run.json"))) < len(load_runs(["out"]))
    assert {path.stem for path in tmp_path.glob("out/*.tex")} == {f"toy-{name}" for name in studies}
    noise = {
        run.record.settings["label_noise"]
        for run in load_runs(["out"])
        if run.identity.study == "label-noise"
    }
    assert noise == {0, 0.1, 0.2}


def test_a_users_study_over_a_plugins_setting(toy, quickly, tmp_path):
    (tmp_path / "mine.yaml").write_text("grid:\n  percentile: [50, 100]\n  increment: [1, 2]\n")
    cilbench.ablate("mine.yaml", toy, cilbench.new_method("trim"), settings=quickly, out="out")
    found = {
        (run.record.config["percentile"], len(run.record.sessions)) for run in load_runs(["out"])
    }
    assert found == {(50, 3), (50, 2), (100, 3), (100, 2)}
    assert (tmp_path / "out" / "toy-mine.pdf").exists()
    (tmp_path / "mine.yaml").write_text("methods: [protomal]\ngrid: {aplha: [1]}\n")
    with pytest.raises(CilbenchError, match="Did you mean 'alpha'"):
        cilbench.ablate("mine.yaml", toy)


@pytest.mark.usefixtures("no_figures")
def test_views_stand_in_one_table_and_are_tested_in_pairs(tmp_path):
    corpus = demo.generate(tmp_path / "corpus", families=4, largest=20)
    cilbench.build("apps", corpus, settings={"views": "bytes,tokens", "image_size": 8})
    options = {"protocol": "quick", "settings": {"base.epochs": 0}, "seeds": 2, "out": "out"}
    results = cilbench.ablate("view", "apps", "simplecil", **options)
    report = Report.of(["out"])
    assert len({frozenset(run.predictions()["id"]) for run in report.runs}) == 1
    [study] = report.studies
    assert [entry.record.settings["backbone"] for entry in study.entries] == ["resnet34", "mlp"]
    means = results.groupby("view")["top1"].mean()
    row = texts(study_tables.tests(study))["SimpleCIL: tokens against bytes"]
    assert row["Difference"].startswith(f"{means['tokens'] - means['bytes']:+.2f} ±")
