"""The core, and the four outer folders that use it as any plugin would."""

import ast
import os
import subprocess
import sys
import tomllib
from importlib.util import resolve_name
from pathlib import Path

import pytest

import cilbench
from cilbench import registry
from cilbench.running.plugin_imports import is_built_in

ROOT = Path(__file__).parent.parent
OUTER = ("datasets", "methods", "protocols", "reports")
PUBLIC = {f"cilbench.{name}" for name in cilbench.__all__}
PUBLIC_MODULES = ("cilbench.results.metrics", "cilbench.results.statistics")


def files_in(folder):
    """This does not follow the links from the core to the outer folders."""
    return [
        Path(parent, name)
        for parent, _, names in os.walk(ROOT / folder)
        for name in names
        if Path(parent).name != "__pycache__"
    ]


def package_of(file):
    return ".".join(["cilbench", *file.parent.relative_to(ROOT).parts]).replace(".cilbench", "", 1)


def imports(folder):
    """Each file, with each name that it takes from cilbench."""
    found = set()
    for file in (file for file in files_in(folder) if file.suffix in (".py", ".pyi")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                found |= {(file, alias.name) for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package_of(file))
                found |= {(file, f"{module}.{alias.name}") for alias in node.names}
    return {(file, name) for file, name in found if name.startswith("cilbench.")}


def test_the_outer_folders_import_only_public_names():
    from_outside = {
        (file, name)
        for folder in OUTER
        for file, name in imports(folder)
        if not name.startswith((f"cilbench.{folder}.", *PUBLIC_MODULES))
    }
    assert len(from_outside) > 100
    assert {(file, name) for file, name in from_outside if name not in PUBLIC} == set()


def test_the_core_never_imports_the_outer_folders():
    found = imports("cilbench")
    assert len(found) > 100
    assert {(file, name) for file, name in found if name.split(".")[1] in OUTER} == set()


def test_nothing_is_loose_in_the_core():
    loose = {file.name for file in files_in("cilbench") if file.parent == ROOT / "cilbench"}
    assert loose - set(OUTER) == {
        *("__init__.py", "__init__.pyi", "__main__.py", "py.typed"),
        *("errors.py", "registry.py"),
    }


def test_every_file_is_packaged():
    setup = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
    files = [file for folder in ("cilbench", *OUTER) for file in files_in(folder)]
    code = [file for file in files if file.suffix == ".py"]
    assert set(map(package_of, code)) == set(setup["packages"])
    data = {
        match
        for folder in {file.parent for file in code}
        for pattern in setup["package-data"]["*"]
        for match in folder.glob(pattern)
    }
    assert {file for file in files if not file.name.startswith(".")} == {*code, *data}


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="an sdist holds no links")
@pytest.mark.parametrize("folder", OUTER)
def test_links_show_type_checkers_where_the_outer_folders_are_installed(folder):
    assert (ROOT / "cilbench" / folder).resolve() == (ROOT / folder).resolve()


def test_a_checkout_does_not_hide_an_installed_package_called_datasets(tmp_path):
    (tmp_path / "datasets").mkdir()
    (tmp_path / "datasets" / "__init__.py").write_text("print('installed')")
    # As site-packages does, it comes after the current folder.
    code = f"import sys; sys.path.insert(1, {str(tmp_path)!r}); import datasets"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT) == b"installed\n"


def test_every_built_in_method_has_the_explicit_version():
    modules = [registry.load("method", name).__module__ for name in registry.names("method")]
    assert [module for module in modules if not is_built_in(module)] == []
