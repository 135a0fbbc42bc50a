"""Carries out one job: trains each session, and saves what the model then predicts."""

from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import torch
from filelock import FileLock

from ..data.samples import Samples
from ..errors import CilbenchError, DoesNotFit
from ..models.budget import Budget
from ..models.encoding import Encoding
from ..models.saved import MODEL, ModelCard, SavedModel, save_model
from ..models.threshold import FEWEST_HELD_OUT, save_held_out, threshold_for
from ..nn.counting import count_parameters
from ..results.index import RECORD
from ..results.records import Record, SessionRecord, stream_fields
from ..training import SupervisedPlugin
from ..training.benchmark import lone_experience
from ..training.checkpoints import SESSIONS, EpochCheckpoints, clear_checkpoints
from ..training.metering import Metering
from ..training.strategy import Strategy
from .devices import describe_device
from .jobs import Job
from .labelling import Labelling
from .latency import milliseconds_per_sample
from .meter import Meter
from .predictions import Predictions
from .provenance import versions
from .storage import write_text

# Of work between saves, so that saving takes a few percent of the time.
SECONDS_PER_GIGABYTE = 60


def make_strategy(job: Job, device: torch.device, **options: Any) -> Strategy:
    base = job.base_model
    strategy = job.method(
        config=job.config,
        model=base.load(),
        settings=Budget(job.settings, job.frozen_backbone).settings_for_the_method,
        device=device,
        planned_families=len(job.stream.families),
        **options,
    )
    strategy.train_base_on = partial(base.trained_on, device=device)
    strategy.compiler = base.compiler
    return strategy


def train_base_model(
    job: Job, curves: Path | None, device: torch.device, meter: Meter | None
) -> None:
    job.prepare(device)
    job.base_model.ensure_trained(device, _plugins(meter, curves))


def carry_out(
    job: Job, out: Path, curves: Path | None, device: torch.device, meter: Meter | None
) -> None:
    """Do whatever is left of a job whose base model is trained."""
    if not job.base_model.path.exists():
        raise CilbenchError("Its base model could not be trained.")
    folder = out / job.listing.folder
    with FileLock(folder / ".lock"):
        if not job.is_finished(out):
            job.prepare(device)
            strategy = make_strategy(job, device, plugins=_plugins(meter, curves), evaluator=None)
            with job.base_model.features.in_use():
                _Runner(job, strategy, folder).finish()
        clear_checkpoints(folder)
    job.enlist(out)


def _plugins(meter: Meter | None, curves: Path | None) -> list[SupervisedPlugin]:
    plugins: list[SupervisedPlugin] = [Metering(meter)] if meter else []
    if curves:
        from ..training.curves import Curves

        plugins.append(Curves(curves))
    return plugins


class _Runner:
    def __init__(self, job: Job, strategy: Strategy, folder: Path) -> None:
        self.job, self.stream, self.strategy, self.folder = job, job.stream, strategy, folder
        self.strategy.checkpoints = self.checkpoints = EpochCheckpoints(folder)
        self.labelling = Labelling(self.stream)
        # No family is unknown to a model that has trained ahead.
        self.predictions = Predictions(self.stream, not job.method.trains_ahead(job.settings))
        self.sessions: list[dict[str, Any]] = []
        self.threshold: float | None = None
        self.inference_ms = 0.0
        self.frozen = job.frozen_backbone
        self.budget = Budget(job.settings, self.frozen)
        self.reading_seconds = job.features.seconds_per_sample if job.features else 0.0

    def finish(self) -> None:
        try:
            self._train_and_save()
            record = self._record()
        except DoesNotFit as problem:
            record = self._record().model_copy(
                update={"sessions": [], "needed_bytes": problem.needed}
            )
        # Last, because the record is what makes a run finished.
        write_text(self.folder / RECORD, record.model_dump_json(indent=2))

    def _train_and_save(self) -> None:
        if (self.folder / SESSIONS).exists():
            self._resume(SavedModel.open(self.folder / SESSIONS, self.job.settings.backbone))
        saved_at = perf_counter()
        for number in range(len(self.sessions), len(self.stream.sessions)):
            self._train(number)
            self.predictions.add(number, self.strategy.model, self.labelling)
            if self._is_worth_saving(perf_counter() - saved_at):
                self._save_progress()
                saved_at = perf_counter()
        self.predictions.save(self.folder, self.labelling)
        if not self.job.is_trial:
            self._save_model()

    def _save_model(self) -> None:
        held_out = self._calibrate(self.stream.samples(self.stream.calibration_table))
        if len(held_out) >= FEWEST_HELD_OUT:
            save_held_out(self.folder / MODEL, held_out)
        save_model(self.folder / MODEL, self._card(), self.strategy.kept(), self.frozen)
        timed = self.stream.sessions[0].train
        on_top = milliseconds_per_sample(self.strategy.model, timed)
        self.inference_ms = 1000 * self.reading_seconds + on_top

    def _train(self, number: int) -> None:
        strategy, settings, began = self.strategy, self.job.settings, perf_counter()
        shared = self.job.base_model.features
        spared_before = shared.seconds_spared
        chosen = self.labelling.choose(number, strategy.model)
        if number and settings.drift and settings.labelling == "random":
            self._calibrate(chosen[:: 1 + len(chosen) // max(1, settings.calibration)])
        with self.budget.adding_to_what_is_needed():
            strategy.train(lone_experience(*self.labelling.reveal(chosen), number))
        # Shared work counts as the method's own, whichever method happened to do it.
        seconds = perf_counter() - began + shared.seconds_spared - spared_before
        seconds += len(chosen) * self.reading_seconds
        if number == 0:
            seconds += self.job.base_model.seconds
        frozen_parameters = count_parameters(self.frozen) if self.frozen else 0
        record = SessionRecord(
            families=self.stream.ends[number],
            samples=len(chosen),
            seconds=seconds,
            parameters=count_parameters(strategy.model) + frozen_parameters,
            retained_bytes=self.budget.checked_total(strategy.retained_bytes()),
        )
        self.sessions.append(record.model_dump())

    def _calibrate(self, untrained: Samples) -> Samples:
        """Set the threshold on those of these samples whose family is known, and return them."""
        known = untrained[torch.isin(untrained.labels, self.labelling.known)]
        if len(known) >= FEWEST_HELD_OUT and self.job.settings.calibration:
            self.threshold = threshold_for(self.strategy.model, known)
        return known

    def _is_worth_saving(self, unsaved_seconds: float) -> bool:
        """A short session is cheaper to repeat than to save."""
        patience = 1 + SECONDS_PER_GIGABYTE * self.sessions[-1]["retained_bytes"] / 1e9
        is_last = len(self.sessions) == len(self.stream.sessions)
        return not is_last and unsaved_seconds >= min(patience, self.checkpoints.interval)

    def _save_progress(self) -> None:
        progress = {"_sessions": self.sessions} | self.labelling.state() | self.predictions.state()
        save_model(self.folder / SESSIONS, self._card(), self.strategy.kept() | progress)
        self.checkpoints.clear()

    def _resume(self, saved: SavedModel) -> None:
        self.strategy.restore(saved)
        self.labelling.restore(saved)
        self.predictions.restore(saved)
        self.sessions, self.threshold = saved.load("_sessions"), saved.card.threshold

    def _card(self) -> ModelCard:
        card = self.job.dataset.card
        return ModelCard(
            method=self.job.identity.method,
            config=self.job.config_values,
            settings=self.job.settings.model_dump(mode="json"),
            dataset=card.name,
            synthetic=card.synthetic,
            encoding=Encoding.of(self.stream),
            families=[self.stream.families[label] for label in self.labelling.known.tolist()],
            threshold=self.threshold,
        )

    def _record(self) -> Record:
        job, compiler = self.job, self.strategy.compiler
        return Record(
            **stream_fields(self.stream),
            title=job.method.title or job.identity.method,
            role=job.method.role,
            code=job.code,
            backbone_code=job.backbone_code,
            settings=job.settings.model_dump(mode="json"),
            config=job.config_values,
            sessions=[SessionRecord(**session) for session in self.sessions],
            inference_ms=self.inference_ms,
            device=describe_device(self.strategy.device),
            precision=job.arithmetic.precision,
            compiled=bool(compiler and not compiler.has_failed),
            threads=torch.get_num_threads(),
            versions=versions("avalanche-lib"),
        )
