"""Whether this installation can train, and on what."""

from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING, Literal, NamedTuple

import pandas as pd

from .provenance import versions

if TYPE_CHECKING:
    import torch

    from ..nn.precision import Precision

# In the order of their imports, each with a module that loads it.
LIBRARIES = {
    "numpy": "numpy",
    "scikit-learn": "sklearn",
    "torch": "torch",
    "torchvision": "torchvision",
    "avalanche-lib": "cilbench.training",
}


class Finding(NamedTuple):
    subject: str
    status: Literal["ok", "unused", "problem"]
    detail: str


def doctor() -> pd.DataFrame:
    """A row for each version, device and check, whose `status` is ok, unused or problem."""
    findings = list(_software())
    if all(finding.status == "ok" for finding in findings):
        findings += _devices()
    return pd.DataFrame(findings)


def _software() -> Iterator[Finding]:
    installed = versions(*LIBRARIES)
    yield from (Finding(name, "ok", installed[name]) for name in ("cilbench", "python"))
    for name, module in LIBRARIES.items():
        try:
            import_module(module)
        except Exception as error:
            failure = f"{installed[name]} fails to load: {type(error).__name__}: {error}."
            yield Finding(name, "problem", f"{failure} Install cilbench in a new environment.")
            # The later ones would only repeat its error.
            return
        yield Finding(name, "ok", installed[name])


def _devices() -> Iterator[Finding]:
    import torch

    from .gpus import are_hidden, find_gpus

    cuda = torch.version.cuda
    yield Finding("cuda", "ok", f"Torch is built {f'for CUDA {cuda}' if cuda else 'without CUDA'}.")
    yield Finding("cpu", "ok", f"Threads: {torch.get_num_threads()}")
    yield from _checks(torch.device("cpu"))
    gpus = find_gpus()
    if not gpus:
        reason = "CUDA_VISIBLE_DEVICES hides them all." if are_hidden() else "None was found."
        yield Finding("gpu", "unused", reason)
    can_train = any(gpu.problem is None for gpu in gpus)
    for gpu in gpus:
        if gpu.problem or gpu.device is None:
            detail = f"{gpu.name}: {gpu.problem}"
            yield Finding(str(gpu.device or "gpu"), "unused" if can_train else "problem", detail)
            continue
        yield Finding(str(gpu.device), "ok", gpu.name)
        yield from _checks(gpu.device)


def _checks(device: "torch.device") -> Iterator[Finding]:
    from ..nn.precision import has_bf16

    yield _arithmetic(device, "fp32")
    if has_bf16(device):
        yield _arithmetic(device, "bf16")


def _arithmetic(device: "torch.device", precision: "Precision") -> Finding:
    from .device_check import LARGEST_ERROR, relative_error

    subject, limit = f"{device} {precision}", LARGEST_ERROR[precision]
    try:
        error = relative_error(device, precision)
    except RuntimeError as failure:
        return Finding(subject, "problem", f"A training step fails: {failure}".splitlines()[0])
    if error <= limit:
        return Finding(subject, "ok", f"A training step is {error:.0e} from the CPU's in fp64.")
    detail = f"A training step is off by {error:.0e}, and the limit is {limit:.0e}."
    return Finding(subject, "problem", f"{detail} Do not trust this device's results.")
