"""Accuracy on real malware data. These skip unless CILBENCH_TEST_DATA names the folder."""

import pytest

import cilbench

pytestmark = pytest.mark.usefixtures("no_figures")

PYCIL_AVERAGES = {"simplecil": 73.0, "replay": 79.4, "icarl": 74.1, "bic": 72.4, "foster": 79.6}


def test_andmal2020_is_the_reference_stream_and_matches_pycil(real_data):
    table = cilbench.build("andmal2020", real_data / "andmal2020_dynamic.csv.gz")
    assert (len(table), table["train"].sum(), table["test"].sum()) == (50, 21115, 5346)
    stream = cilbench.benchmark("andmal2020").stream
    assert (stream.shape, stream.families) == ((141,), sorted(table.index))

    results = cilbench.compare([*PYCIL_AVERAGES, "lwf", "joint"], "andmal2020")
    averages = results.groupby("method")["top1"].mean()
    assert {
        m: averages[m] for m, theirs in PYCIL_AVERAGES.items() if averages[m] < theirs - 2
    } == {}
    assert averages["joint"] >= 85
    assert averages.drop("joint").max() < averages["joint"]
    last_lwf = results.query("method == 'lwf'").iloc[-1]
    assert last_lwf["base_top1"] >= 75
    assert last_lwf["added_macro_recall"] >= 9


def test_amd_images_their_twins_and_resnet34(real_data):
    source = real_data / "amd3_64.npz"
    own = cilbench.build("own", source, settings={"split": "grouped"})
    assert (own["samples"].sum(), own.loc["Fusob", "samples"]) == (1971, 120)
    assert cilbench.build("published", source)["samples"].sum() == 3176

    cilbench.run(
        "protomal",
        "published",
        protocol="quick",
        settings={"base.epochs": 1, "epochs": 1},
        out="out",
    )
    [run] = cilbench.load_runs(["out"])
    assert run.record.settings["backbone"] == "resnet34"
    assert run.summary["twin_share"] == pytest.approx(40, abs=1)
    assert run.summary["last_top1"] > 50

    sessions = cilbench.benchmark("published", protocol="quick").stream.sessions
    trained = {image.tobytes() for each in sessions for image in each.train.raw().numpy()}
    is_new = [image.tobytes() not in trained for image in sessions[-1].test.raw().numpy()]
    last = run.predictions().query(f"session == {len(sessions) - 1}")
    is_right = last["rank1"] == last["label"]
    assert run.curves["no_twin_top1"][-1] == pytest.approx(100 * is_right[is_new].mean())
