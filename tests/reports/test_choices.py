"""--method, --against and --columns."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import cilbench
from cilbench import CilbenchError, Report
from cilbench.reports.tables import comparison_tables, overview_tables, study_tables
from support.corpora import family_table
from support.synthetic_runs import save_methods

ACCURACY = "out/report/tables/made-up-synthetic-accuracy"


@pytest.fixture
def saved():
    save_methods("out", {"replay": 0.8, "icarl": 0.7, "der": 0.95, "mine": 0.9})
    save_methods("out", {"protomal": 0.6}, role="proposed")
    save_methods("out", {"joint": 0.99}, role="bound")


def names(table):
    return [row[0].text for row in table.rows]


@pytest.mark.usefixtures("saved")
@pytest.mark.parametrize(
    ("methods", "expected"),
    [
        (["joint", "Replay", "mine=My Method", "icarl"], "joint, replay, My Method, icarl"),
        ({"some/mine.py": "a=b", "icarl": None}, "a=b, icarl"),
        (["mine=Ours", "all"], "Ours, der, icarl, replay, protomal, joint"),
        (["paper", "mine"], "icarl, replay, protomal, mine"),
        ("der", "der"),
    ],
)
def test_methods_are_selected_ordered_and_renamed(methods, expected):
    report = Report.of(["out"], methods=methods)
    assert ", ".join(names(comparison_tables.accuracy(report.comparisons[0]))) == expected
    assert ", ".join(names(overview_tables.degradation(report))) == expected
    assert len(cilbench.report("out", "csv", methods=methods)) == expected.count(",") + 1


@pytest.mark.usefixtures("saved")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method", "icarll"], "Did you mean 'icarl'"),
        (["--method", "mine="], "lacks the new name"),
        (["--method", "mine=A", "--method", "mine=B"], "given twice"),
        (["--method", "mine=A", "--method", "der=A"], "Two methods would be called 'A'"),
        (["--method", "all=A"], "one by one"),
        (["--method", "mine", "--against", "der"], "Add --method der"),
        (["--columns", "3"], "--columns"),
    ],
)
def test_a_mistaken_choice_is_explained(cli, arguments, message):
    code, _, errors = cli("report", "out", *arguments)
    assert code != 0
    assert message in errors
    assert not Path("out/report").exists()


@pytest.mark.usefixtures("saved")
def test_the_lead_is_that_of_the_users_method_and_positive_where_it_wins(cli):
    assert (
        cli("report", "out", "--format", "csv", "--method", "mine=Ours", "--method", "all")[0] == 0
    )
    table = pd.read_csv(f"{ACCURACY}.csv", index_col="Method")
    leads = table["Ours leads by"].dropna()
    assert leads.to_dict() == pytest.approx(dict(table["Avg"]["Ours"] - table["Avg"].drop("Ours")))
    assert leads["replay"] > 0 > leads["der"]
    cilbench.report("out", "csv", methods=["der=Theirs", "mine"], against="Theirs")
    assert pd.read_csv(f"{ACCURACY}.csv")["Theirs leads by"].iloc[-1] == pytest.approx(
        -leads["der"]
    )


def test_the_lead_agrees_with_the_averages_beside_it_whatever_the_seeds():
    save_methods("out", {"replay": 0.9, "mine": 0.8})
    save_methods("out", {"replay": 0.5}, seed=1)
    replay, mine = comparison_tables.accuracy(Report.of(["out"]).comparisons[0]).rows
    assert replay[-1].value == pytest.approx(mine[-2].value - replay[-2].value)
    assert replay[-1].text.startswith("+")


def test_two_formats_in_one_folder_each_keep_their_own_pictures():
    save_methods("out", {"replay": 0.8})
    picture = Path("out/report/figures/made-up-synthetic-accuracy")
    pdf, png = picture.with_suffix(".pdf"), picture.with_suffix(".png")
    cilbench.report("out", "latex", columns=1)
    for_latex, spare = pdf.read_bytes(), png.read_bytes()
    cilbench.report("out", "markdown", columns=2)
    for_markdown = png.read_bytes()
    assert (pdf.read_bytes(), for_markdown != spare) == (for_latex, True)
    cilbench.report("out", "latex", columns=1)
    assert png.read_bytes() == for_markdown


@pytest.mark.usefixtures("no_figures")
def test_choices_survive_a_refresh_and_a_time_without_a_chosen_method(toy, quickly):
    cilbench.compare(["simplecil", "replay"], toy, settings=quickly, out="out")
    cilbench.report(
        "out", "latex", methods=["simplecil=Ours", "replay"], against="replay", columns=1
    )
    table = Path("out/report/tables/toy-accuracy.tex")
    before = table.read_text()
    assert before.index("Ours") < before.index("\nReplay")
    cilbench.run("lwf", toy, settings=quickly, out="out")
    assert table.read_text() == before

    family_table([50] * 6).to_csv("other.csv", index=False)
    cilbench.build(toy, "other.csv", settings={"plan": "4+2", "order": "name"})
    cilbench.run("simplecil", toy, settings=quickly, out="out")
    assert not table.exists()
    cilbench.run("replay", toy, settings=quickly, out="out")
    assert "top-1 of Replay" in table.read_text()
    assert table.read_text().index("Ours") < table.read_text().index("\nReplay")
    assert "table*" not in Path("out/report/report.tex").read_text()


@pytest.mark.usefixtures("no_figures")
def test_against_on_the_commands_that_train(cli, toy, quickly):
    with pytest.raises(CilbenchError, match="Unknown method for --against 'lwf'"):
        cilbench.compare(["simplecil", "replay"], toy, against="lwf", out="out")
    assert not Path("out").exists()
    cilbench.compare(["protomal", "replay"], toy, settings=quickly, against="replay", out="out")
    assert "top-1 of Replay" in Path("out/toy-accuracy.tex").read_text()

    settings = [word for key, value in quickly.items() for word in ("--set", f"{key}={value}")]
    arguments = "--method", "lwf", "--dataset", toy, "--out", "out", *settings
    code, shown, _ = cli("run", *arguments, "--against", "replay")
    assert (code, "Replay" in shown, "ProtoMal" in shown) == (0, True, False)


@pytest.mark.usefixtures("no_figures")
def test_a_study_measures_methods_against_the_reference_at_equal_settings(toy, quickly):
    Path("noise.yaml").write_text("grid: {label_noise: [0.3, 0.5]}")
    options = {"settings": quickly, "seeds": 2, "against": "replay", "out": "out"}
    results = cilbench.ablate("noise.yaml", toy, ["replay", "simplecil"], **options)
    assert "top-1 of Replay" in Path("out/toy-noise.tex").read_text()
    means = results.groupby(["method", "variant"])["top1"].mean()
    expected = pytest.approx(list(means["replay"].to_numpy() - means["simplecil"].to_numpy()))
    [study] = Report.of(["out"], against="replay").studies
    assert [row[-1].value for row in study_tables.accuracy(study).blocks[1]] == expected
    assert [row[2].value for row in study_tables.tests_of_methods(study).rows] == expected


def test_detectors_are_selected_ordered_and_renamed_too():
    folder = Path(__file__).parents[1] / "stored" / "format-1" / "detection"
    shutil.copytree(folder, "out")
    for file in Path("out/runs/index").glob("*.json"):
        listing = file.read_text().replace('"dnn"', '"other"').replace("synthetic-dnn", "copy")
        file.with_stem(f"0{file.stem}").write_text(listing)
    [run] = Path("out/runs").glob("synthetic-dnn-*")
    shutil.copytree(run, run.with_name(run.name.replace("synthetic-dnn", "copy")))
    [both] = Report.of(["out"], methods=["other=B", "dnn=A"]).detections
    assert [label[0] for label in both.models] == ["B", "A"]
    [one] = Report.of(["out"], methods="dnn").detections
    assert len(one.models) == 1
