"""Finds methods, readers, backbones, report writers and YAML definitions by name, lazily."""

import ast
import linecache
import sys
from collections.abc import Callable
from functools import cache, partial
from importlib import metadata, resources
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from .config.yaml_text import MAX_BYTES, load_yaml
from .errors import BrokenPlugin, CilbenchError, unknown

Plugin = Literal["method", "detector", "reader", "view", "backbone", "report"]
Definition = Literal["dataset", "protocol", "study"]

FILE_MODULE_PREFIX = "cilbench_file_"
TIMM = "timm/"
WEIGHT_FILES = (".safetensors", ".pt", ".pth", ".bin")

_FOLDERS = {"dataset": "datasets", "protocol": "protocols", "study": "protocols.studies"}


@cache
def _entry_points(kind: Plugin) -> dict[str, metadata.EntryPoint]:
    return {entry.name.lower(): entry for entry in metadata.entry_points(group=f"cilbench.{kind}s")}


def names(kind: Plugin) -> list[str]:
    return sorted(_entry_points(kind))


def name_of(reference: str) -> str:
    """The name of a plugin that is given by name, or as a file."""
    return (Path(reference).stem if is_file(reference) else reference).lower()


def check(kind: Plugin, reference: str) -> None:
    if kind in ("method", "view", "backbone") and is_file(reference):
        if not Path(reference).is_file():
            raise CilbenchError(f"The {kind} file {reference} does not exist.")
    elif reference.lower() not in _entry_points(kind):
        others = [f"{TIMM}NAME"] if kind == "backbone" else []
        raise unknown(kind, reference, [*_entry_points(kind), *others])


def load(kind: Plugin, reference: str) -> Any:
    """A plugin by name. A method, view or backbone may also be given as the path of its file."""
    if kind == "backbone" and is_pretrained(reference):
        from .nn.pretrained import pretrained

        return partial(pretrained, reference)
    check(kind, reference)
    loader: Callable[[], Any]
    if is_file(reference):
        path = Path(reference).absolute()
        loader, origin = partial(_plugin_in, kind, path, path.read_bytes()), reference
    else:
        entry = _entry_points(kind)[reference.lower()]
        loader, origin = entry.load, entry.value
    try:
        return loader()
    except Exception as error:
        raise BrokenPlugin(
            f"The {kind} '{name_of(reference)}' ({origin}) failed to load: "
            f"{type(error).__name__}: {error}"
        ) from error


def is_file(reference: str) -> bool:
    return reference.lower().endswith(".py")


def is_weight_file(reference: str) -> bool:
    return reference.lower().endswith(WEIGHT_FILES) and not reference.startswith(TIMM)


def is_pretrained(backbone: str) -> bool:
    """Whether it is one of timm's models, by name or as a file of weights."""
    return is_weight_file(backbone) or (backbone.startswith(TIMM) and not is_file(backbone))


@cache
def _plugin_in(kind: Plugin, path: Path, source: bytes) -> Any:
    """Compiled from `source`, since Python's own cache misses a quick edit of equal length."""
    module = ModuleType(FILE_MODULE_PREFIX + path.stem)
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    # Last on the path, so that its neighbours can be imported but hide no installed package.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    linecache.checkcache(str(path))
    exec(compile(source, path, "exec"), vars(module))
    return _method_in(module) if kind == "method" else getattr(module, kind)


def _method_in(module: ModuleType) -> type:
    classes = [
        each
        for each in vars(module).values()
        if isinstance(each, type) and each.__module__ == module.__name__
    ]
    methods = [each for each in classes if hasattr(each, "learn") and not each.__subclasses__()]
    if len(methods) != 1:
        raise TypeError(f"it must define one subclass of cilbench.Strategy, not {len(methods)}")
    return methods[0]


def describe(kind: Plugin, name: str) -> str:
    """The first line of a plugin's docstring, or else its module's, read without importing it."""
    entry = _entry_points(kind)[name]
    try:
        spec = find_spec(entry.module)
        module = ast.parse(Path(spec.origin or "").read_bytes() if spec else b"")
    except (ImportError, OSError, SyntaxError) as error:
        return f"Broken: {error}"
    classes = (node for node in module.body if isinstance(node, ast.ClassDef))
    own = next((ast.get_docstring(node) for node in classes if node.name == entry.attr), None)
    docstring = own or ast.get_docstring(module) or ""
    return docstring.partition("\n")[0]


def definitions(kind: Definition) -> dict[str, Path]:
    folder = resources.files(f"cilbench.{_FOLDERS[kind]}")
    paths = (Path(str(entry)) for entry in folder.iterdir())
    return {path.stem: path for path in sorted(paths) if path.suffix == ".yaml"}


def definition(kind: Definition, name_or_file: str | Path) -> dict[str, Any]:
    """The content of a packaged YAML file, or of a user's."""
    packaged = definitions(kind)
    path = packaged.get(str(name_or_file).lower(), Path(name_or_file))
    if not path.is_file():
        raise unknown(kind, str(name_or_file), packaged)
    with path.open("rb") as file:
        content = load_yaml(file.read(MAX_BYTES + 1), str(path))
    if not isinstance(content, dict):
        raise CilbenchError(f"{path} must hold 'setting: value' lines.")
    return content
