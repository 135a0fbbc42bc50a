"""Teaches a saved model one more session, with no need of the original dataset."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from ..config import memory, merging
from ..config.settings import Settings
from ..config.types import Config
from ..data.families import family_key, is_family
from ..data.samples import Samples
from ..errors import CilbenchError
from ..nn.network import Network, infer
from ..running.devices import choose_devices, working_on
from ..running.meter import Meter
from ..running.progress import log
from ..training.benchmark import lone_experience
from ..training.metering import Metering
from ..training.strategy import Strategy
from .budget import Budget
from .new_labels import families_of
from .new_samples import NewFileSettings, NewSampleReader, joined, read_by
from .saved import ModelCard, SavedModel, save_model
from .threshold import held_out_path, load_held_out, save_held_out, threshold_for


def learn_families(
    path: Path,
    names: Sequence[str],
    files: Sequence[Path],
    out: Path | None,
    reference: str | None,
    overrides: Mapping[str, Any],
    device: str | None,
) -> Path:
    changes = merging.flatten(overrides)
    given = {key: changes.pop(key) for key in NewFileSettings.model_fields if key in changes}
    reading = merging.validate(NewFileSettings, given)
    saved = SavedModel.open(path, reading.backbone)
    card = saved.card
    if card.kind == "detector":
        raise CilbenchError(
            "This model is a detector: it tells malware from benign, and has no families."
        )
    if card.is_slim:
        raise CilbenchError("This is a slim copy, for `predict` alone. Give the whole model.")
    wanted = _in_the_models_spelling(names, card.families)
    families = list(dict.fromkeys([*card.families, *wanted]))
    stem = re.sub(r"[^\w.+-]+", "_", "+".join([card.method, *wanted]))[:200]
    out = out or Path(f"{stem}.model.safetensors")
    for taken in filter(Path.exists, (out, held_out_path(out))):
        raise CilbenchError(f"{taken} exists already. Choose another --out.")

    method: type[Strategy] = saved.method(reference)
    with saved.refusing_damage():
        settings = Settings.model_validate(card.settings)
    if limit := memory.last_limit([changes], merging.scope(card.method)):
        others = {key: value for key, value in card.settings.items() if key not in memory.KEYS}
        settings = merging.validate(Settings, merging.flatten(others) | limit)
    config = _config(method, card, changes)
    if method.trains_ahead(Settings()):
        raise CilbenchError(f"{card.method} trains on all families at once, so it cannot add one.")
    if set(wanted) & set(card.families):
        method.check_takes_known_families()
    method.check_memory(settings, len(families))
    chosen, frozen = choose_devices(device)[0], saved.frozen_backbone()
    reader = NewSampleReader(card, reading, families)
    samples = _labelled_samples(reader, files, wanted)
    samples = read_by(frozen.to(chosen) if frozen else None, samples)

    budget = Budget(settings, frozen)
    workload = method.workload(config, settings, [settings.memory, len(samples)])
    with working_on(chosen), Meter(workload) as meter:
        model, plugins = saved.network(reference), [Metering(meter)]
        strategy = method(
            config=config,
            model=model,
            settings=budget.settings_for_the_method,
            device=chosen,
            plugins=plugins,
            planned_families=len(families),
        )
        with saved.refusing_damage():
            strategy.restore(saved)
        with budget.adding_to_what_is_needed():
            strategy.train(lone_experience(range(len(card.families), len(families)), samples))
        budget.checked_total(strategy.retained_bytes())
        _tell_recall(strategy.model, samples, families)
        threshold = _new_threshold(saved, strategy.model, out)
    grown = {
        "families": families,
        "config": config.model_dump(mode="json"),
        "settings": settings.model_dump(mode="json"),
        "threshold": threshold,
    }
    save_model(out, card.model_copy(update=grown), strategy.kept(), frozen)
    return out


def _in_the_models_spelling(names: Sequence[str], known: Sequence[str]) -> list[str]:
    spelling = {family_key(name): name for name in known}
    if not names:
        raise CilbenchError("Say which family the samples belong to, with --family NAME.")
    for name in names:
        if not is_family(name):
            raise CilbenchError(f"'{name}' is no name for a family.")
        spelling.setdefault(family_key(name), " ".join(name.split()))
    return list(dict.fromkeys(spelling[family_key(name)] for name in names))


def _config(method: type[Strategy], card: ModelCard, changes: merging.Layer) -> Config:
    model = method.config_class()
    merging.check_keys(changes, {card.method: model}, [*memory.KEYS, *NewFileSettings.model_fields])
    before = merging.validate(model, merging.flatten(card.config))
    own = merging.method_part(changes, card.method, model)
    config = merging.validate(model, merging.flatten(card.config) | own)
    for name in method.fixed_at_start:
        if getattr(config, name) != getattr(before, name):
            raise CilbenchError(f"{name} is fixed when a model is first trained.")
    return config


def _labelled_samples(
    reader: NewSampleReader, files: Sequence[Path], wanted: Sequence[str]
) -> Samples:
    parts, labels = [], {name: label for label, name in enumerate(reader.families)}
    for file in files:
        _, samples, said = reader.read(file)
        found = families_of(file, said, wanted)
        own = torch.tensor([labels.get(name or "", -1) for name in found], dtype=torch.long)
        parts.append(replace(samples, labels=own)[own >= 0])
    samples = joined(parts)
    for name in wanted:
        if labels[name] not in samples.labels:
            raise CilbenchError(f"None of the files holds a sample of {name}.")
    return samples[samples.labels.argsort(stable=True)]


def _new_threshold(saved: SavedModel, model: Network, out: Path) -> float | None:
    """Learning moves the confidence in every sample, so the old threshold no longer holds."""
    if held_out := load_held_out(saved):
        save_held_out(out, held_out)
        return threshold_for(model, held_out)
    if saved.card.threshold is not None:
        log.warning(
            f"{held_out_path(saved.path)} is not there to set a new threshold, so the new model "
            "gives its confidence but never says 'unknown'."
        )
    return None


def _tell_recall(model: Network, samples: Samples, families: Sequence[str]) -> None:
    is_right = infer(model, samples).argmax(dim=1) == samples.labels
    for positions in samples.families():
        name, right = families[int(samples.labels[positions[0]])], int(is_right[positions].sum())
        message = (
            f"Recall on the {len(positions)} samples of {name} that it has just learned: "
            f"{100 * right / len(positions):.0f}%."
        )
        if right:
            log.info(message)
        else:
            log.warning(f"{message} It has not learned them: try more epochs, or another method.")
