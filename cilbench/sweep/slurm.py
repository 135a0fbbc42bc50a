"""An executor that submits tasks to Slurm, through submitit."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..config import Slurm
from ..devices import choose_devices
from ..errors import CilbenchError
from ..progress import log
from ..training.meter import Meter
from .local import Outcomes
from .tasks import Task

POLL_SECONDS = 2


@dataclass(frozen=True)
class _Submitted:
    task: Task
    device: str | None

    def __call__(self) -> str | None:
        return self.task.run(choose_devices(self.device)[0])

    def checkpoint(self) -> Any:
        """On pre-emption or at the time limit, requeue: the task resumes from its own files."""
        import submitit

        return submitit.helpers.DelayedSubmission(self)


def run_on_slurm(
    tasks: Sequence[Task],
    out: Path,
    device: str | None,
    slurm: Slurm,
    at_once: int | None,
    meter: Meter,
) -> Outcomes:
    try:
        import submitit
    except ImportError as error:
        raise CilbenchError("--executor slurm needs submitit: pip install submitit") from error
    if not shutil.which("sbatch"):
        raise CilbenchError("--executor slurm needs Slurm's sbatch, which is not on the PATH.")
    executor = submitit.SlurmExecutor(out / "slurm", max_num_timeout=slurm.requeues)
    executor.update_parameters(
        job_name="cilbench",
        time=slurm.minutes,
        cpus_per_task=slurm.cpus,
        gres=f"gpu:{slurm.gpus}" if slurm.gpus else None,
        array_parallelism=at_once or len(tasks),
        signal_delay_s=30,
        **slurm.model_dump(include={"partition", "account", "mem"}),
    )
    submitted: dict[Any, Task] = {}
    for base_only in (True, False):
        group = [task for task in tasks if task.base_only == base_only]
        try:
            jobs = (
                executor.submit_array([_Submitted(task, device) for task in group]) if group else []
            )
        except submitit.core.utils.FailedJobError as error:
            raise CilbenchError(f"Slurm refused the jobs: {str(error).strip()}") from error
        submitted |= zip(jobs, group, strict=True)
        if jobs:
            executor.update_parameters(dependency=f"afterany:{jobs[0].job_id.partition('_')[0]}")
    log.info(f"Submitted {len(tasks)} tasks to Slurm. They go on if you stop this command.")
    for job in submitit.helpers.as_completed(list(submitted), poll_frequency=POLL_SECONDS):
        meter.advance(submitted[job].workload)
        failed = job.exception()
        yield (
            submitted[job],
            f"Slurm job {job.job_id} failed: see {job.paths.stderr}" if failed else job.result(),
        )
