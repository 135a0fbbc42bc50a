"""Plans a request's jobs, has those that are left carried out, and gathers the runs."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from .. import registry
from ..config import merging
from ..errors import BrokenPlugin, CilbenchError
from ..results.runs import Run, in_order
from .execution import Execution
from .idle_settings import refuse_idle_settings
from .jobs import Job
from .leases import Lease
from .progress import log
from .request import Request
from .runner import carry_out, train_base_model
from .setups import Setup
from .studies import load_studies
from .tasks import Task

MAX_JOBS = 100_000
TRY_QUICK = "For a first look on a CPU, stop it and add --protocol frozen or --protocol quick."
TRY_JOBS = "To use every core on a table, stop it and add --jobs N. It goes on where it was."


class Sweep:
    def __init__(self, request: Request) -> None:
        self.request = request
        settings = merging.flatten(request.settings)
        self.execution = Execution(request.device, request.jobs, request.executor, settings)
        setups = [Setup.of(name, request.protocol, settings) for name in request.datasets]
        work = self._work(setups)
        if sum(len(methods) for _, methods in work) * request.seeds > MAX_JOBS:
            raise CilbenchError(f"That is over {MAX_JOBS:,} runs. Ask for fewer at a time.")
        self.jobs = [
            job
            for each, methods in work
            for job in each.jobs(methods, self.execution, request.seeds)
        ]
        refuse_idle_settings(settings, self.jobs)
        # Jobs that share a stream run one after another, so that it is prepared once.
        self.jobs.sort(key=lambda job: (job.identity.dataset, job.identity.seed))
        name = "+".join(setup.name for setup in setups)
        self.out = Path(request.out or Path("results", name)).expanduser().absolute()

    def _work(self, setups: list[Setup]) -> list[tuple[Setup, Sequence[str]]]:
        """Each dataset at each point of each study, with the methods to run there."""
        request = self.request
        methods = request.named_methods
        if request.wants_all:
            methods = self._working_methods(besides=methods) + methods
        if request.study is None:
            return [(setup, methods) for setup in setups]
        work: list[tuple[Setup, Sequence[str]]] = []
        for study in load_studies(request.study):
            if not (methods or study.methods):
                raise CilbenchError(f"The study {study.name} names no methods. Add --method NAME.")
            points = [point for setup in setups for point in setup.at_points_of(study)]
            work += [(point, methods or study.methods) for point in points]
        return work

    def _working_methods(self, besides: Sequence[str]) -> list[str]:
        methods, given = [], {registry.name_of(method) for method in besides}
        for name in registry.names("method"):
            try:
                if name not in given:
                    registry.load("method", name)
                    methods.append(name)
            except BrokenPlugin as error:
                self.execution.failures.add(str(error))
        return methods

    def plan(self) -> pd.DataFrame:
        """A row per job, saying what of it is cached."""
        return pd.DataFrame(
            job.identity.columns
            | self._features_status(job)
            | {"base_model": "cached" if job.base_model.path.exists() else "to train"}
            | {"run": self._status(job)}
            for job in self.jobs
        )

    def _features_status(self, job: Job) -> dict[str, str]:
        if not job.features:
            return {}
        return {"features": "cached" if job.features.is_complete else "to extract"}

    def _status(self, job: Job) -> str:
        if job.is_finished(self.out):
            return "finished"
        return "started" if (self.out / job.listing.folder).exists() else "to do"

    def execute(self) -> list[Run]:
        """The runs that are finished afterwards. The execution's `failures` tell of the others."""
        self.out.mkdir(parents=True, exist_ok=True)
        left = [(job, job.base_model.path) for job in self.jobs if not job.is_finished(self.out)]
        if finished := len(self.jobs) - len(left):
            log.info(f"{finished} of {len(self.jobs)} runs are finished already.")
        with Lease(folder for job, _ in left for folder in job.needed_folders) as lease:
            # Here it has all the cores. On a cluster, the first task that needs it does it.
            if not self.execution.slurm:
                self._complete_features([job for job, _ in left])
            self.execution.run(self._tasks(left), lease, self._advice())
        done = [job for job in self.jobs if job.is_finished(self.out)]
        for job in done:
            job.enlist(self.out)
        return in_order(Run.open(self.out, job.listing) for job in done)

    def _advice(self) -> str:
        """What to tell the user, should the work turn out to be long."""
        if self.execution.device_type != "cpu":
            return ""
        if all(len(job.shape) == 1 for job in self.jobs):
            is_serial = not (self.execution.jobs or self.execution.slurm)
            return TRY_JOBS if is_serial and len(self.jobs) > 1 else ""
        is_quick = any(job.identity.protocol == "quick" or job.settings.frozen for job in self.jobs)
        return "" if is_quick else TRY_QUICK

    def _complete_features(self, jobs: Sequence[Job]) -> None:
        for job in {job.features.key: job for job in jobs if job.features}.values():
            job.prepare(self.execution.devices[0])

    def _tasks(self, jobs: Sequence[tuple[Job, Path]]) -> list[Task]:
        """Each base model comes once, and before the jobs that need it."""
        tasks: dict[str, Task] = {}
        for job, base_path in jobs:
            base, name = f"base-{base_path.parent.name}", Path(job.listing.folder).name
            if base not in tasks and not base_path.exists():
                kind = "joint" if job.method.trains_ahead(job.settings) else "base"
                title = f"{job.identity.dataset} {kind} model seed {job.identity.seed}"
                work = partial(train_base_model, job, self._curves(base))
                tasks[base] = Task(base, title, work, job.base_model.workload, self.out)
            if name not in tasks:
                work = partial(carry_out, job, self.out, self._curves(name))
                tasks[name] = Task(name, str(job.identity), work, job.workload, self.out, base)
        return list(tasks.values())

    def _curves(self, name: str) -> Path | None:
        return self.out / "tensorboard" / name if self.request.tensorboard else None
