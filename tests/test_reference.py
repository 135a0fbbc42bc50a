"""docs/reference.md, which is written from the docstrings."""

import re
import runpy
from pathlib import Path

import cilbench

SCRIPT = runpy.run_path(str(Path(__file__).parent.parent / "docs" / "make_reference.py"))


def test_the_page_is_current():
    is_current = SCRIPT["PAGE"].read_text("utf-8") == SCRIPT["reference"]()
    assert is_current, "Run `make reference`."


def test_the_page_has_each_public_name_once():
    headings = re.findall(r"^### `(\w+)`$", SCRIPT["reference"](), re.MULTILINE)
    assert sorted(headings) == sorted(cilbench.__all__)


def test_every_public_name_has_a_docstring_that_opens_with_a_sentence():
    def is_real(docstring):
        opening = docstring.partition("\n\n")[0]
        return len(opening.split()) >= 5 and opening.endswith(".")

    definitions = SCRIPT["public_definitions"]()
    assert [each.name for each in definitions if not is_real(each.docstring)] == []
