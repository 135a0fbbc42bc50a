"""A legend that stands under a plot, in as many columns as its names allow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from ..lettering import shorten, wrap
from .figure import SMALL_TEXT_SIZE, divided, legible, method_id, small_text_width
from .looks import Look

MAX_COLUMNS = 6
MAX_LINES = 3
MAX_WORD = 30
LINE_HEIGHT = 8.5
# Of the sample of a line, with the space on both its sides.
HANDLE_WIDTH = 27


class Key(NamedTuple):
    """`method` is the label of the method that it belongs to, if that is not `label` itself."""

    label: str
    look: Look
    method: str = ""

    @property
    def gid(self) -> str:
        return method_id(self.method or self.label)


@dataclass(frozen=True)
class Legend:
    keys: Sequence[Key]
    labels: list[list[str]]
    """The lines of each."""
    columns: int

    @classmethod
    def fitted(cls, keys: Sequence[Key], width: float) -> "Legend":
        """The lowest that is no wider than `width`, and breaks only words that are very long."""
        longest = 2 * (width - HANDLE_WIDTH)
        names = [shorten(legible(key.label), longest, small_text_width) for key in keys]
        words = [word for name in names for word in name.split() if len(word) <= MAX_WORD]
        legends = []
        for columns in range(1, min(MAX_COLUMNS, len(keys)) + 1):
            room = width / columns - HANDLE_WIDTH
            labels = [wrap(name, room, small_text_width) for name in names]
            words_are_whole = all(small_text_width(word) <= room for word in words)
            if columns == 1 or (words_are_whole and max(map(len, labels)) <= MAX_LINES):
                legends.append(cls(keys, labels, columns))
        return min(legends, key=lambda legend: legend.height)

    @property
    def height(self) -> float:
        columns = divided(self.labels, self.columns)
        return 4 + LINE_HEIGHT * max(sum(map(len, column)) for column in columns)

    def draw_under_axes(self, axes: Axes, distance: float, **style: Any) -> None:
        """`distance` is in points, and clears the ticks and the name of the x axis."""
        self._draw(
            axes,
            style,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            borderaxespad=distance / SMALL_TEXT_SIZE,
        )

    def draw_under_all(self, canvas: Canvas, **style: Any) -> None:
        self._draw(canvas, style, loc="outside lower center", borderaxespad=0)

    def _draw(self, parent: Axes | Canvas, style: dict[str, Any], **place: Any) -> None:
        # Matplotlib would drop a label that starts with '_', so the labels are set afterwards.
        legend = parent.legend(
            [Line2D([], [], **key.look.style | style) for key in self.keys],
            ["name"] * len(self.keys),
            ncols=self.columns,
            fontsize=SMALL_TEXT_SIZE,
            frameon=False,
            borderpad=0,
            labelspacing=0.25,
            handlelength=2.5,
            handletextpad=0.4,
            columnspacing=0.9,
            **place,
        )
        drawn = zip(self.keys, self.labels, legend.get_lines(), legend.get_texts(), strict=True)
        for key, lines, handle, text in drawn:
            handle.set_gid(key.gid)
            text.set(text="\n".join(lines), linespacing=1, gid=key.gid)
