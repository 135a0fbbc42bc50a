"""The ranking, the terminal's layout and the tables of families. All runs here are synthetic."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

import cilbench
from cilbench import Report
from cilbench.reports.formats import brief, terminal
from cilbench.reports.tables import families
from cilbench.reports.tables.ranking import ranking, spell_places
from cilbench.reports.tables.table import Cell, Table, number
from support.synthetic_runs import save_methods, save_run

STORED = Path(__file__).parents[1] / "stored"


def only_comparison(folder="out"):
    [comparison] = Report.of([folder]).comparisons
    return comparison


def column(table, name):
    return [row[table.header.index(name)].text.removesuffix(" †") for row in table.rows]


def test_one_seed_is_ranked_with_intervals_and_tests():
    save_methods("out", {"weak": 0.6, "best": 0.9, "close": 0.895, "middle": 0.8})
    save_methods("out", {"joint": 0.97}, role="bound")
    table = ranking(only_comparison())
    assert column(table, "Method") == ["joint (bound)", "best", "close", "middle", "weak"]
    assert column(table, "Beats") == ["#2-5", "#4-5", "#4-5", "#5", "none"]
    assert [row[2].best for row in table.rows] == [False, True, False, False, False]
    assert table.rows[3][2].margin == pytest.approx(196 * (0.8 * 0.2 / 530) ** 0.5, rel=0.1)
    assert (column(table, "MB")[0], column(table, "Seconds")[0]) == ("1.00", "2.0")
    assert "With one seed" in table.notes[0]


def test_a_lead_that_the_seeds_do_not_repeat_is_not_significant():
    for seed, accuracy in enumerate([0.95, 0.7, 0.9]):
        save_methods("out", {"lucky": accuracy, "steady": 0.75}, seed=seed)
    save_methods("once", {"lucky": 0.85, "steady": 0.75})
    assert column(ranking(only_comparison("once")), "Beats") == ["#2", "none"]
    assert column(ranking(only_comparison()), "Beats") == ["none", "none"]


def test_an_outside_method_joins_each_table_of_its_sessions_and_its_costs_are_missing():
    save_methods("out", {"replay": 0.7}, changes={"memory": 50})
    save_methods("other", {"icarl": 0.7}, changes={"batch_size": 7})
    save_methods("scored", {"theirs": 0.9}, role="outside")
    comparisons = Report.of(["out", "other", "scored"]).comparisons
    assert len(comparisons) == 2
    for comparison in comparisons:
        first = [cell.text for cell in ranking(comparison).rows[0]]
        assert (first[1], first[4:]) == ("theirs (outside)", ["-", "-", "#2"])
        assert np.isnan(comparison.reference.mean("average_top5"))
        assert not comparison.record.is_outside


def test_two_files_that_were_scored_for_one_name_and_seed_are_two_rows():
    for folder, seed, accuracy in [("first", 0, 0.9), ("more", 1, 0.8), ("again", 0, 0.7)]:
        save_methods(folder, {"theirs": accuracy}, role="outside", seed=seed)
    [[pooled], apart] = (
        Report.of(["first", other]).comparisons[0].ranked for other in ("more", "again")
    )
    assert len(pooled.runs) == 2
    assert [entry.curve("top1")[-1] for entry in apart] == pytest.approx([90, 70])
    assert apart[0].label != apart[1].label


def test_the_users_own_method_is_the_reference_and_stands_before_the_bounds():
    save_methods("out", {"protomal": 0.7}, role="proposed")
    save_methods("out", {"joint": 0.9}, role="bound")
    save_methods("out", {"wa": 0.8})
    assert only_comparison().reference.label == "protomal"
    save_methods("out", {"an-outsider": 0.6}, role="outside")
    save_methods("out", {"mine": 0.6})
    comparison = only_comparison()
    methods = [entry.identity.method for entry in comparison.entries]
    assert methods == ["wa", "protomal", "mine", "an-outsider", "joint"]
    assert comparison.reference.label == "mine"


def test_runs_share_a_table_by_the_precision_that_they_used():
    save_methods("out", {"a": 0.7}, changes={"precision": "auto"}, precision="bf16")
    save_methods("out", {"b": 0.7}, changes={"precision": "bf16"}, precision="bf16")
    save_methods("out", {"c": 0.7}, changes={"precision": "auto"}, precision="fp32")
    report = Report(cilbench.load_runs("out", earlier=True))
    assert [[e.label for e in each.entries] for each in report.comparisons] == [["a", "b"], ["c"]]


def test_older_runs_and_tiny_test_sets_say_what_their_intervals_lack():
    [old] = Report.of([STORED / "format-2" / "incremental"]).comparisons
    assert "saved without their twin groups" in " ".join(ranking(old).notes)
    save_methods("out", {"first": 1, "second": 0}, size=3)
    table = ranking(only_comparison())
    assert (column(table, "Accuracy"), column(table, "Beats")) == (["100.00", "0.00"], ["none"] * 2)
    assert "too few distinct test samples" in " ".join(table.notes)


@given(st.sets(st.integers(1, 30), min_size=1))
def test_places_are_spelled_in_full(places):
    stretches = re.findall(r"(\d+)(?:-(\d+))?", spell_places(sorted(places)))
    assert {n for a, b in stretches for n in range(int(a), int(b or a) + 1)} == places
    assert len(stretches) == sum(place - 1 not in places for place in places)


def test_the_terminal_opens_with_the_whole_ranking_in_80_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    save_methods("out", {f"method-{n}": 0.5 + n / 50 for n in range(20)})
    save_methods("out", {"mine": 0.99}, title="A very long name \x1b[2J with settings=1 others=2")
    cilbench.report("out", "text")
    for text in (brief.text(Report.of(["out"])), Path("out/report/report.txt").read_text("utf-8")):
        lines = text.splitlines()
        assert lines[0].startswith("Ranking on made-up")
        assert lines[1].split() == ["#", "Method", "Accuracy", "PD", "MB", "Seconds", "Beats"]
        assert max(map(len, lines)) <= 80
        assert "\x1b" not in text


@given(st.integers(1, 60), st.integers(0, 30), st.integers(1, 8), st.integers(60, 140))
def test_a_table_of_any_width_fits_and_keeps_every_number(label, span, others, width):
    values = range(1000, 1000 + span + others)
    header = ["Method", *(f"c{place}" for place in range(len(values)))]
    row = [Cell("x" * label), *map(number, values)]
    text = terminal.render([Table("t", "Cap", header, [[row]], span_title="S", span=span)], width)
    assert max(map(len, text.splitlines())) <= width
    assert re.findall(r"\d+\.00", text) == [f"{value}.00" for value in values]
    assert text.count("x") == label * text.count("Method")


NAMES = ["=1+1", "b", "c", "家族"]


def random_answers(seed, sessions):
    random = np.random.default_rng(seed)
    family = np.resize(NAMES, 400)
    taken_for = np.where(random.random(400) < 0.6, family, random.choice(NAMES[:3], 400))
    taken_for = np.where(taken_for == NAMES[3], NAMES[0], taken_for)
    answers = pd.DataFrame({"id": "x", "group": range(400), "family": family})
    return answers.assign(taken_for=taken_for, session=np.resize(sessions, 400))


@pytest.mark.parametrize("periods", [None, ["2011", "2012"]])
def test_each_family_agrees_with_scikit_learn(periods):
    answers = random_answers(0, [0, 0, 1, 1, 1])
    save_run("out", "mine", answers, NAMES, [4, 4], periods=periods)
    cilbench.report("out", "csv")
    counted = answers if periods else answers[answers["session"] == 1]
    true, predicted, as_text = counted["family"], counted["taken_for"], ["'=1+1", *NAMES[1:]]
    expected = sk.precision_recall_fscore_support(
        true, predicted, labels=NAMES, average=None, zero_division=np.nan
    )
    found = pd.read_csv("out/report/families.csv", index_col="family").loc[as_text]
    np.testing.assert_allclose(found[["precision", "recall", "f1"]].T / 100, expected[:3])
    assert found["samples"].tolist() == expected[3].tolist()
    mistakes = pd.read_csv("out/report/confusions.csv")
    matrix = sk.confusion_matrix(true, predicted, labels=NAMES)
    np.fill_diagonal(matrix, 0)
    assert mistakes["samples"].tolist() == sorted(matrix[matrix > 0], reverse=True)
    assert mistakes.loc[0, ["method", "family", "taken_for"]].tolist() == ["mine", "家族", "'=1+1"]


def test_confused_pairs_are_joined_by_name_across_orders_of_families():
    tables = [random_answers(seed, [0]) for seed in range(2)]
    for seed, order in enumerate([NAMES, NAMES[::-1]]):
        save_run("out", "mine", tables[seed], order, [4], seed)
    count = len(pd.concat(tables).query("family == '家族' and taken_for == '=1+1'")) / 2
    first = families.confused_pairs(only_comparison()).rows[0]
    assert [cell.text for cell in first[1:]] == ["家族", "=1+1", f"{count:.1f}", f"{count:.2f}"]


def test_the_spreadsheets_hold_the_ranking_and_its_tests():
    save_methods("out", {"first": 0.9, "second": 0.895, "flawless": 1})
    cilbench.report("out", "csv")
    table = pd.read_csv("out/report/tables/made-up-synthetic-ranking.csv")
    assert table["Beats"].tolist() == ["#2-3", "none", "none"]
    assert table["Accuracy margin"].is_monotonic_increasing
    tests = pd.read_csv("out/report/tables/made-up-synthetic-differences.csv")
    assert tests[["method", "other", "significant"]].to_numpy().tolist() == [
        ["flawless", "first", True],
        ["flawless", "second", True],
        ["first", "second", False],
    ]
