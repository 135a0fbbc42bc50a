"""Compiles a report in publishers' classes, and checks the pages."""

import re
import shutil
import subprocess

import pytest

# By the name of each class: its options, and the --columns that it is for.
CLASSES = {
    "IEEEtran": ("conference", 2),
    "acmart": ("sigconf", 2),
    "acmart-small": ("acmsmall", 1),
    "article": ("10pt", 1),
}


def compile_latex(folder, name="IEEEtran", body=r"\input{report}"):
    """Fails if anything sticks out of its column or page, or is set under 7 points."""
    options, document_class = CLASSES[name][0], name.partition("-")[0]
    if not all(map(shutil.which, ["pdflatex", "pdftohtml"])) or not _has(f"{document_class}.cls"):
        pytest.skip(f"needs pdflatex, pdftohtml and {document_class}.cls")
    (folder / "paper.tex").write_text(
        rf"\documentclass[{options}]{{{document_class}}}\usepackage{{booktabs,graphicx}}"
        rf"\begin{{document}}\title{{A paper}}\author{{Someone}}\maketitle {body}\end{{document}}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    result = subprocess.run(command, cwd=folder, capture_output=True)
    log = result.stdout.decode(errors="replace")
    assert result.returncode == 0, log[-3000:]
    too_large = re.findall("Overfull.*|.*too large.*", log)
    assert not too_large, too_large
    texts = texts_in(folder / "paper.pdf")
    small = [text for size, text in texts if size < 7 and not _is_small_caps(size, text)]
    assert not small, f"Under 7 points: {small[:20]}"
    return " ".join(text for _, text in texts)


def texts_in(pdf):
    """Each piece of text in a PDF, its pictures included, with its size to a third of a point."""
    command = ["pdftohtml", "-xml", "-i", "-stdout", "-zoom", "3", pdf]
    xml = subprocess.run(command, capture_output=True, check=True).stdout.decode(errors="replace")
    sizes = dict(re.findall(r'<fontspec id="(\d+)" size="(\d+)"', xml))
    pieces = re.findall(r'<text [^>]*font="(\d+)">(.*?)</text>', xml)
    return [(int(sizes[font]) / 3, re.sub("<.*?>", "", text)) for font, text in pieces]


def _is_small_caps(size, text):
    """IEEEtran sets a table's caption at 8 points, and its small capitals at 80% of that."""
    return 6.3 < size < 6.4 and text.isupper()


def _has(file):
    return subprocess.run(["kpsewhich", file], capture_output=True).returncode == 0
