"""The room that a paper has for tables and figures, in points."""

import math
from typing import NamedTuple

POINTS_PER_INCH = 72
# On average, in a caption.
CHARACTER_WIDTH = 5.2


class Paper(NamedTuple):
    column_width: float
    page_width: float
    height: float
    """Of a page's text."""

    def height_beside(self, caption: str, width: float) -> float:
        """What a caption leaves of the page, for a table or a figure of this width.

        The class sets the caption, in lines of up to 12 points.
        """
        room = self.page_width if width > self.column_width else self.column_width
        characters = len(f"Figure 100: {caption} (continued).")
        return self.height - 12 * (1 + math.ceil(CHARACTER_WIDTH * characters / room))


# Each is the least among the usual classes, so that what fits here fits in all of them: ACM's
# sigconf and IEEEtran for two columns, and article, LNCS and ACM's acmsmall for one.
PAPERS = {
    2: Paper(column_width=238, page_width=502, height=620),
    1: Paper(column_width=342, page_width=342, height=545),
}
