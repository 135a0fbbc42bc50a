"""Writes reference.md from the docstrings of cilbench's public names: `make reference`.

It reads the source and imports nothing, since only the source has the docstrings of values.
"""

import ast
import inspect
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "reference.md"
WIDTH = 100

OPENING = """\
# Reference

This page has every name that `import cilbench` offers. Most users need only the commands, which
[Python](python.md) introduces. It is written from the docstrings, by `make reference`.
"""


class Section(NamedTuple):
    """It has the names that are defined in these modules of cilbench, or below them."""

    title: str
    introduction: str
    modules: str


SECTIONS = [
    Section(
        "Commands",
        "Each does what the command of the same name does, and most return a DataFrame. "
        "`benchmark` and `strategy` are for [Avalanche](avalanche.md), and have no command.",
        "api.catalogue api.data api.experiments api cli running.doctor",
    ),
    Section(
        "Saved results",
        "These read a results folder, and are what a [report format](reports.md) is given.",
        "results.report results.runs results.comparison results",
    ),
    Section(
        "Writing a method",
        "[Plugins](plugins.md) shows these at work.",
        "training.strategy training.rehearsal training data.samples config.types config.recipe "
        "config.search config.settings testing",
    ),
    Section(
        "Parts of a network",
        "A method builds its model from these. All are plain PyTorch.",
        "nn.network nn.parts nn.heads nn.prototypes nn.ridge nn.ridge_factor nn.ridge_budget nn",
    ),
    Section(
        "Writing a reader or a view",
        "A reader brings in a new form of corpus, and a [view](views.md) a new way to see an APK.",
        "data.corpus data.views config.building config.reading data.families data.splits "
        "data.resize data.twins",
    ),
    Section(
        "Writing a detector",
        "A [detector](detection.md) tells malware from benign apps.",
        "detection data.scaling data.blocks",
    ),
    Section(
        "Errors and helpers",
        "Any plugin may use these.",
        "errors running config",
    ),
]


class Definition(NamedTuple):
    name: str
    module: str
    node: ast.stmt
    docstring: str


def public_definitions() -> list[Definition]:
    stub = ast.parse((ROOT / "cilbench" / "__init__.pyi").read_bytes())
    imports = [node for node in stub.body if isinstance(node, ast.ImportFrom)]
    found = [find(f"cilbench.{node.module}", node.names[0].name) for node in imports]
    return [each for each in found if each]


def find(module: str, name: str) -> Definition | None:
    """Follows imports to where the name is defined. One from outside cilbench is None."""
    package, body = _parsed(module)
    for definition in _definitions(module, body):
        if definition.name == name:
            return definition
    for node in body:
        is_ours = isinstance(node, ast.ImportFrom) and node.level
        if is_ours and name in [alias.name for alias in node.names]:
            return find(resolve_name("." * node.level + (node.module or ""), package), name)
    return None


@cache
def _parsed(module: str) -> tuple[str, list[ast.stmt]]:
    path = ROOT.joinpath(*module.split("."))
    if path.is_dir():
        return module, ast.parse((path / "__init__.py").read_bytes()).body
    return module.rpartition(".")[0], ast.parse(path.with_suffix(".py").read_bytes()).body


def _definitions(module: str, body: list[ast.stmt]) -> Iterator[Definition]:
    for node, following in pairwise([*body, None]):
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                yield Definition(name, module, node, ast.get_docstring(node) or "")
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                yield Definition(name, module, node, _text_of(following))


def _text_of(node: ast.stmt | None) -> str:
    match node:
        case ast.Expr(value=ast.Constant(value=str(text))):
            return inspect.cleandoc(text)
    return ""


def _members(definition: Definition) -> list[Definition]:
    if not isinstance(definition.node, ast.ClassDef):
        return []
    return list(_definitions(definition.module, definition.node.body))


def _parameters(function: ast.FunctionDef) -> str:
    """Without their types, which would mostly be names that a user never sees."""
    for node in ast.walk(function.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    text = ast.unparse(function.args)
    return text.removeprefix("self").removeprefix("cls").removeprefix(", ").removeprefix("/, ")


def _fields(definition: Definition) -> list[str]:
    """Those of a dataclass, a named tuple or a group of settings, with its bases'."""
    assert isinstance(definition.node, ast.ClassDef)
    bases = (find(definition.module, ast.unparse(base)) for base in definition.node.bases)
    fields = [field for base in bases if base for field in _fields(base)]
    for member in _members(definition):
        if isinstance(member.node, ast.AnnAssign):
            default = ast.unparse(member.node.value) if member.node.value else ""
            if "(" in default[1:]:
                default = "..."
            if "init=False" not in ast.unparse(member.node):
                fields.append(f"{member.name}={default}" if default else member.name)
    return fields


def _is_record(definition: Definition | None) -> bool:
    if definition is None or not isinstance(definition.node, ast.ClassDef):
        return False
    node = definition.node
    marks = [ast.unparse(each).partition("(")[0] for each in (*node.decorator_list, *node.bases)]
    if {"dataclass", "NamedTuple", "BaseModel"}.intersection(marks):
        return True
    return any(_is_record(find(definition.module, mark)) for mark in marks)


def _signature(definition: Definition) -> str:
    name, node = definition.name, definition.node
    if isinstance(node, ast.FunctionDef):
        return _wrapped(name, _parameters(node))
    if isinstance(node, ast.ClassDef):
        for member in _members(definition):
            if member.name == "__init__" and isinstance(member.node, ast.FunctionDef):
                return _wrapped(f"class {name}", _parameters(member.node))
        fields = _fields(definition) if _is_record(definition) else []
        return _wrapped(f"class {name}", ", ".join(fields)) if fields else ""
    text = ast.unparse(node)
    return text if len(text) <= WIDTH else ""


def _wrapped(name: str, parameters: str) -> str:
    lines = [f"{name}("]
    for piece in f"{parameters})".split(", "):
        if lines[-1].endswith("("):
            lines[-1] += piece
        elif len(lines[-1]) + len(piece) + 3 <= WIDTH:
            lines[-1] += f", {piece}"
        else:
            lines[-1] += ","
            lines.append(f"    {piece}")
    return "\n".join(lines)


def _entry(definition: Definition) -> list[str]:
    signature = _signature(definition).replace("'", '"')
    members = [
        f"- `{_heading_of(member)}`: {' '.join(member.docstring.split())}"
        for member in _members(definition)
        if member.docstring and not member.name.startswith("_")
    ]
    return [
        f"### `{definition.name}`",
        *([f"```text\n{signature}\n```"] if signature else []),
        definition.docstring,
        *(["\n".join(members)] if members else []),
    ]


def _heading_of(member: Definition) -> str:
    node = member.node
    if not isinstance(node, ast.FunctionDef):
        return member.name
    if any("property" in ast.unparse(decorator) for decorator in node.decorator_list):
        return member.name
    return f"{member.name}({_parameters(node)})"


def _place(definition: Definition) -> tuple[int, int]:
    """Its section, and the place there of the most specific module that holds it."""
    places = {
        module: (number, place)
        for number, section in enumerate(SECTIONS)
        for place, module in enumerate(section.modules.split())
        if f"{definition.module}.".startswith(f"cilbench.{module}.")
    }
    if not places:
        raise SystemExit(f"Add {definition.module} to one of the SECTIONS in {__file__}.")
    return places[max(places, key=len)]


def reference() -> str:
    definitions = sorted(
        public_definitions(), key=lambda each: (_place(each), each.module, each.node.lineno)
    )
    contents, paragraphs = ["| section | names |", "|---|---|"], []
    for number, section in enumerate(SECTIONS):
        own = [each for each in definitions if _place(each)[0] == number]
        link = f"[{section.title}](#{section.title.lower().replace(' ', '-')})"
        contents.append(f"| {link} | {', '.join(f'`{each.name}`' for each in own)} |")
        paragraphs += [f"## {section.title}", section.introduction]
        paragraphs += [paragraph for each in own for paragraph in _entry(each)]
    return "\n\n".join([OPENING.strip(), "\n".join(contents), *paragraphs]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
