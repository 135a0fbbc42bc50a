import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from cilbench import BuildSettings, Settings, registry

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# The reference is generated, and so would name a setting that nobody has explained.
MANUAL = "\n".join(page.read_text("utf-8") for page in PAGES if page.name != "reference.md")


@pytest.mark.usefixtures("no_figures")
def test_the_python_examples_run(tmp_path):
    namespace, blocks = {}, re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    assert len(blocks) >= 4
    for block in sorted(blocks, key=lambda block: not block.startswith("# ")):
        if saved_as := re.match(r"# (\w+\.py)\n", block):
            (tmp_path / saved_as[1]).write_text(block)
        else:
            exec(block, namespace)


def test_the_tutorial_runs_as_written(tmp_path):
    tutorial = (ROOT / "docs/tutorial.md").read_text("utf-8")
    has_latex = shutil.which("pdflatex")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for language, block in re.findall(r"```(\w+)\n(.*?)```", tutorial, re.DOTALL):
        if saved_as := re.match(r"[#%] (\w+\.\w+)\n", block):
            (tmp_path / saved_as[1]).write_text(block)
        elif language == "sh" and (has_latex or "pdflatex" not in block):
            result = subprocess.run(
                ["bash", "-e", "-c", block],
                env=os.environ | {"PATH": path},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
            assert result.returncode == 0, block + result.stdout + result.stderr

    trials = pd.read_csv("tuning/trials.csv")
    assert set(trials["method"].value_counts()) == {4}
    accuracy = pd.read_csv("final/summary.csv").groupby("method")["average_top1"].mean()
    assert set(accuracy.index) == {*trials["method"], "finetune", "joint"}
    assert accuracy["balanced"] > accuracy["finetune"] + 20
    if has_latex:
        assert Path("paper.pdf").exists()
        log = Path("paper.log").read_text("latin-1")
        assert "Overfull" not in log
        assert "undefined" not in log


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    links = [
        (page.parent / path if path else page, anchor)
        for page in [*PAGES, ROOT / "CHANGELOG.md"]
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    ]
    assert links
    assert [target for target, _ in links if not target.exists()] == []
    assert [(to.name, anchor) for to, anchor in links if anchor and anchor not in anchors(to)] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    listed = set(re.findall(r"\(docs/(\w+\.md)\)", readme))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}


def test_every_setting_is_documented():
    methods = [registry.load("method", name).config_class() for name in registry.names("method")]
    detectors = [
        registry.load("detector", name).config_class for name in registry.names("detector")
    ]
    names = {
        name
        for model in (Settings, BuildSettings, *methods, *detectors)
        for name in model.model_fields
    }
    assert {name for name in names if not re.search(rf"`(--set )?{name}[`=.]", MANUAL)} == set()
