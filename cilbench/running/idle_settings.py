"""Refuses a setting that a user gives, but that would have no effect on any of their runs."""

from collections.abc import Iterator, Sequence

from ..config import merging
from ..config.merging import Layer
from ..config.settings import Settings
from ..data.dataset import Dataset
from ..errors import CilbenchError
from ..results.records import STREAM_SETTINGS
from .jobs import Job


def refuse_idle_settings(given: Layer, jobs: Sequence[Job]) -> None:
    idle = [dict(_idle_keys(job)) for job in jobs]
    for study in {job.identity.study for job in jobs}:
        own = [
            (job, why) for job, why in zip(jobs, idle, strict=True) if job.identity.study == study
        ]
        for axis in own[0][0].identity.levels:
            if all(axis in reasons for _, reasons in own):
                raise CilbenchError(f"The study {study} would show nothing: {own[0][1][axis]}.")
    for job, reasons in zip(jobs, idle, strict=True):
        for key in job.identity.levels.keys() & job.identity.studied:
            reasons[key] = reasons[merging.scope(job.identity.method) + key] = "the study sets it"
    for key, value in given.items():
        readers = [reasons for job, reasons in zip(jobs, idle, strict=True) if _reads(job, key)]
        if readers and not _is_empty(value) and all(key in reasons for reasons in readers):
            raise _no_effect(key, readers[0][key])


def refuse_all_but_stream_settings(given: Layer, dataset: Dataset, settings: Settings) -> None:
    """For a method that cilbench does not train."""
    reasons = dict(_idle_shared_keys(dataset, settings))
    for key, value in given.items():
        if key not in ("seed", "image_size", *STREAM_SETTINGS):
            raise _no_effect(key, "it is a matter of training, which cilbench does not do here")
        if key in reasons and not _is_empty(value):
            raise _no_effect(key, reasons[key])


def _is_empty(value: object) -> bool:
    return str(value).strip() in ("[]", "()", "null", "None")


def _no_effect(key: str, reason: str) -> CilbenchError:
    return CilbenchError(f"The setting {key} would have no effect: {reason}.")


def _reads(job: Job, key: str) -> bool:
    own = key.removeprefix(merging.scope(job.identity.method))
    return own in job.config_values or own in merging.keys_of(type(job.settings))


def _idle_keys(job: Job) -> Iterator[tuple[str, str]]:
    yield from _idle_shared_keys(job.dataset, job.settings)
    if job.config_values.get("schedule") == "cosine":
        for prefix in ("", merging.scope(job.identity.method)):
            yield f"{prefix}steps", f"the schedule is cosine. Add {prefix}schedule=steps"


def _idle_shared_keys(dataset: Dataset, settings: Settings) -> Iterator[tuple[str, str]]:
    if dataset.view(settings.view).kind != "image":
        yield "image_size", "the inputs are no images"
    elif not settings.frozen:
        yield "scaling", "only tables are scaled, and these are images"
    if not settings.frozen:
        yield "frozen_pooling", "the backbone is not frozen. Add --protocol frozen"
    if settings.period:
        for key in ("plan", "increment", "order"):
            yield key, "the dates decide the sessions of a timeline"
    else:
        yield "base_periods", "there are no periods. Add --protocol timeline"
    if settings.is_uneven:
        yield "increment", "the plan gives the size of every session"
    if not settings.labels_per_period:
        yield "labelling", "every sample is labelled. Add labels_per_period=N"
    if settings.base.schedule == "cosine":
        yield "base.steps", "the schedule is cosine. Add base.schedule=steps"
