"""The units of work that an executor is given. A task reports its failure and never raises it."""

import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from ..errors import CilbenchError
from ..storage import write_text
from ..training.meter import Meter
from .jobs import Job
from .runner import carry_out


@dataclass(frozen=True)
class Task:
    """A job or, with `base_only`, just the base model that it needs."""

    job: Job
    out: Path
    base_only: bool
    workload: int
    tensorboard: bool

    def __str__(self) -> str:
        name = self.job.identity
        if self.base_only:
            kind = "joint" if self.job.method.base_model_sees_all else "base"
            return f"{name.dataset} {kind} model seed {name.seed}"
        return str(name)

    def run(self, device: torch.device, meter: Meter | None = None) -> str | None:
        """Returns what went wrong, if anything did."""
        try:
            with torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True):
                self._run(device, [meter] if meter else [])
        except (CilbenchError, OSError) as error:
            return str(error)
        except (MemoryError, torch.OutOfMemoryError):
            return "Out of memory. Lower --jobs, or --set batch_size=... or image_size=..."
        except Exception as error:
            log = self.out / "errors" / f"{Path(self.job.listing.folder).name}.txt"
            write_text(log, traceback.format_exc())
            return f"{type(error).__name__}: {error} (traceback in {log})"
        return None

    def _run(self, device: torch.device, plugins: list[object]) -> None:
        base = self.job.base_model
        if self.tensorboard:
            from ..training.curves import Curves

            name = (
                f"base-{base.path.parent.name}"
                if self.base_only
                else Path(self.job.listing.folder).name
            )
            plugins.append(Curves(self.out / "tensorboard" / name))
        if self.base_only:
            base.ensure_trained(device, plugins)
        elif base.path.exists():
            carry_out(self.job, self.out, device, plugins)
        else:
            raise CilbenchError("Its base model could not be trained.")


def tasks_for(jobs: Sequence[Job], out: Path, tensorboard: bool) -> list[Task]:
    """The work still to do, with each base model once and before the jobs that need it."""
    tasks: dict[str, Task] = {}
    for job in jobs:
        if job.is_finished(out):
            continue
        base = job.base_model
        if not base.path.exists():
            tasks.setdefault(str(base.path), Task(job, out, True, base.workload, tensorboard))
        tasks.setdefault(job.listing.folder, Task(job, out, False, job.workload, tensorboard))
    return list(tasks.values())
