"""The room that a paper has for tables and figures, in points."""

from typing import NamedTuple

POINTS_PER_INCH = 72


class Paper(NamedTuple):
    columns: int
    column_width: float
    page_width: float
    height: float
    """Of a page's text."""


# Each is the least among the usual classes, so that what fits here fits in all of them: ACM's
# sigconf and IEEEtran for two columns, and article, LNCS and ACM's acmsmall for one.
PAPERS = {
    2: Paper(columns=2, column_width=238, page_width=502, height=620),
    1: Paper(columns=1, column_width=342, page_width=342, height=545),
}
