"""An executor that submits tasks to Slurm, through submitit."""

import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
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

POLL_SECONDS = 10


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
    for job in _as_they_end(list(submitted)):
        meter.advance(submitted[job].workload)
        succeeded = job.paths.result_pickle.exists() and not job.exception()
        failure = f"Slurm job {job.job_id} died or was cancelled: see {job.paths.stderr}"
        yield submitted[job], job.result() if succeeded else failure


def _as_they_end(jobs: list[Any]) -> Iterator[Any]:
    """submitit asks sacct, and so waits for ever on a dead job where Slurm keeps no accounts."""
    command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"]
    left_queue: set[Any] = set()
    while jobs:
        time.sleep(POLL_SECONDS)
        queue = subprocess.run(command, capture_output=True, text=True)
        queued = set(queue.stdout.split())
        gone = {job for job in jobs if queue.returncode == 0 and job.job_id not in queued}
        # A second look gives a shared file system time to show the result.
        ended = gone & left_queue | {job for job in jobs if job.paths.result_pickle.exists()}
        jobs, left_queue = [job for job in jobs if job not in ended], gone
        yield from ended
