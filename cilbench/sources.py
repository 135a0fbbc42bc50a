"""Hashes of source code, so that an edit never meets a result made before it."""

import hashlib
import inspect
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from . import registry

_CORE = Path(__file__).parent
_TRAINING_CORE = (
    "data/samples.py",
    "data/scaling.py",
    "data/schedules.py",
    "data/stream.py",
    "nn/*.py",
    "training/*.py",
)


def backbone_digest(name: str) -> str:
    return _digest([_source(registry.load("backbone", name))])


def method_digest(method: type, backbone: str) -> str:
    """Covers the files of the method and its parents, the backbone, and the training core."""
    parents = [base for base in method.__mro__ if hasattr(base, "learn")]
    return _digest([_core_digest(), backbone_digest(backbone), *map(_source, parents)])


def detector_digest(detector: type) -> str:
    """Covers the folder of each class that it extends, since detectors share helpers."""
    parents = [base for base in detector.__mro__ if hasattr(base, "fit")]
    folders = {Path(inspect.getfile(base)).parent for base in parents}
    texts = sorted(path.read_text("utf-8") for folder in folders for path in folder.glob("*.py"))
    return _digest([_core_digest(), *texts])


@cache
def _core_digest() -> str:
    paths = [path for pattern in _TRAINING_CORE for path in sorted(_CORE.glob(pattern))]
    return _digest(path.read_text(encoding="utf-8") for path in paths)


@cache
def _source(definition: Any) -> str:
    """The text of the file that defines it, as first seen. A notebook's class has only its code."""
    try:
        return inspect.getsource(inspect.getmodule(definition))  # type: ignore[arg-type]
    except (OSError, TypeError):
        members = vars(definition).values() if isinstance(definition, type) else [definition]
        return "".join(inspect.getsource(each) for each in members if inspect.isfunction(each))


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]
