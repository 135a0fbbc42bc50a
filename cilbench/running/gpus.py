"""The machine's GPUs and, for each that torch cannot use, why not and what to install."""

import os
import shutil
import subprocess
import warnings
from dataclasses import dataclass

import torch

Capability = tuple[int, int]

# The oldest NVIDIA driver for each major version of CUDA.
OLDEST_DRIVER = {"12": 525, "13": 580}
# The build of torch and torchvision for each. Releases after 2.14 have none for CUDA 12.
BUILDS = {"12": ("cu126", "2.14.1", "0.29.1"), "13": ("cu132", "2.16.0", "0.29.2")}
# nvidia-smi's exit statuses where it is installed on a machine without a GPU, such as a login node.
NO_GPU_STATUSES = (6, 9, 12)


@dataclass(frozen=True)
class Gpu:
    name: str
    device: torch.device | None = None
    """None if torch does not see it at all."""
    problem: str | None = None


class _BrokenDriver(Exception):
    pass


def find_gpus() -> list[Gpu]:
    # Torch only warns of what becomes a `problem` here.
    with warnings.catch_warnings(action="ignore"):
        try:
            torch.cuda.init()
        except (AssertionError, RuntimeError) as error:
            return [] if are_hidden() else _unseen(str(error).partition("\n")[0].rstrip("."))
        return [_seen(index) for index in range(torch.cuda.device_count())]


def are_hidden() -> bool:
    """By the user's choice, or by Slurm's, which writes NoDevFiles for a job without a GPU."""
    return os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles")


def _seen(index: int) -> Gpu:
    name, device = torch.cuda.get_device_name(index), torch.device("cuda", index)
    capability = torch.cuda.get_device_capability(index)
    if torch.version.hip or any(_runs(code, capability) for code in torch.cuda.get_arch_list()):
        return Gpu(name, device)
    cause = f"Torch {torch.__version__} has no code for compute capability"
    return Gpu(name, device, f"{cause} {capability[0]}.{capability[1]}. {_remedy(capability)}")


def _runs(code: str, capability: Capability) -> bool:
    """`sm_80` runs on 8.0 and any later 8.x. `compute_80` is compiled on the spot for any later."""
    kind, _, number = code.partition("_")
    oldest = divmod(int(number.rstrip("af")), 10)
    return oldest <= capability and (kind == "compute" or oldest[0] == capability[0])


def _unseen(torch_error: str) -> list[Gpu]:
    try:
        if names := _ask_driver("name"):
            return [Gpu(names[0], problem=_why_unseen(torch_error))]
    except _BrokenDriver as error:
        return [Gpu("GPU", problem=f"nvidia-smi fails: {error}. Reboot, or reinstall the driver.")]
    if os.environ.get("SLURM_JOB_GPUS") or os.environ.get("SLURM_STEP_GPUS"):
        problem = (
            f"No NVIDIA driver answers on this node, and torch says: {torch_error}. "
            "Tell the cluster's administrators, or choose another partition."
        )
        return [Gpu("GPU that Slurm gave this task", problem=problem)]
    return []


def _why_unseen(torch_error: str) -> str:
    cuda, driver = torch.version.cuda, int(_ask_driver("driver_version")[0].split(".")[0])
    if cuda is None:
        cause = f"Torch {torch.__version__} was built without CUDA."
    elif driver < (needed := OLDEST_DRIVER.get(cuda.split(".")[0], 0)):
        cause = f"Torch {torch.__version__} needs NVIDIA's driver {needed}, and this is {driver}."
    elif visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return f"Torch says: {torch_error}. Check CUDA_VISIBLE_DEVICES, which is {visible}."
    else:
        return f"Torch says: {torch_error}. Reboot, or reinstall the driver."
    # Older drivers cannot be asked for it, and their GPUs all suit the build for CUDA 12.
    answers = _ask_driver("compute_cap") if driver >= OLDEST_DRIVER["12"] else ["5.0"]
    major, minor = answers[0].split(".")
    return f"{cause} {_remedy((int(major), int(minor)), driver)}"


def _remedy(capability: Capability, driver: int | None = None) -> str:
    """Torch's builds for CUDA 12.6 cover capabilities 5.0 to 9.0, and those for 13.2 from 7.5."""
    if capability < (5, 0):
        return "No supported torch runs on a GPU this old."
    suits_13 = capability >= (7, 5) and (driver is None or driver >= OLDEST_DRIVER["13"])
    major = "13" if suits_13 or capability >= (10, 0) else "12"
    needed = OLDEST_DRIVER[major]
    tag, torch_release, vision_release = BUILDS[major]
    packages = f"torch=={torch_release}+{tag} torchvision=={vision_release}+{tag}"
    install = f"pip install {packages} --index-url https://download.pytorch.org/whl/{tag}"
    if driver is None or driver >= needed:
        return f"Run `{install}`."
    update = f"Update NVIDIA's driver to {needed} or later"
    has_that_build = str(torch.version.cuda).startswith(f"{major}.")
    return f"{update}." if has_that_build else f"{update}, and run `{install}`."


def _ask_driver(field: str) -> list[str]:
    """A value for each GPU."""
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader"]
    answer = subprocess.run(command, capture_output=True, text=True)
    if answer.returncode in NO_GPU_STATUSES:
        return []
    if answer.returncode:
        raise _BrokenDriver(" ".join((answer.stdout + answer.stderr).split()).rstrip("."))
    return answer.stdout.strip().splitlines()
