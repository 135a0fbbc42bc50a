"""A GPU that torch cannot use stops a command, and `doctor` says why. The driver is a fake."""

import json
import sys
from unittest import mock

import pytest
import torch

from cilbench import CilbenchError
from cilbench.running.devices import choose_devices
from cilbench.running.doctor import doctor
from support.simulated_gpu import CPU, GPU, NAME, is_on_gpu, simulated_gpu

CUDA_12, CUDA_13 = r"pip install torch==2\.14\.1\+cu126 torchvision==.*/cu126", r"\+cu132 .*/cu132"


@pytest.fixture(autouse=True)
def nvidia_smi(tmp_path, monkeypatch):
    """Torch is built for CUDA 13 and finds no GPU. Calling this puts a script on the PATH."""
    for name in ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "_lazy_init", mock.Mock(side_effect=RuntimeError("No CUDA")))
    # test_compiling.py has the real compiler.
    monkeypatch.setattr("cilbench.nn.compiling._compiled_forward", lambda: torch.nn.Module.__call__)

    def install(script):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)

    return install


def card(driver, capability):
    """Old drivers refuse the question of a capability."""
    return f"""case $1 in
        *=name) echo Test Card;;
        *=driver_version) echo {driver}.54.03;;
        *=compute_cap) [ {driver} -ge 510 ] && echo {capability} || exit 2;;
    esac"""


def statuses():
    return doctor().set_index("subject")["status"].to_dict()


@pytest.mark.parametrize("device", [None, "cuda", "cuda:0"])
@pytest.mark.parametrize(
    ("cuda", "script", "message"),
    [
        ("13.0", card(550, 8.0), f"Test Card .* driver 580, and this is 550. Run `{CUDA_12}"),
        ("13.0", card(470, 7.0), f"Update NVIDIA's driver to 525 or later, and run `{CUDA_12}"),
        ("13.0", card(570, 12.0), r"Update NVIDIA's driver to 580 or later\. To train"),
        (None, card(580, 8.6), f"built without CUDA.*{CUDA_13}"),
        (None, card(580, 7.0), f"built without CUDA.*{CUDA_12}"),
        ("13.0", card(580, 8.6), "Torch says: No CUDA. Reboot"),
        ("13.0", "echo Driver/library version mismatch; exit 18", "version mismatch. Reboot"),
    ],
)
def test_a_gpu_that_torch_does_not_see_is_refused_with_its_remedy(
    device, cuda, script, message, nvidia_smi, monkeypatch
):
    monkeypatch.setattr(torch.version, "cuda", cuda)
    nvidia_smi(script)
    with pytest.raises(CilbenchError, match=f"{message}.* --device cpu"):
        choose_devices(device)
    assert choose_devices("cpu") == [CPU]


@pytest.mark.parametrize("script", [None, "echo No devices were found; exit 6", "exit 9"])
def test_without_a_gpu_the_cpu_is_used_unless_slurm_gave_one(script, nvidia_smi, monkeypatch):
    if script:
        nvidia_smi(script)
    assert choose_devices(None) == [CPU]
    with pytest.raises(CilbenchError, match="torch sees 0 GPUs"):
        choose_devices("cuda")
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    with pytest.raises(CilbenchError, match="GPU that Slurm gave this task cannot be used"):
        choose_devices(None)


def test_hiding_every_gpu_is_a_choice_and_naming_a_wrong_one_is_not(nvidia_smi, monkeypatch):
    nvidia_smi(card(580, 8.6))
    for hidden in ("", "-1"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", hidden)
        assert choose_devices(None) == [CPU]
    assert "hides them all" in doctor()["detail"].iloc[-1]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")
    with pytest.raises(CilbenchError, match="Check CUDA_VISIBLE_DEVICES, which is 7"):
        choose_devices(None)


@pytest.mark.parametrize(
    ("built_for", "capability", "remedy"),
    [
        (["sm_75", "sm_80", "compute_120"], (7, 0), CUDA_12),
        (["sm_50", "sm_90"], (12, 0), CUDA_13),
        (["sm_75"], (3, 7), "a GPU this old"),
        (["sm_80"], (8, 9), None),
        (["sm_90a", "compute_90"], (12, 0), None),
    ],
)
def test_a_gpu_needs_code_for_its_compute_capability(built_for, capability, remedy):
    with simulated_gpu():
        torch.cuda.get_arch_list.return_value = built_for
        torch.cuda.get_device_capability.return_value = capability
        if remedy is None:
            assert choose_devices(None) == [GPU]
        else:
            with pytest.raises(CilbenchError, match=f"compute capability .*{remedy}"):
                choose_devices(None)


def test_an_old_gpu_beside_a_good_one_is_left_out_and_named(caplog):
    with simulated_gpu():
        torch.cuda.device_count.return_value = 2
        torch.cuda.get_device_capability.side_effect = [(8, 0), (6, 1)].__getitem__
        assert choose_devices(None) == [GPU]
        assert "compute capability 6.1" in caplog.text
        assert statuses()["cuda:1"] == "unused"
        with pytest.raises(CilbenchError, match=r"compute capability 6\.1"):
            choose_devices("cuda:1")


def test_a_comparison_stops_before_it_trains_on_the_cpu(cli, toy, nvidia_smi, home):
    nvidia_smi(card(550, 8.0))
    code, _, error = cli("run", "--method", "simplecil", "--dataset", toy)
    assert code == 1
    assert "--device cpu" in error
    assert not list(home.rglob("*.safetensors"))


def test_doctor_fails_only_on_a_real_problem(cli, nvidia_smi):
    code, out, _ = cli("doctor", "--json")
    findings = {row["subject"]: row for row in json.loads(out)}
    assert code == 0
    assert torch.__version__.startswith(findings["torch"]["detail"])
    assert (findings["cpu fp32"]["status"], findings["gpu"]["status"]) == ("ok", "unused")
    nvidia_smi(card(550, 8.0))
    code, out, _ = cli("doctor")
    assert code == 1
    assert "Test Card: Torch" in out


def test_doctor_names_a_library_that_does_not_load(monkeypatch):
    monkeypatch.setitem(sys.modules, "torchvision", None)
    assert list(statuses().items())[-1] == ("torchvision", "problem")


@pytest.mark.parametrize(
    ("fault", "fp32", "bf16"),
    [
        (lambda values: values, "ok", "ok"),
        # Half precision keeps as many bits as TF32.
        (lambda values: values.half().to(values.dtype), "problem", "ok"),
        (lambda values: values * torch.nan, "problem", "problem"),
        (lambda values: values.view(-7), "problem", "problem"),
    ],
)
def test_doctor_compares_a_gpu_with_the_cpu(fault, fp32, bf16, monkeypatch):
    convolve = torch.nn.Conv2d.forward
    monkeypatch.setattr(
        "torch.nn.Conv2d.forward",
        lambda layer, values: convolve(layer, fault(values) if is_on_gpu(values) else values),
    )
    with simulated_gpu():
        findings = doctor().set_index("subject")
    assert findings.loc["cuda:0", "detail"] == NAME
    checks = findings.loc[["cpu fp32", "cuda:0 fp32", "cuda:0 bf16"], "status"]
    assert checks.tolist() == ["ok", fp32, bf16]


def test_an_apple_gpu_is_used_only_when_it_is_named_and_there(monkeypatch, caplog):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(CilbenchError, match="no Apple GPU"):
        choose_devices("mps")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert choose_devices(None) == [CPU]
    assert choose_devices("MPS") == [torch.device("mps", 0)]
    assert "not been tried" in caplog.text
