"""Which devices to train on."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ..errors import CilbenchError
from .gpus import find_gpus
from .progress import log
from .torch_switches import convolutions, true_fp32


def choose_devices(name: str | None) -> list[torch.device]:
    """Plain 'cuda', the default where there is a GPU, means every one that torch can use."""
    kind, _, number = (name or "cuda").lower().partition(":")
    if kind not in ("cpu", "cuda", "mps") or not (number or "0").isdecimal():
        raise CilbenchError(f"Unknown device '{name}'. Use cpu, cuda, cuda:N or mps.")
    if kind == "mps":
        return [_apple_gpu()]
    gpus = find_gpus() if kind == "cuda" else []
    if kind == "cpu" or not (name or gpus):
        return [torch.device("cpu")]
    wanted = gpus
    if number:
        wanted = [gpu for gpu in gpus if gpu.device is None or gpu.device.index == int(number)]
    if not wanted:
        raise CilbenchError(
            f"There is no device {name}: torch sees {len(gpus)} GPUs. Use --device cpu."
        )
    usable = [gpu.device for gpu in wanted if gpu.device and not gpu.problem]
    problems = [f"The {gpu.name} cannot be used. {gpu.problem}" for gpu in wanted if gpu.problem]
    if not usable:
        raise CilbenchError(f"{problems[0]} To train without it, give --device cpu.")
    for problem in problems:
        log.warning(problem)
    return usable


def _apple_gpu() -> torch.device:
    if not torch.backends.mps.is_available():
        raise CilbenchError("Torch finds no Apple GPU for --device mps. Use --device cpu.")
    log.warning("cilbench has not been tried on an Apple GPU. Check it with `cilbench doctor`.")
    return torch.device("mps", 0)


@contextmanager
def working_on(device: torch.device, autotune: bool = False) -> Iterator[None]:
    """Repeatable results, fp32 that is true fp32, and no memory taken on any GPU but this one."""
    with _selected(device), convolutions(autotune), true_fp32():
        yield


def describe_device(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def _selected(device: torch.device) -> torch.cuda.device:
    return torch.cuda.device(device if device.type == "cuda" else -1)
