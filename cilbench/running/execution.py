"""Where tasks run: in this process, in several, or on Slurm."""

from collections.abc import Sequence
from functools import cached_property

import torch

from ..config import merging
from ..config.settings import Slurm
from ..data.stream import Stream
from ..errors import CilbenchError, unknown
from . import local
from .arithmetic import Arithmetic
from .devices import choose_devices
from .failures import Failures, Refusal
from .leases import Lease
from .meter import Meter
from .progress import log
from .tasks import Outcomes, Task

EXECUTORS = ("local", "slurm")


class Execution:
    """It takes the `slurm.` keys out of `settings`."""

    def __init__(
        self,
        device: str | None = None,
        jobs: int | None = None,
        executor: str = "local",
        settings: merging.Layer | None = None,
    ) -> None:
        if executor not in EXECUTORS:
            raise unknown("executor", executor, EXECUTORS)
        if jobs is not None and jobs < 1:
            raise CilbenchError("--jobs must be at least 1.")
        settings = settings or {}
        keys = [key for key in settings if key.startswith("slurm.")]
        if keys and executor != "slurm":
            raise CilbenchError(f"{keys[0]} has no effect without --executor slurm.")
        cluster = {key.removeprefix("slurm."): settings.pop(key) for key in keys}
        self.slurm = merging.validate(Slurm, cluster) if executor == "slurm" else None
        self.device, self.jobs, self.failures = device, jobs, Failures()
        if self.slurm:
            self.device = device or ("cuda" if self.slurm.gpus else "cpu")
            if self.device.lower().startswith("mps"):
                raise CilbenchError("Slurm's tasks run on --device cpu or --device cuda.")

    @cached_property
    def devices(self) -> list[torch.device]:
        return choose_devices(self.device)

    @property
    def device_type(self) -> str:
        if self.slurm:
            return "cpu" if str(self.device).lower().startswith("cpu") else "cuda"
        return self.devices[0].type

    def arithmetic(self, stream: Stream) -> Arithmetic:
        if self.slurm:
            return Arithmetic.on_a_cluster(self.device_type, stream)
        return Arithmetic.on(self.devices, stream)

    def run(self, tasks: Sequence[Task], lease: Lease, advice: str = "") -> None:
        """A task comes after the one that it needs. `failures` tells of those that fail."""
        if not tasks:
            return
        needed, failed = {task.needs for task in tasks}, set()
        with Meter(sum(task.workload for task in tasks), advice) as meter:
            for number, (task, problem) in enumerate(self._outcomes(tasks, meter, lease), 1):
                if not problem:
                    log.info(f"[{number}/{len(tasks)}] {task.title}: done")
                elif task.needs not in failed:
                    failed.add(task.name)
                    others = ", and so every run that needs it" if task.name in needed else ""
                    self.failures.add(
                        f"{task.title}{others}: {problem}", isinstance(problem, Refusal)
                    )

    def _outcomes(self, tasks: Sequence[Task], meter: Meter, lease: Lease) -> Outcomes:
        if self.slurm:
            from .slurm import Cluster

            cluster = Cluster(tasks[0].out, self.slurm, self.device, self.jobs)
            return cluster.run(tasks, meter, lease)
        if self.jobs and self.jobs > 1:
            return local.run_in_parallel(tasks, self.devices, self.jobs, meter)
        return local.run_here(tasks, self.devices[0], meter)
