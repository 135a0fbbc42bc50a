"""One HTML page that needs no other file. Its tables sort, and its methods can be hidden."""

import re
from pathlib import Path

from jinja2 import Environment, PackageLoader

from cilbench import Report, write_text

from .. import contents
from ..figures.figure import Figure, method_id


def write(report: Report, folder: Path) -> Path:
    environment = Environment(
        loader=PackageLoader("cilbench.reports"), autoescape=True, trim_blocks=True
    )
    environment.filters |= {"svg": _svg, "method_id": method_id}
    entries = (entry for each in (*report.comparisons, *report.studies) for entry in each.entries)
    page = environment.get_template("page.html.jinja").render(
        sections=list(contents.sections(report)),
        methods=list(dict.fromkeys(entry.label for entry in entries)),
    )
    return write_text(folder / "report.html", page)


def _svg(figure: Figure) -> str:
    """As an element of the page, in which what belongs to a method is marked as its rows are."""
    document = figure.render("svg")[0].decode()
    element = re.sub("<metadata>.*?</metadata>", "", document[document.index("<svg") :], flags=re.S)
    element = element.replace('<g id="method-', '<g data-method="method-')
    # Each figure numbers its groups from 1, and a page may have no id twice.
    return re.sub('<g id="[^"]*"', "<g", element)
