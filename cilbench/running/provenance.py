"""Which code made a result, so that no change to it meets a stale run.

cilbench's own code has explicit versions. A plugin's source and its helpers' are hashed.
"""

import inspect
import json
import platform
import textwrap
from collections.abc import Iterable
from functools import cache, partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from .. import registry
from .plugin_imports import helper_texts, is_built_in
from .storage import fingerprint

if TYPE_CHECKING:
    from ..nn.weight_files import WeightFile

# Raise one when a change to cilbench can change a trained model or its predictions, or the arrays
# of a built-in view. tests/test_pinned.py fails when that is forgotten.
RESULTS_VERSION = 3
VIEWS_VERSION = 1

Shape = tuple[int, ...]


def versions(*packages: str) -> dict[str, str]:
    installed = {name: version(name) for name in ("cilbench", "torch", *packages)}
    return {"python": platform.python_version()} | installed


def backbone_digest(name: str, shape: Shape) -> str:
    """A plugin's backbone is built anew, which covers any weights that it reads."""
    if registry.is_pretrained(name):
        from ..nn.pretrained import weights_for

        return _pretrained_digest(name, shape, weights_for(name, shape))
    build = registry.load("backbone", name)
    code = _plugin_code([build])
    weights = None
    if code:
        from .initial_weights import initial_weights_digest

        weights = initial_weights_digest(name, shape)
    return fingerprint([RESULTS_VERSION, code, weights])


@cache
def _pretrained_digest(name: str, shape: Shape, file: "WeightFile") -> str:
    """Of the model and its weights, wherever these came from. It is built once for each `file`."""
    from ..nn.weight_files import timm_name
    from .initial_weights import initial_weights_digest

    architecture = timm_name(name).partition(".")[0]
    return fingerprint([RESULTS_VERSION, architecture, initial_weights_digest(name, shape)])


def is_plugin_backbone(name: str) -> bool:
    return bool(_plugin_code([registry.load("backbone", name)]))


def method_digest(method: type, backbone: str, shape: Shape) -> str:
    parents = [base for base in method.__mro__ if hasattr(base, "learn")]
    return fingerprint([backbone_digest(backbone, shape), _plugin_code(parents)])


def detector_digest(detector: type) -> str:
    parents = [base for base in detector.__mro__ if hasattr(base, "fit")]
    return fingerprint([RESULTS_VERSION, _plugin_code(parents)])


def view_digest(encode: Any) -> str:
    return fingerprint([VIEWS_VERSION, _plugin_code([encode])])


def _plugin_code(definitions: Iterable[Any]) -> list[str]:
    """The files of those that are not built in, and the helpers that these import."""
    texts = []
    for definition in definitions:
        if isinstance(definition, partial):
            # Anything but plain values would be written with its address, which differs by process.
            texts.append(json.dumps([definition.args, definition.keywords], default=_name))
            definition = definition.func
        if not inspect.isroutine(definition) and not isinstance(definition, type):
            definition = type(definition)
        if not is_built_in(definition.__module__):
            text = _source(definition)
            texts += [_name(definition), text, *helper_texts(text, inspect.getmodule(definition))]
    return texts


def _name(definition: Any) -> str:
    return getattr(definition, "__qualname__", type(definition).__qualname__)


@cache
def _source(definition: Any) -> str:
    """The text of the file that defines it, as first seen. A notebook's class has only its code."""
    try:
        return inspect.getsource(inspect.getmodule(definition))  # type: ignore[arg-type]
    except (OSError, TypeError):
        members = vars(definition).values() if isinstance(definition, type) else [definition]
        functions = filter(inspect.isfunction, members)
        return "".join(textwrap.dedent(inspect.getsource(function)) for function in functions)
