"""Against a real Slurm: tests/support/with_slurm.sh .venv/bin/pytest tests/running/test_slurm.py"""

import os
import subprocess
import threading
import time

import pandas as pd
import pytest
import torch

import cilbench
from cilbench import CilbenchError
from cilbench.running import cache
from support.detection import apps

pytestmark = [
    pytest.mark.skipif(
        not os.environ.get("CILBENCH_TEST_SLURM"), reason="needs tests/support/with_slurm.sh"
    ),
    pytest.mark.usefixtures("no_figures"),
]

CLUSTER = {"slurm.partition": "Main", "slurm.gpus": 0, "slurm.cpus": 1, "slurm.minutes": 10}
WAITS_ONCE = """
        import os, pathlib, time
        marker = pathlib.Path("waiting")
        if self.old == 5 and "SLURM_JOB_ID" in os.environ and not marker.exists():
            marker.write_text("{SLURM_ARRAY_JOB_ID}_{SLURM_ARRAY_TASK_ID}".format(**os.environ))
            time.sleep(120)
"""


@pytest.fixture(autouse=True)
def as_on_the_nodes(monkeypatch):
    """On a cluster's CPUs `auto` means fp32, so the local runs must be in fp32 too."""
    monkeypatch.setattr("cilbench.nn.precision._cpu_has_bf16", lambda: False)


def test_slurm_gives_the_local_results_even_after_a_pre_emption(
    toy, quickly, tmp_path, monkeypatch
):
    monkeypatch.setenv("OMP_NUM_THREADS", str(torch.get_num_threads()))
    monkeypatch.setenv("CILBENCH_CHECKPOINT_SECONDS", "0")
    monkeypatch.setattr("cilbench.running.slurm.POLL_SECONDS", 1)
    waiter = cilbench.new_method("waiter")
    waiter.write_text(waiter.read_text() + WAITS_ONCE)

    def pre_empt():
        while not (tmp_path / "waiting").exists():
            time.sleep(0.2)
        time.sleep(0.5)
        subprocess.run(["scancel", "--signal=USR2", (tmp_path / "waiting").read_text()], check=True)

    threading.Thread(target=pre_empt, daemon=True).start()
    methods = ["replay", waiter]
    remote = cilbench.compare(
        methods, toy, settings=quickly | CLUSTER, executor="slurm", out="remote"
    )
    assert any("Requeued job" in log.read_text() for log in tmp_path.glob("remote/slurm/*.out"))
    cache.prune(0)
    pd.testing.assert_frame_equal(
        remote, cilbench.compare(methods, toy, settings=quickly, out="local")
    )
    for runs in zip(*(cilbench.load_runs([out]) for out in ("remote", "local")), strict=True):
        pd.testing.assert_frame_equal(*(cilbench.predict(run.folder, "toy.csv") for run in runs))


def test_a_refusal_by_slurm_is_passed_on(toy):
    with pytest.raises(CilbenchError, match="invalid partition"):
        cilbench.run(
            "replay", toy, settings=CLUSTER | {"slurm.partition": "nowhere"}, executor="slurm"
        )


def test_a_task_that_dies_is_reported(toy, quickly, monkeypatch):
    monkeypatch.setattr("cilbench.running.slurm.POLL_SECONDS", 1)
    cilbench.run("simplecil", toy, settings=quickly)
    dying = cilbench.new_method("dying")
    dying.write_text(dying.read_text() + "        import os; os._exit(9)\n")
    with pytest.raises(CilbenchError, match="died or was cancelled"):
        cilbench.run(dying, toy, settings=quickly | CLUSTER, executor="slurm")


def test_a_repeated_command_waits_for_the_tasks_in_the_queue(toy, quickly, monkeypatch, tmp_path):
    def stop(jobs):
        raise KeyboardInterrupt

    monkeypatch.setattr("cilbench.running.slurm.POLL_SECONDS", 1)
    options = {"settings": quickly | CLUSTER, "executor": "slurm", "out": "out"}
    with monkeypatch.context() as patch:
        patch.setattr("cilbench.running.slurm._as_they_end", stop)
        with pytest.raises(KeyboardInterrupt):
            cilbench.run("replay", toy, **options)
    monkeypatch.setattr("cilbench.running.slurm.LARGEST_ARRAY", 1)
    methods = ["replay", "simplecil", "lwf"]
    assert set(cilbench.compare(methods, toy, **options)["method"]) == set(methods)
    assert len(list(tmp_path.glob("out/slurm/*_submitted.pkl"))) == 1 + len(methods)


def test_detection_and_tuning_run_on_slurm(toy, quickly, monkeypatch):
    monkeypatch.setattr("cilbench.running.slurm.POLL_SECONDS", 1)
    apps().to_csv("apps.csv", index=False)
    remote = cilbench.detect("apps.csv", "knn", settings=CLUSTER | {"folds": 2}, executor="slurm")
    local = cilbench.detect("apps.csv", "knn", settings={"folds": 2}, out="local")
    assert remote["auc"].equals(local["auc"])
    trials = cilbench.tune("replay", toy, trials=2, settings=quickly | CLUSTER, executor="slurm")
    assert trials.equals(cilbench.tune("replay", toy, trials=2, settings=quickly, out="here"))
