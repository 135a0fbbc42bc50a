import json

import numpy as np
import pandas as pd
import pytest
import torch

import cilbench
from cilbench import CilbenchError, Report, Training
from cilbench.datasets.apk.columns import contents_of
from cilbench.detection.problem import DetectionSettings, Problem
from cilbench.methods.detectors import seahorse
from cilbench.methods.detectors.imdp_hdl import ImdpHdl
from support.detection import QUICKLY, apps
from support.latex import compile_latex


def problem(table, path, **settings):
    table.to_csv(path / "t.csv", index=False)
    return Problem(path / "t.csv", DetectionSettings(**settings))


def test_every_model_and_ablation_runs_and_is_reported(cli, tmp_path):
    apps().to_csv("apps.csv", index=False)
    results = cilbench.detect("apps.csv", ["all", "ablation"], settings=QUICKLY, out="out")
    assert results.groupby("model").size().to_dict() == dict.fromkeys(
        cilbench.list("detectors")["name"], 3
    )
    # Calling every app benign would have an accuracy of 72%, but an MCC of 0 and an AUC of 50.
    means = results.groupby("model")[["mcc", "auc"]].mean()
    assert means.query("not (mcc > 60 and auc > 95)").index.tolist() == []
    assert (
        results.query("model == 'decision-tree'")[
            ["accuracy", "precision", "recall", "f1", "mcc", "kappa", "auc"]
        ]
        .eq(100)
        .all(axis=None)
    )
    assert len(pd.read_csv("out/results.csv")) == len(results)
    assert len(list(tmp_path.glob("out/*.pdf"))) == 3
    classes = (tmp_path / "out" / "apps-distinct-classes.tex").read_text()
    assert all(f"{epochs} & Malware" in classes for epochs in (2, 4, "final"))
    code, out, _ = cli("detect", "apps.csv", "--model", "knn", "--out", "out")
    assert (code, "cap the accuracy" in out) == (0, False)
    assert len(Report.of(["out"]).detections) == 2
    cilbench.report("out", "latex")
    compile_latex(tmp_path / "out" / "report")


def test_a_failing_detector_is_reported_and_the_others_finish(cli, monkeypatch):
    def exhaust(detector, training):
        raise MemoryError

    monkeypatch.setattr(ImdpHdl, "fit", exhaust)
    apps().to_csv("apps.csv", index=False)
    code, out, err = cli("detect", "apps.csv", "--model", "imdp-hdl", "--model", "knn")
    assert code == 1
    assert "imdp-hdl fold 0: Out of memory" in err
    assert "k-NN" in out


def test_equal_inputs_share_a_fold_and_contradictions_cap_the_accuracy(tmp_path):
    distinct = apps().drop_duplicates()
    flipped = distinct[:20].assign(
        **{"class": lambda rows: rows["class"].map({"S": "B", "B": "S"})}
    )
    table = pd.concat([distinct, distinct, flipped, flipped])
    default, kept = problem(table, tmp_path), problem(table, tmp_path, duplicates="keep")
    assert (len(default.rows), len(kept.rows)) == (len(distinct) + 20, len(table))
    assert default.ceiling == pytest.approx(100 * len(distinct) / (len(distinct) + 20))
    assert kept.ceiling == default.ceiling_of_table == pytest.approx(100 - 100 * 40 / len(table))
    assert not any(
        set(default.groups[train]) & set(default.groups[test]) for train, test in default.folds()
    )
    assert all(set(kept.groups[train]) & set(kept.groups[test]) for train, test in kept.folds())


@pytest.mark.usefixtures("no_figures")
def test_all_fitting_sees_training_folds_only(tmp_path, monkeypatch):
    whole, seen, fit = problem(apps(), tmp_path, folds=3), [], ImdpHdl.fit
    monkeypatch.setattr(
        ImdpHdl, "fit", lambda self, training: seen.append(training) or fit(self, training)
    )
    cilbench.detect(tmp_path / "t.csv", settings=QUICKLY | {"trials": 2})
    for training, (train, _) in zip(seen[:3], whole.folds(), strict=True):
        rows = whole.rows[train]
        assert training.rows == pytest.approx(
            (rows - rows.mean(axis=0)) / rows.std(axis=0), abs=1e-5
        )


@pytest.mark.parametrize(
    ("heading", "malware", "benign", "settings"),
    [
        ("Label", "Malware", "benign", {}),
        ("class", 1, 0, {}),
        ("is_benign", 0, 1, {"malware": 0}),
        ("verdict", "bad", "ok", {"label_column": "Verdict", "malware": "BAD"}),
    ],
)
def test_the_malware_class_is_found_or_given(tmp_path, heading, malware, benign, settings):
    table = apps()
    expected = problem(table, tmp_path).fingerprint
    table[heading] = table.pop("class").map({"S": malware, "B": benign})
    assert problem(table, tmp_path, **settings).fingerprint == expected


@pytest.mark.parametrize(
    ("heading", "labels", "message"),
    [
        ("is_benign", (0, 1), "malware=LABEL"),
        ("class", (1, 2), "malware=LABEL"),
        ("class", (-1, 1), "malware=LABEL"),
        ("kind", "ab", "label_column"),
        ("class", "abc", "two classes"),
    ],
)
def test_the_malware_class_is_never_guessed(tmp_path, heading, labels, message):
    table = apps().drop(columns="class").assign(**{heading: np.resize(list(labels), 300)})
    with pytest.raises(CilbenchError, match=message):
        problem(table, tmp_path)


def test_the_sea_horses_improve_on_their_start_and_keep_what_matters():
    def cost(horse):
        return np.square(horse - 0.3).sum()

    start, end = (
        seahorse.minimise(cost, 10, 20, generations, np.random.default_rng(0))
        for generations in (0, 60)
    )
    assert cost(end) < cost(start) / 4
    rows = np.random.default_rng(0).normal(size=(400, 30)).astype(np.float32)
    training = Training(
        rows, (rows[:, :5].sum(axis=1) > 0).astype(int), np.arange(400), 0, torch.device("cpu")
    )
    kept = seahorse.select_features(training, 20, 30)
    assert set(range(5)) <= set(kept)
    assert len(kept) < 25


@pytest.mark.usefixtures("no_figures")
def test_a_saved_detector_scores_rows_and_real_apks(cli, real_apks):
    table = apps()
    table.to_csv("apps.csv", index=False)
    cilbench.detect(
        "apps.csv", "dnn", settings={"epochs": 10, "batch_size": 16, "folds": 2}, out="out"
    )
    assert (
        cilbench.predict("out", "apps.csv", top=1)["family"].tolist()
        == table["class"].map({"S": "malware", "B": "benign"}).tolist()
    )
    settings_app = next(path for path in real_apks if "settings" in path.name)
    contents = contents_of(settings_app.read_bytes())
    assert [
        contents.has(name)
        for name in (
            "WAKE_LOCK",
            "SEND_SMS",
            "Ljava.lang.Class.forName",
            "onBind",
            "android.intent.action.MAIN",
            "intent.action.RUN",
            "Class.noSuchMethod",
        )
    ] == [True, False, True, True, True, False, False]
    code, out, err = cli("predict", "out", settings_app, "--json")
    [answer] = json.loads(out)
    assert (code, answer["families"][0]["family"]) == (0, "benign")
    assert sum(each["score"] for each in answer["families"]) == pytest.approx(1)
    assert "1 columns cannot be extracted" in err
    assert "Rated by users" in err


@pytest.mark.usefixtures("no_figures")
def test_the_hybrid_network_is_a_backbone(toy, quickly):
    results = cilbench.run(
        "protomal", toy, settings=quickly | {"backbone": "cbilstm-sa"}, out="out"
    )
    assert results["top1"].min() > 80
    assert len(cilbench.predict("out", "toy.csv", top=1)) == 240


@pytest.mark.usefixtures("no_figures")
def test_real_tables(real_data):
    drebin = Problem(real_data / "drebin215.csv.gz", DetectionSettings(duplicates="keep"))
    assert (drebin.rows.shape, drebin.is_malware.sum(), np.isnan(drebin.rows).sum()) == (
        (15036, 215),
        5560,
        5,
    )
    permissions = real_data / "android_permissions_balanced.csv.gz"
    assert Problem(permissions, DetectionSettings()).ceiling_of_table == pytest.approx(
        72.1, abs=0.05
    )
    assert (
        cilbench.detect(real_data / "drebin215.csv.gz", "random-forest")["accuracy"].mean() > 96.5
    )


@pytest.mark.usefixtures("no_figures")
def test_dropping_duplicates_keeps_the_majority():
    distinct = apps().drop_duplicates()
    flipped = distinct.assign(**{"class": distinct["class"].map({"S": "B", "B": "S"})})
    pd.concat([distinct] * 19 + [flipped]).to_csv("apps.csv", index=False)
    assert cilbench.detect("apps.csv", "decision-tree")["accuracy"].mean() == 100


@pytest.mark.usefixtures("no_figures")
def test_parallel_folds_equal_serial_ones_and_a_changed_table_is_not_pooled():
    apps().to_csv("apps.csv", index=False)
    serial, parallel = (
        cilbench.detect("apps.csv", ["knn", "naive-bayes"], jobs=jobs, out=f"out{jobs}")
        for jobs in (1, 2)
    )
    columns = ["model", "fold", "accuracy", "auc", "run"]
    pd.testing.assert_frame_equal(serial[columns], parallel[columns])
    apps(seed=1).to_csv("apps.csv", index=False)
    changed = cilbench.detect("apps.csv", "knn", out="out1")
    assert set(pd.read_csv("out1/results.csv")["run"]) == set(changed["run"])
