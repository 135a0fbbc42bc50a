"""Charts of lines and of points, which stay legible with many methods."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from numpy.typing import ArrayLike, NDArray

from cilbench.results import metrics, statistics

from ..paper import Paper
from .figure import Figure, at_most, continued, divided
from .legend import Key, Legend
from .scales import SQUEEZE_NOTE, Scale, Ticks, set_amount_axis

MAX_LINES_IN_PANEL = 8
MAX_IN_FIGURE = 24
MAX_MARKERS_ON_LINE = 12
MIN_PANEL_WIDTH = 160
# In percentage points: how far past the means an interval may always stretch an axis.
MIN_REACH = 3
# In points: the plot itself, the room beside it for the y axis, and the name of the x axis.
PLOT_HEIGHT = 125
Y_AXIS_WIDTH = 34
NAME_HEIGHT = 13


@dataclass(frozen=True, eq=False)
class Series:
    """One method's results. `by_seed` holds the seeds' values for each place on the x axis."""

    key: Key
    by_seed: Sequence[ArrayLike]
    is_bound: bool = False
    is_reference: bool = False

    @cached_property
    def means(self) -> NDArray[np.float64]:
        return np.array([metrics.mean(seeds) for seeds in self.by_seed])

    @cached_property
    def margins(self) -> NDArray[np.float64]:
        return np.array([statistics.margin(seeds) for seeds in self.by_seed])


def line_charts(
    name: str,
    caption: str,
    series: Sequence[Series],
    places: Sequence[str],
    axis_names: tuple[str, str],
    paper: Paper,
    are_ordered: bool = True,
) -> list[Figure]:
    """A few lines make a plot in one column. More are shared among panels with one y axis."""
    series = [each for each in series if np.isfinite(each.means).any()]
    if not series:
        return []
    scale = _y_scale(series)
    caption = _explained(caption, "Bands", series, [scale])

    def figure(members: Sequence[Series]) -> Figure:
        across = int(paper.page_width // MIN_PANEL_WIDTH)
        panels = _panels(members, across)
        across = min(across, len(panels))
        width = paper.column_width if len(panels) == 1 else paper.page_width
        panel_width = (width - Y_AXIS_WIDTH) / across - 8
        ticks = Ticks.fitted(places, panel_width, are_ordered)
        legends = [Legend.fitted([each.key for each in panel], panel_width) for panel in panels]
        under_plot = ticks.height + NAME_HEIGHT
        heights = [
            PLOT_HEIGHT + under_plot + max(legend.height for legend in row)
            for row in at_most(legends, across)
        ]

        def draw(canvas: Canvas) -> None:
            grid = canvas.subplots(len(heights), across, sharey=True, squeeze=False)
            for axes, panel, legend in zip(grid.flat, panels, legends, strict=True):
                for place, each in enumerate(panel):
                    _draw_line(axes, each, place, len(panel))
                scale.apply(axes, "y")
                ticks.apply(axes)
                axes.set(xlabel=axis_names[0], xlim=(-0.3, len(places) - 0.7))
                axes.grid(True)
                legend.draw_under_axes(axes, under_plot)
            for axes in grid[:, 0]:
                axes.set_ylabel(axis_names[1])

        return Figure(name, caption, draw, width, sum(heights))

    return continued([figure(members) for members in at_most(series, MAX_IN_FIGURE)])


def _panels(series: Sequence[Series], across: int) -> list[Sequence[Series]]:
    """They fill whole rows. The reference is in each, to be compared with."""
    if len(series) <= MAX_LINES_IN_PANEL:
        return [series]
    references = [each for each in series if each.is_reference]
    others = [each for each in series if not each.is_reference]
    count = math.ceil(len(series) / MAX_LINES_IN_PANEL)
    if count > across:
        count = across * math.ceil(count / across)
    return [[*members, *references] for members in divided(others, count)]


def _draw_line(axes: Axes, series: Series, place: int, count: int) -> None:
    """The more lines, the paler their bands, so that all of them together hide nothing."""
    means, margins, key = series.means, series.margins, series.key
    places = np.arange(len(means))
    step = math.ceil(len(means) / MAX_MARKERS_ON_LINE)
    [line] = axes.plot(places, means, **key.look.style, markevery=(place % step, step), gid=key.gid)
    if series.is_reference:
        line.set(linewidth=1.4, zorder=3)
    if np.isfinite(margins).any():
        band = means - margins, means + margins
        alpha = min(0.15, 0.45 / count)
        axes.fill_between(places, *band, color=key.look.colour, alpha=alpha, lw=0, gid=key.gid)


def scatter_charts(
    name: str,
    caption: str,
    points: Sequence[tuple[float, Series]],
    axis_names: tuple[str, str],
    paper: Paper,
    x_is_amount: bool,
) -> list[Figure]:
    """Each point is an x and a series of one place. One that lacks either is left out."""
    points = [
        (x, each)
        for x, each in points
        if np.isfinite([x, *each.means]).all() and (x > 0 or not x_is_amount)
    ]
    if not points:
        return []
    series = [each for _, each in points]
    scales: dict[Literal["x", "y"], Scale] = {"y": _y_scale(series)}
    if not x_is_amount:
        scales["x"] = Scale.of(
            [x for x, each in points if not each.is_bound],
            [x for x, each in points if each.is_bound],
        )
    caption = _explained(caption, "Bars", series, [*scales.values()])

    def figure(members: Sequence[tuple[float, Series]]) -> Figure:
        legend = Legend.fitted([each.key for _, each in members], paper.column_width - 6)

        def draw(canvas: Canvas) -> None:
            axes = canvas.subplots()
            for x, each in members:
                _draw_point(axes, x, each)
            for side, scale in scales.items():
                scale.apply(axes, side)
            if x_is_amount:
                set_amount_axis(axes, [x for x, _ in members])
            axes.set(xlabel=axis_names[0], ylabel=axis_names[1])
            axes.grid(True)
            legend.draw_under_all(canvas, linestyle="", markersize=4.5)

        height = 1.2 * PLOT_HEIGHT + 2 * NAME_HEIGHT + legend.height
        return Figure(name, caption, draw, paper.column_width, height)

    return continued([figure(members) for members in at_most(points, MAX_IN_FIGURE)])


def _draw_point(axes: Axes, x: float, series: Series) -> None:
    [mean], [margin], key = series.means, series.margins, series.key
    axes.plot([x, x], [mean - margin, mean + margin], color=key.look.colour, lw=0.6, gid=key.gid)
    [point] = axes.plot([x], [mean], **key.look.style, markersize=4.5, zorder=3, gid=key.gid)
    if series.is_reference:
        point.set(markersize=6.5, zorder=4)


def _y_scale(series: Sequence[Series]) -> Scale:
    """Intervals widen it only so far, since those of two seeds would flatten every line."""
    methods = [each for each in series if not each.is_bound] or series
    bounds = [mean for each in series if each.is_bound for mean in each.means]
    means = np.concatenate([each.means for each in methods])
    margins = np.concatenate([each.margins for each in methods])
    low, high = np.nanmin(means), np.nanmax(means)
    reach = max((high - low) / 2, MIN_REACH)
    ends = np.concatenate([means - margins, means + margins])
    ends = ends.clip(low - reach if low < 0 else max(low - reach, 0), min(high + reach, 100))
    return Scale.of([*means, *ends], bounds)


def _explained(caption: str, intervals: str, series: Sequence[Series], scales: list[Scale]) -> str:
    sentences = [caption]
    if any(np.isfinite(each.margins).any() for each in series):
        sentences.append(f"{intervals} are 95% intervals over seeds")
    if any(scale.is_compressed for scale in scales):
        sentences.append(SQUEEZE_NOTE)
    return ". ".join(sentences)
