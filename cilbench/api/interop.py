"""Datasets and methods as Avalanche's benchmarks and strategies."""

from typing import TYPE_CHECKING, Any

from ..errors import CilbenchError
from .arguments import AnyPath, Overrides

if TYPE_CHECKING:
    from ..training.benchmark import Benchmark
    from ..training.strategy import Strategy


def benchmark(
    dataset: str,
    *,
    protocol: AnyPath | None = None,
    settings: Overrides = None,
    device: str | None = None,
) -> "Benchmark":
    """A built dataset's sessions as an Avalanche benchmark, with an experience per session.

    `protocol` and `settings` choose the sessions, as they do in `compare`. Under the protocol
    `frozen`, the backbone first reads the samples on `device`, unless their features are cached.
    """
    from ..running.execution import Execution
    from ..running.setups import Setup
    from ..training.benchmark import Benchmark

    setup = Setup.of(dataset, protocol, settings or {})
    if setup.settings.labels_per_period:
        raise CilbenchError("labels_per_period is spent during a run. Use `run` or `compare`.")
    setup.check_keys([])
    return Benchmark(setup.ready_stream(Execution(device)))


def strategy(
    method: AnyPath,
    dataset: str,
    *,
    protocol: AnyPath | None = None,
    settings: Overrides = None,
    device: str | None = None,
    **avalanche_options: Any,
) -> "Strategy":
    """A method as an Avalanche strategy, for the `benchmark` of the same dataset and settings.

    Its base model is trained now, unless that is cached. It takes Avalanche's `plugins`,
    `evaluator` and `eval_every`.
    """
    from ..running.execution import Execution
    from ..running.leases import Lease
    from ..running.meter import Meter
    from ..running.runner import make_strategy, train_base_model
    from ..running.setups import Setup

    execution = Execution(device)
    [job] = Setup.of(dataset, protocol, settings or {}).jobs([str(method)], execution)
    chosen, base = execution.devices[0], job.base_model
    with Lease(job.needed_folders), Meter(base.workload) as meter:
        train_base_model(job, None, chosen, meter)
        return make_strategy(job, chosen, **avalanche_options)
