"""A stream's sessions as arrays."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cilbench
from cilbench import CilbenchError
from support.corpora import dated_table, family_table, samples_of


def images(count, side):
    pixels = np.random.default_rng(0).integers(0, 256, (count, side, side), np.uint8)
    np.savez("images.npz", images=pixels, family=np.resize(["a", "b", "c"], count))
    cilbench.build("images", "images.npz", settings={"plan": "2+1"})
    return "images"


def assert_holds_the_stream(dataset, **options):
    counts = cilbench.export(dataset, "s.npz", **options)
    stream, samples = cilbench.benchmark(dataset, **options).stream, samples_of(dataset)
    data = dict(np.load("s.npz", allow_pickle=False))
    assert data["seen"].tolist() == counts["families"].tolist() == stream.ends
    for number, session in enumerate(stream.sessions):
        for part in ("train", "test", "unknown"):
            own, name = getattr(session, part), f"{number}/{part}"
            np.testing.assert_array_equal(data[f"{name}/inputs"], own.raw().numpy(), strict=True)
            assert data[f"{name}/labels"].tolist() == own.labels.tolist()
            assert data[f"{name}/ids"].tolist() == samples.index[own.rows.numpy()].tolist()
            assert counts[part][number] == len(own)
            families = data["families"][data[f"{name}/labels"]]
            assert families.tolist() == samples["family"].iloc[own.rows.numpy()].tolist()
    return data


def test_the_arrays_are_the_sessions_that_a_run_gets(toy):
    settings = {"seed": 3, "order": "shuffled", "plan": "3+1+2"}
    data = assert_holds_the_stream(toy, protocol="few-shot", settings=settings)
    assert data["features"].tolist() == [f"f{number}" for number in range(8)]
    assert (data["seed"], data["synthetic"], len(data["2/train/ids"])) == (3, False, 10)


@pytest.mark.parametrize("protocol", ["timeline", "drift"])
def test_a_timeline_names_its_periods_and_the_families_that_it_never_trains_on(protocol):
    dated_table().to_csv("dated.csv", index=False)
    cilbench.build("dated", "dated.csv")
    data = assert_holds_the_stream("dated", protocol=protocol)
    assert data["periods"].tolist() == ["2010", "2011", "2012", "2013"]
    assert (data["seen"][-1], len(data["families"])) == (4, 5)


def test_images_are_shrunk_as_for_a_run():
    data = assert_holds_the_stream(images(30, 48), protocol="quick")
    assert data["0/train/inputs"].shape[1:] == (32, 32)


@pytest.mark.parametrize("side", [128, 96])
def test_the_inputs_are_never_all_in_memory(side, monkeypatch):
    name = images(600, 128)
    cilbench.export(name, "warm.npz", settings={"image_size": 8})
    monkeypatch.setattr("cilbench.data.blocks.VALUES_PER_BLOCK", 2**15)
    tracemalloc.start()
    cilbench.export(name, "s.npz", settings={"image_size": side})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 600 * side**2 / 3


def test_samples_of_one_name_get_ids_that_tell_them_apart():
    table = family_table([30, 30, 30]).drop(columns="sha256")
    table.assign(id=[f"app{row % 45}" for row in table.index]).to_csv("t.csv", index=False)
    cilbench.build("t", "t.csv", settings={"id_column": "id"})
    cilbench.export("t", "s.npz", settings={"calibration": 0})
    data = np.load("s.npz")
    ids = np.concatenate([data[f"{name}/ids"] for name in ("0/train", "1/train", "1/test")])
    assert sorted(ids) == sorted(cilbench.export("t")["id"])
    assert len(set(ids)) == 90


def test_no_file_is_overwritten(toy):
    first = cilbench.export(toy, "s.npz")
    written = Path("s.npz").read_bytes()
    pd.testing.assert_frame_equal(cilbench.export(toy, "s.npz"), first)
    np.savez("mine.npz", x=[1])
    Path("text.npz").write_text("mine")
    for out in ("s.npz", "mine.npz", "text.npz"):
        with pytest.raises(CilbenchError, match="exists already"):
            cilbench.export(toy, out, settings={"shots": 2})
    assert (Path("s.npz").read_bytes(), Path("text.npz").read_text()) == (written, "mine")
    assert list(np.load("mine.npz")) == ["x"]


@pytest.mark.parametrize(
    ("out", "settings", "message"),
    [
        ("s.npy", {}, r"must end in \.csv"),
        ("s.csv", {"seed": 1}, "no effect on the manifest"),
        ("s.npz", {"epochs": 1}, "epochs would have no effect"),
        ("s.npz", {"image_size": 8}, "the inputs are no images"),
        ("s.npz", {"shot": 1}, "Did you mean 'shots'"),
    ],
)
def test_what_would_have_no_effect_is_refused(toy, out, settings, message):
    with pytest.raises(CilbenchError, match=message):
        cilbench.export(toy, out, settings=settings)
    assert not Path(out).exists()
