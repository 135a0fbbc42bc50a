"""An outside method's predictions as a run."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import cilbench
from cilbench import CilbenchError, Report
from support.corpora import dated_table, family_table
from support.outside import true_answers, written_out

pytestmark = pytest.mark.usefixtures("no_figures")

COSTS = {"seconds", "inference_ms", "parameters", "retained_bytes"}


def score(table, dataset, name="Mine", **options):
    table.to_csv("p.csv", index=False)
    return cilbench.score("p.csv", dataset, name, **{"out": "out"} | options)


def labels_in_tables():
    return [[entry.label for entry in each.entries] for each in Report.of(["out"]).comparisons]


@pytest.mark.parametrize(
    ("protocol", "changes", "unsaid"),
    [
        (None, {"order": "shuffled", "plan": "3+2", "label_noise": 0.1}, set()),
        ("few-shot", {"evaluate": "validation"}, set()),
        ("timeline", {}, {"average_negative_flips"}),
        ("drift", {"labels_per_period": 7}, {"average_negative_flips"}),
    ],
)
def test_a_trained_runs_predictions_give_that_runs_metrics(protocol, changes, unsaid, quickly):
    table = dated_table()
    table[["f0", "f1", "f2"]] = (table[["f0", "f1", "f2"]] / 2).round()
    table.to_csv("hard.csv", index=False)
    cilbench.build("hard", "hard.csv", settings={"duplicates": "keep", "split": "hash"})
    options = {"protocol": protocol, "out": "out"}
    cilbench.run("replay", "hard", settings=quickly | changes, seeds=2, **options)
    trained = cilbench.load_runs("out")
    rows = pd.concat(map(written_out, trained)).sample(frac=1, random_state=0)

    score(rows, "hard", settings=changes, **options)

    [comparison] = Report.of(["out"]).comparisons
    assert [entry.label for entry in comparison.entries] == ["Replay (epochs=2)", "Mine (outside)"]
    for theirs, ours in zip(trained, comparison.entries[1].runs, strict=True):
        assert 0 < theirs.summary["average_top1"] < 100
        assert theirs.summary["average_unknown_auroc"] > 0
        missing = dict.fromkeys(COSTS | {"average_top5"} | unsaid, np.nan)
        np.testing.assert_equal(ours.summary, theirs.summary | missing)
        gaps = {name.removeprefix("average_") for name in missing} & {*theirs.curves}
        np.testing.assert_equal(
            ours.curves, theirs.curves | {name: theirs.curves[name] * np.nan for name in gaps}
        )
        shared = ["session", "id", "label", "twin", "group", "distance", "rank1"]
        pd.testing.assert_frame_equal(ours.predictions()[shared], theirs.predictions()[shared])
        assert [s.samples for s in ours.record.sessions] == [
            s.samples for s in theirs.record.sessions
        ]


def test_what_a_file_cannot_say_is_missing_in_every_format(toy, quickly):
    results = score(true_answers(toy, parts=("test", "unknown")), toy)
    assert results["top1"].tolist() == [100, 100, 100]
    assert results["outside"].all()
    assert results[["top5", "unknown_auroc", "unknown_fpr95"]].isna().all(axis=None)
    formats = ["text", "latex", "markdown", "html", "csv"]
    assert cilbench.report("out", formats)[list(COSTS)].isna().all(axis=None)
    cilbench.run("simplecil", toy, settings=quickly, out="out")
    cilbench.report("out", formats)
    summary = pd.read_csv("out/report/summary.csv").set_index("method")
    unsaid = [*COSTS, "average_top5", "average_unknown_auroc"]
    assert summary.loc["mine", unsaid].isna().all()
    assert summary.loc["simplecil", unsaid].notna().all()
    text = Path("out/report/report.md").read_text("utf-8")
    assert "| Mine (outside) | - | - | - | - |" in " ".join(text.split())
    assert " nan" not in text.lower()


def test_it_stands_in_every_table_of_its_stream_and_in_no_other(toy, quickly):
    score(true_answers(toy), toy)
    assert labels_in_tables() == [["Mine (outside)"]]
    cilbench.run("simplecil", toy, settings=quickly, out="out")
    cilbench.run("finetune", toy, settings=quickly, protocol="quick", out="out")
    cilbench.run("replay", toy, settings=quickly | {"shots": 3}, out="out")
    assert sorted(map(sorted, labels_in_tables())) == [
        ["Fine-tuning (epochs=2)", "Mine (outside)"],
        ["Mine (outside)", "SimpleCIL"],
        ["Replay (epochs=2)"],
    ]
    assert len(pd.read_csv("out/summary.csv")) == 4
    score(true_answers(toy), toy, "Other")
    assert Report.of(["out"]).left_out == 0


def test_scoring_a_seed_again_replaces_the_file_that_it_came_in(toy):
    def accuracies():
        return {run.identity.seed: run.summary["last_top1"] for run in cilbench.load_runs("out")}

    right = true_answers(toy)
    wrong = right.assign(family="fam00")
    score(pd.concat([right.assign(seed=0), right.assign(seed=1)]), toy)
    score(right, toy, settings={"seed": 2})
    assert accuracies() == {0: 100, 1: 100, 2: 100}
    low = score(wrong, toy, "MINE")["top1"].iloc[-1]
    assert accuracies() == {0: low, 2: 100}
    score(pd.concat([right.assign(seed=1), right.assign(seed=0)]), toy)
    assert accuracies() == {0: 100, 1: 100, 2: 100}
    assert len(cilbench.load_runs("out", earlier=True)) == 4


def test_it_is_left_out_once_its_dataset_or_its_protocol_has_changed(toy, quickly):
    Path("own.yaml").write_text("shots: 4")
    score(true_answers(toy), toy, protocol="own.yaml")
    Path("own.yaml").write_text("shots: 5")
    cilbench.run("simplecil", toy, protocol="own.yaml", settings=quickly, out="out")
    assert labels_in_tables() == [["SimpleCIL"]]
    cilbench.build(toy, "toy.csv", settings={"plan": "4+2", "order": "name", "split_seed": 1})
    score(true_answers(toy, "rebuilt.npz"), toy)
    assert labels_in_tables() == [["Mine (outside)"]]


def test_a_plugin_of_the_same_name_has_a_row_of_its_own(toy, quickly):
    score(true_answers(toy), toy, "mine")
    cilbench.run(cilbench.new_method("mine"), toy, settings=quickly, out="out")
    [labels] = labels_in_tables()
    assert len(labels) == 2
    assert "mine (outside)" in labels


@pytest.mark.parametrize(
    ("name", "message"), [("iCaRL", "my-iCaRL"), ("a/b", "cannot name"), ("", "cannot name")]
)
def test_a_name_must_be_free_and_plain(toy, name, message):
    with pytest.raises(CilbenchError, match=message):
        score(true_answers(toy), toy, name)


def with_cell(column, value):
    return lambda rows: rows.assign(
        **{column: rows[column].astype(object).mask(rows.index == 2, value)}
    )


MISTAKES = {
    r"session 0, seed 0: 1 of the \d+ test samples are missing": lambda rows: rows.drop(2),
    r"session 2, seed 0: (\d+) of the \1 test": lambda rows: rows.query("session < 2"),
    r"session 0, seed 0: 1 of the \d+ unknown samples": lambda rows: rows.drop(
        rows.query("session == 0").index[-1]
    ),
    "data row 3: the id 'stranger' is no test sample": with_cell("id", "stranger"),
    "is a training sample": lambda rows: with_cell("id", np.load("sessions.npz")["0/train/ids"][0])(
        rows
    ),
    "is repeated in session 0": lambda rows: pd.concat([rows, rows[:1]]),
    "data row 3: Unknown family 'fam1'. Did you mean": with_cell("family", "fam1"),
    r"Write families\[label\]": with_cell("family", 1),
    "'fam05' has not been seen by session 0": with_cell("family", "fam05"),
    "is given no family": with_cell("family", "unknown"),
    "no session 3, only 0 to 2": lambda rows: rows.assign(session=rows["session"] + 1),
    "session must be a whole number": with_cell("session", 0.5),
    "the session 'base' is not a number": with_cell("session", "base"),
    "data row 3: the confidence is missing": with_cell("confidence", ""),
    "the confidence 'high' is not a number": with_cell("confidence", "high"),
    "seed must be a whole number": lambda rows: rows.assign(seed=-1),
    "Bad setting seed": lambda rows: rows.assign(seed=2**40),
    r"session 0, seed 1: \d+ of": lambda rows: pd.concat(
        [rows.assign(seed=0), rows[:1].assign(seed=1)]
    ),
    "no column 'family'": lambda rows: rows.rename(columns={"family": "label"}),
    "may be the truth": lambda rows: rows.assign(y_pred="fam00"),
    "a header but no rows": lambda rows: rows[:0],
}


def test_a_mistake_is_named_and_leaves_nothing_behind(toy):
    rows = true_answers(toy, parts=("test", "unknown")).assign(confidence=0.5)
    for message, spoil in MISTAKES.items():
        with pytest.raises(CilbenchError, match=message):
            score(spoil(rows), toy)
    with pytest.raises(CilbenchError, match="Leave out --set seed"):
        score(rows.assign(seed=1), toy, settings={"seed": 2})
    assert not Path("out").exists()


def test_a_model_that_chooses_its_own_samples_has_no_sessions_to_export():
    dated_table().to_csv("dated.csv", index=False)
    cilbench.build("dated", "dated.csv")
    budget = {"labels_per_period": 5, "labelling": "least-confident"}
    with pytest.raises(CilbenchError, match="labelling=random"):
        cilbench.export("dated", "s.npz", protocol="drift", settings=budget)


def test_every_form_of_a_file_gives_one_run(toy):
    rows = true_answers(toy, parts=("test", "unknown"))
    rows["confidence"] = 1 - 1e-9 * rows.index.to_numpy()
    expected = score(rows, toy)
    assert expected["unknown_auroc"][0] == 100
    rows.to_parquet("p.parquet")
    rows.rename(columns=str.title).to_csv("excel.csv", sep=";", decimal=",", encoding="utf-8-sig")
    rows.assign(id=rows["id"].str.upper(), family=rows["family"].str.title() + " ").astype(
        {"session": float}
    ).to_csv("typed.tsv.gz", sep="\t")
    with pd.ExcelWriter("p.xlsx") as book:
        pd.DataFrame({"name": ["rate"], "value": [1]}).to_excel(book, sheet_name="Notes")
        rows.to_excel(book, sheet_name="Predictions")
    Path("parts").mkdir()
    for session, part in rows.groupby("session"):
        part.to_csv(f"parts/{session}.csv")
    for file in ("p.parquet", "excel.csv", "typed.tsv.gz", "p.xlsx", "parts"):
        found = cilbench.score(file, toy, "Mine", out="out")
        pd.testing.assert_frame_equal(found.drop(columns="run"), expected.drop(columns="run"))


def test_ids_that_differ_only_in_spelling_stay_apart():
    table = family_table([20, 20, 20]).drop(columns="sha256")
    ids = [f"{'aA'[row % 2]}{row // 2}" for row in table.index]
    table.assign(id=ids).to_csv("t.csv", index=False)
    cilbench.build("t", "t.csv", settings={"test_share": 0.8})
    assert score(true_answers("t"), "t")["top1"].tolist() == [100, 100]


def test_any_damaged_file_is_scored_or_refused_with_a_message(toy, monkeypatch):
    monkeypatch.setattr("cilbench.api.outside.conclude", lambda *arguments: None)
    clean = true_answers(toy).assign(confidence=0.25, seed=0).to_csv(index=False).encode()

    @settings(max_examples=40, suppress_health_check=list(HealthCheck))
    @given(st.integers(0, 200), st.integers(0, 30), st.text(',;"\n\r\0-.e19 xé', max_size=6))
    def check(start, length, text):
        Path("p.csv").write_bytes(clean[:start] + text.encode() + clean[start + length :])
        try:
            results = cilbench.score("p.csv", toy, "Mine", out="out")
        except CilbenchError as error:
            problem = str(error)
        else:
            problem = "p.csv" if results["top1"].eq(100).all() else "a wrong result"
        assert "p.csv" in problem

    check()


def test_export_tells_the_command_that_scores_its_sessions(cli, toy):
    code, out, err = cli(
        "export", toy, "--out", "s.npz", "--protocol", "few-shot", "--set", "seed=4"
    )
    assert (code, out.split()[:5]) == (0, ["session", "families", "train", "test", "unknown"])
    true_answers(toy).to_csv("FILE", index=False)
    code, out, err = cli(*shlex.split(err.splitlines()[-1])[1:])
    assert (code, "NAME (outside)" in out) == (0, True)
    [run] = cilbench.load_runs("results/toy-few-shot")
    assert (run.identity.seed, run.record.settings["shots"]) == (4, 5)


def test_export_and_score_do_not_wait_for_avalanche(toy):
    true_answers(toy).to_csv("p.csv", index=False)
    code = (
        "import sys, cilbench; cilbench.export('toy', 's.npz'); "
        "cilbench.score('p.csv', 'toy', 'Mine'); print('avalanche' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split()[-1] == "False"


def test_the_example_in_the_manual_works(cli):
    page = (Path(__file__).parents[2] / "docs" / "outside.md").read_text("utf-8")
    for language, block in re.findall(r"```(sh|py)\n(.*?)```", page, re.DOTALL):
        if language == "py":
            exec(block, {})
            continue
        for line in block.splitlines():
            code, out, err = cli(*shlex.split(line)[1:])
            assert code == 0, err
    assert "SimpleCIL" in out
    assert "Forest (outside)" in out
    forest = cilbench.load_runs("results/forest")[-1].summary
    assert forest["average_top1"] > 40
    assert forest["average_unknown_auroc"] > 50
