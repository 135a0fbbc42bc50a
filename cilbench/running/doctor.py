"""Whether this installation can train, and on what."""

from collections.abc import Callable, Iterator
from functools import partial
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
    """Check the installation and each device.

    Returns a row for each version, device and check, whose `status` is ok, unused or problem.
    """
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
    gpus = find_gpus()
    can_train = any(gpu.problem is None for gpu in gpus)
    # Compiling is slow, so it is left out for a CPU that will not train.
    yield from _checks(torch.device("cpu"), compiles=not can_train)
    if torch.backends.mps.is_available():
        yield Finding("mps", "ok", "An Apple GPU, which only --device mps uses.")
        yield from _checks(torch.device("mps"))
    if not gpus:
        reason = "CUDA_VISIBLE_DEVICES hides them all." if are_hidden() else "None was found."
        yield Finding("gpu", "unused", reason)
    for gpu in gpus:
        if gpu.problem or gpu.device is None:
            detail = f"{gpu.name}: {gpu.problem}"
            yield Finding(str(gpu.device or "gpu"), "unused" if can_train else "problem", detail)
            continue
        yield Finding(str(gpu.device), "ok", gpu.name)
        yield from _checks(gpu.device)


def _checks(device: "torch.device", compiles: bool = True) -> Iterator[Finding]:
    from ..nn.precision import has_bf16
    from .device_check import LARGEST_ERROR, compiled_error, relative_error

    precisions: list[Precision] = ["fp32", "bf16"] if has_bf16(device) else ["fp32"]
    for precision in precisions:
        measure = partial(relative_error, device, precision)
        limit = LARGEST_ERROR[precision]
        yield _step(f"{device} {precision}", measure, "the CPU's in fp64", limit)
    if compiles:
        measure = partial(compiled_error, device)
        yield _step(f"{device} compiled", measure, "the plain one", LARGEST_ERROR["fp32"])


def _step(subject: str, measure: Callable[[], float], reference: str, limit: float) -> Finding:
    from ..nn.compiling import CannotCompile

    try:
        error = measure()
    except CannotCompile as failure:
        return Finding(subject, "unused", f"Steps will run uncompiled: {failure.args[0]}")
    except RuntimeError as failure:
        return Finding(subject, "problem", f"A training step fails: {failure}".splitlines()[0])
    if error <= limit:
        return Finding(subject, "ok", f"A training step is {error:.0e} from {reference}.")
    detail = f"A training step is off by {error:.0e}, and the limit is {limit:.0e}."
    return Finding(subject, "problem", f"{detail} Do not trust this device's results.")
