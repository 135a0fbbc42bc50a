"""Writes what `tune` found as a protocol, which serves any subset of the methods."""

import os
from pathlib import Path
from typing import Any

import yaml

from .. import registry
from ..config import memory, merging, protocols
from ..config.search import Searched, describe_space
from ..config.yaml_text import load_yaml
from ..errors import CilbenchError
from .tuning import Tuning

FILE = "tuned.yaml"


def check_nothing_is_lost(tuning: Tuning) -> None:
    """An earlier `tuned.yaml` is replaced only by a search that covers all of its methods."""
    path = tuning.out / FILE
    if not path.is_file():
        return
    earlier = registry.definition("protocol", path).get("searched", {})
    if lost := sorted(earlier.keys() - {search.method for search in tuning.searches}):
        raise CilbenchError(
            f"{path} has the settings of {', '.join(lost)}, which would be lost. Name those "
            "methods too, whose trials are not repeated, or choose another --out."
        )
    starts_from = tuning.request.protocol
    if starts_from and path.resolve() in protocols.files_of(starts_from):
        raise CilbenchError(
            f"{path} would be replaced by one that extends it. Choose another --out."
        )


def tuned_protocol(tuning: Tuning) -> str:
    job = tuning.searches[0].jobs[0]
    dataset = job.identity.dataset
    shared = merging.shared_part(tuning.given).keys() - {"seed", *memory.KEYS}
    content: dict[str, Any] = {
        "description": f"Tuned on the validation rows of {dataset}, by {tuning.metric}.",
        "extends": _parent(tuning),
        **merging.values_of(job.settings, shared),
        **_typed_memory(tuning.given, ""),
    }
    for each in tuning.plain_jobs:
        name, config = each.identity.method, each.config
        own = merging.values_of(config, merging.method_part(tuning.given, name, type(config)))
        content[name] = own | _typed_memory(tuning.given, merging.scope(name))
    tuned = {each.identity.method for each in tuning.plain_jobs}
    for key, value in tuning.given.items():
        section, _, name = key.partition(".")
        if section in registry.names("method") and section not in tuned:
            content.setdefault(section, {})[name] = load_yaml(str(value), key)
    searched = {}
    for search in tuning.searches:
        if best := search.best:
            content[search.method] |= best.values
            record = Searched(
                trials=tuning.trials, dataset=dataset, space=describe_space(search.space)
            )
            searched[search.method] = record.model_dump()
    content = {key: value for key, value in content.items() if value != {}}
    return yaml.safe_dump(content | {"searched": searched}, sort_keys=False, width=100)


def _parent(tuning: Tuning) -> str:
    protocol = str(tuning.request.protocol or tuning.searches[0].jobs[0].identity.protocol)
    if protocol.lower() in (*registry.definitions("protocol"), "default"):
        return protocol.lower()
    return Path(os.path.relpath(Path(protocol).resolve(), tuning.out.resolve())).as_posix()


def _typed_memory(given: merging.Layer, scope: str) -> dict[str, Any]:
    texts = {key: str(given[scope + key]) for key in memory.KEYS if scope + key in given}
    return {key: int(text) if text.isdecimal() else text for key, text in texts.items()}
