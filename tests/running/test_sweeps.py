import importlib
import json
import os
import resource
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import cilbench
from cilbench import CilbenchError
from cilbench.datasets import demo
from cilbench.running import cache, meter
from cilbench.training.loop import Loop

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def epochs(monkeypatch):
    """Counts the epochs trained, and interrupts the one numbered `stop_at`."""
    original = Loop.training_epoch

    class Counter:
        done, stop_at = 0, None

    def counted(loop, **kwargs):
        if Counter.done == Counter.stop_at:
            Counter.stop_at = None
            raise KeyboardInterrupt
        Counter.done += 1
        original(loop, **kwargs)

    monkeypatch.setattr(Loop, "training_epoch", counted)
    return Counter


def method_that(statement):
    path = cilbench.new_method("custom")
    path.write_text(path.read_text() + f"        {statement}\n")
    return path


def scores(out):
    return {
        run.identity.method: cilbench.predict(run.folder, "toy.csv")["score"].tolist()
        for run in cilbench.load_runs([out])
    }


@pytest.mark.parametrize("stop_at", [2, 6, 8, 10, 12])
def test_an_interrupted_run_repeats_no_epoch_and_ends_the_same(
    stop_at, toy, quickly, epochs, monkeypatch, tmp_path
):
    monkeypatch.setenv("CILBENCH_CHECKPOINT_SECONDS", "0")
    settings = quickly | {"compression_epochs": 2}
    expected = cilbench.run("foster", toy, settings=settings, out="whole")
    assert epochs.done == 5 + 2 * 4
    cache.prune(0)
    epochs.done, epochs.stop_at = 0, stop_at
    with pytest.raises(KeyboardInterrupt):
        cilbench.run("foster", toy, settings=settings, out="broken")
    pd.testing.assert_frame_equal(
        cilbench.run("foster", toy, settings=settings, out="broken"), expected
    )
    assert epochs.done == 5 + 2 * 4
    assert scores("broken") == scores("whole")
    assert not list(tmp_path.rglob("*.checkpoint"))


def test_finished_work_is_skipped_and_a_change_is_never_stale_nor_destructive(
    toy, quickly, tmp_path
):
    path = cilbench.new_method("mine")

    def finished(**settings):
        cilbench.run(path, toy, settings=quickly | settings, out="out")
        return {
            record: record.stat().st_mtime_ns for record in tmp_path.glob("out/runs/*/run.json")
        }

    first = finished()
    assert finished() == first
    assert len(finished(percentile=80)) == 2
    path.write_text(path.read_text().replace('"mean"', '"median"'))
    assert len(finished()) == 3
    cilbench.build(
        toy, "toy.csv", settings={"plan": "4+2", "order": "name", "ignore_columns": "f0"}
    )
    last = finished()
    assert len(last) == 4
    assert first.items() <= last.items()
    assert not pd.read_csv("out/results.csv").duplicated(["variant", "session"]).any()


def test_an_edit_to_a_helper_of_a_helper_makes_a_run_stale(toy, quickly, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "lab_tools").mkdir()
    (tmp_path / "lab_tools" / "__init__.py").write_text("from . import signs\n")
    signs = tmp_path / "lab_tools" / "signs.py"
    signs.write_text("SIGN = 1\n")
    method = method_that("import lab_tools; self.model.head.scale = lab_tools.signs.SIGN")

    def accuracy():
        return cilbench.run(method, toy, settings=quickly, out="out")["top1"].mean()

    assert accuracy() > 90
    signs.write_text("SIGN = -1\n")
    assert accuracy() > 90, "the old module is still the one that runs"
    importlib.reload(sys.modules["lab_tools.signs"])
    assert accuracy() < 10
    assert len(list(tmp_path.glob("out/runs/*/run.json"))) == 3


def test_dry_run_lists_what_is_cached_and_trains_nothing(toy, quickly, epochs):
    cilbench.run("simplecil", toy, settings=quickly, out="out")
    epochs.done = 0
    plan = cilbench.compare(
        ["simplecil", "replay", "joint"], toy, settings=quickly, out="out", dry_run=True
    )
    assert plan[["base_model", "run"]].to_numpy().tolist() == [
        ["cached", "finished"],
        ["cached", "to do"],
        ["to train", "to do"],
    ]
    assert epochs.done == 0


def test_failures_are_reported_and_the_others_finish(cli, toy):
    methods = [method_that("raise torch.OutOfMemoryError"), "finetune", "simplecil"]
    arguments = [word for method in methods for word in ("--method", method)]
    code, out, err = cli(
        "compare",
        *arguments,
        "--set",
        "finetune.rate=1e12",
        "--set",
        "base.epochs=2",
        "--out",
        "out",
    )
    assert code == 1
    assert "Out of memory" in err
    assert "not finite" in err
    assert "SimpleCIL" in out
    assert set(pd.read_csv("out/results.csv")["method"]) == {"simplecil"}


@contextmanager
def files_limited_to(size):
    """Writes fail as on a full disk, and only the error's number differs."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_is_named_and_leaves_nothing_that_is_trusted(toy, quickly, tmp_path):
    def fails_to_write(name):
        with files_limited_to(100_000), pytest.raises(CilbenchError, match=f"large.*{name}"):
            cilbench.run("replay", toy, settings=quickly, out="out")

    fails_to_write("weights.safetensors")
    cilbench.strategy("replay", toy, settings=quickly)
    fails_to_write("features-")
    cilbench.run("simplecil", toy, settings=quickly, out="other")
    fails_to_write("model.safetensors")
    assert not list(tmp_path.rglob("*.partial"))
    cilbench.run("replay", toy, settings=quickly, out="out")
    cache.prune(0)
    cilbench.run("replay", toy, settings=quickly, out="clean")
    assert scores("out") == scores("clean")


def test_a_build_goes_on_after_a_full_disk(tmp_path):
    corpus = demo.generate(tmp_path / "corpus", families=4, largest=15)
    with files_limited_to(100_000), pytest.raises(CilbenchError, match="Free some space"):
        cilbench.build("resumed", corpus)
    assert cilbench.build("resumed", corpus).equals(cilbench.build("clean", corpus))


def test_a_failed_base_model_is_one_failure(toy):
    with pytest.raises(CilbenchError, match=r"^1 failed.*\n.*base model.*not finite"):
        cilbench.compare(["replay", "lwf"], toy, settings={"base.rate": 1e12})


def test_a_group_that_shares_a_cache_can_read_each_others_files(toy, quickly, tmp_path):
    umask = os.umask(0o002)
    try:
        cilbench.run("simplecil", toy, settings=quickly)
    finally:
        os.umask(umask)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*.safetensors")} == {0o664}


def test_parallel_jobs_equal_serial_ones_and_survive_a_dying_worker(toy, quickly, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", str(torch.get_num_threads()))
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    methods = ["replay", "protomal", "joint"]
    with pytest.raises(CilbenchError, match=r"(?s)1 failed.*process died"):
        cilbench.compare(
            [*methods, method_that("import os; os._exit(9)")],
            toy,
            settings=quickly,
            out="parallel",
            jobs=2,
        )
    cache.prune(0)
    cilbench.compare(methods, toy, settings=quickly, out="serial")
    assert scores("parallel") == scores("serial")


def test_parallel_jobs_are_dealt_over_every_device(toy, quickly, monkeypatch, tmp_path):
    devices = [torch.device("cpu", 0), torch.device("cpu", 1)]
    monkeypatch.setattr("cilbench.running.execution.choose_devices", lambda name: devices)
    method = method_that("open(f'used {self.device.index}', 'a').close()")
    cilbench.run(method, toy, settings=quickly, seeds=4, jobs=2)
    assert sorted(path.name for path in tmp_path.glob("used *")) == ["used 0", "used 1"]


def test_random_kills_change_no_result():
    script = Path(__file__).parents[2] / "benchmarks" / "stress.py"
    result = subprocess.run(
        [sys.executable, script, "--kills", "6"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_cache_is_listed_and_pruned(cli, toy, quickly):
    cilbench.run("simplecil", toy, settings=quickly)
    assert "base model: toy, mlp, 4 families, seed 0" in cli("cache")[1]
    assert "base model" not in cli("cache", "prune", "--older-than", 1)[1]
    assert "base model" in cli("cache", "prune")[1]
    assert "base model" not in cli("cache", "list")[1]


def test_training_curves_go_to_tensorboard_on_request(toy, quickly, tmp_path):
    cilbench.run("replay", toy, settings=quickly, out="out", tensorboard=True)
    [folder] = tmp_path.glob("out/tensorboard/toy-replay-*")
    assert [
        event.step for event in EventAccumulator(str(folder)).Reload().Scalars("loss/session 2")
    ] == [1, 2]


def test_a_newer_format_is_refused(toy, home):
    card = home / "datasets" / toy / "card.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"format": 99}))
    with pytest.raises(CilbenchError, match=r"format 99.*Upgrade"):
        cilbench.inspect(toy)


@pytest.mark.parametrize(("seeds", "jobs", "times"), [(2, None, 1), (2, 1, 0), (1, None, 0)])
def test_long_work_on_a_table_is_advised_to_use_jobs_and_not_a_protocol_for_images(
    seeds, jobs, times, toy, quickly, monkeypatch, caplog
):
    monkeypatch.setattr(meter, "LONG_SECONDS", 0)
    monkeypatch.setattr(meter, "WARM_UP_SECONDS", 0)
    cilbench.run("replay", toy, settings=quickly, seeds=seeds, jobs=jobs, device="cpu", out="out")
    assert caplog.text.count("add --jobs") == times
    assert "--protocol" not in caplog.text
