"""A figure, drawn on demand in the house style, at the size at which a paper prints it."""

import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure as Canvas
from matplotlib.font_manager import findfont, get_font

from cilbench import write_bytes

from ..lettering import advance, spelled_out
from ..paper import POINTS_PER_INCH

# Both come with Matplotlib. The first matches the Times of most papers.
FONTS = ["STIXGeneral", "DejaVu Sans"]
TEXT_SIZE = 8
SMALL_TEXT_SIZE = 7
STYLE: dict[str, Any] = {
    "font.family": FONTS,
    "font.size": TEXT_SIZE,
    "axes.titlesize": TEXT_SIZE,
    "figure.labelsize": TEXT_SIZE,
    "axes.axisbelow": True,
    "axes.linewidth": 0.5,
    "axes.labelpad": 2,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "0.88",
    "grid.linewidth": 0.4,
    "lines.linewidth": 0.9,
    "lines.markersize": 3.5,
    "lines.markeredgewidth": 0.6,
    **{f"{axis}tick.major.{key}": 2 for axis in "xy" for key in ("size", "pad")},
    **{f"{axis}tick.major.width": 0.5 for axis in "xy"},
    "axes.formatter.useoffset": False,
    # Names are users' text: '$' must not start a formula.
    "text.parse_math": False,
    # Publishers refuse Type 3 fonts.
    "pdf.fonttype": 42,
    # So that a PNG has the layout of its PDF.
    "text.hinting": "no_hinting",
    "svg.fonttype": "none",
    "svg.hashsalt": "cilbench",
}
# Without a date, the same runs give the same file.
UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


@dataclass(frozen=True)
class Figure:
    """It has no title: `caption` goes beside it. `width` and `height` are in points."""

    name: str
    caption: str
    draw: Callable[[Canvas], None]
    width: float
    height: float

    @property
    def size(self) -> tuple[float, float]:
        """In inches."""
        return self.width / POINTS_PER_INCH, self.height / POINTS_PER_INCH

    def render(self, *formats: str) -> list[bytes]:
        # A user's matplotlibrc could change the sizes.
        with matplotlib.style.context(["default", STYLE]):
            canvas = Canvas(self.size, layout="constrained")
            self.draw(canvas)
            buffers = [io.BytesIO() for _ in formats]
            for buffer, name in zip(buffers, formats, strict=True):
                canvas.savefig(buffer, format=name, dpi=300, metadata=UNDATED.get(name))
                canvas.set_layout_engine(None)
        return [buffer.getvalue() for buffer in buffers]

    def save(self, folder: Path) -> None:
        for suffix, content in zip(("pdf", "png"), self.render("pdf", "png"), strict=True):
            write_bytes(folder / f"{self.name}.{suffix}", content)


def continued(figures: Sequence[Figure]) -> list[Figure]:
    """The parts of a figure that one page cannot hold, each under a name of its own."""
    later = (
        replace(figure, name=f"{figure.name}-{number}", caption=f"{figure.caption} (continued)")
        for number, figure in enumerate(figures[1:], 2)
    )
    return [*figures[:1], *later]


def divided[Item](items: Sequence[Item], count: int) -> list[Sequence[Item]]:
    """Into `count` runs of nearly equal length, the longer ones first."""
    size, longer = divmod(len(items), count)
    starts = [part * size + min(part, longer) for part in range(count + 1)]
    return [items[starts[part] : starts[part + 1]] for part in range(count)]


def at_most[Item](items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return divided(items, math.ceil(len(items) / size)) if items else []


def method_id(label: str) -> str:
    """Marks all that is drawn for one method, so that the HTML page can hide it."""
    return "method-" + label.encode().hex()


def legible(text: str) -> str:
    return spelled_out(text, _has_glyph)


@cache
def _has_glyph(character: str) -> bool:
    fonts = (get_font(findfont(family)) for family in FONTS)
    return character.isprintable() and any(font.get_char_index(ord(character)) for font in fonts)


def text_width(text: str, size: float = TEXT_SIZE) -> float:
    return size * sum(advance(character, FONTS[0]) for character in text)


def small_text_width(text: str) -> float:
    return text_width(text, SMALL_TEXT_SIZE)
