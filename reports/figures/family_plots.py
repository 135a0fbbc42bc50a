"""The figures that name families. Each is of one seed, since their order may change with it."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure as Canvas
from matplotlib.image import AxesImage
from numpy.typing import NDArray

from cilbench import Comparison, Entry, Report
from cilbench.results import metrics

from ..lettering import shorten, wrap
from ..paper import PAPERS, Paper
from .figure import (
    SMALL_TEXT_SIZE,
    Figure,
    at_most,
    continued,
    legible,
    method_id,
    small_text_width,
)
from .scales import Ticks

# In points. A family's row or column is at least as wide as its name is high.
MIN_PITCH, MAX_PITCH = SMALL_TEXT_SIZE, 18
MIN_NAME_WIDTH, MAX_NAME_WIDTH = 45, 60
# For the name of an axis, and for the colour bar.
TITLE_ROOM, BAR_ROOM = 22, 40
THUMBNAIL_WIDTH = 72
OTHERS = "(all others)"


def figures(comparison: Comparison, report: Report) -> list[Figure]:
    """Named matrices take a page each: the reference has one, and each method the user named."""
    paper, featured = PAPERS[report.columns], comparison.featured
    matrices = {f"{comparison.name}-confusion": featured}
    for entry in comparison.entries:
        if entry is not featured and entry.identity.method in report.selected:
            stem = re.sub(
                "[^a-z0-9]+", "-", f"{comparison.name}-confusion-of-{entry.label}".lower()
            )
            stem = stem[:120].rstrip("-")
            matrices[f"{stem}-{len(matrices)}" if stem in matrices else stem] = entry
    return [
        *_recall_by_session(comparison, paper),
        *(_confusion(name, entry, comparison, paper) for name, entry in matrices.items()),
        *_confusion_overview(comparison, paper),
    ]


def _recall_by_session(comparison: Comparison, paper: Paper) -> list[Figure]:
    entry = comparison.featured
    run = entry.runs[0]
    recalls = np.asarray(metrics.recall_history(run.outcomes()))
    names = _short_names(run.record.families[: len(recalls)], MAX_NAME_WIDTH)
    sessions = comparison.sessions[: recalls.shape[1]]
    beside = max(map(small_text_width, names)) + BAR_ROOM + 10
    is_narrow = 4 * len(sessions) + beside <= paper.column_width
    width = paper.column_width if is_narrow else paper.page_width
    ticks = Ticks.fitted(sessions, width - beside, are_ordered=True)
    pitch, under = MIN_PITCH + 0.5, ticks.height + TITLE_ROOM
    caption = f"Recall by family of {entry.label}, seed {run.identity.seed}, on {comparison.title}"

    def figure(families: Sequence[int]) -> Figure:
        def draw(canvas: Canvas) -> None:
            axes = canvas.subplots()
            image = axes.imshow(
                recalls[families],
                "cividis",
                vmin=0,
                vmax=100,
                aspect="auto",
                interpolation="nearest",
            )
            axes.set_yticks(range(len(families)), [names[family] for family in families])
            axes.tick_params("y", labelsize=SMALL_TEXT_SIZE, length=0)
            ticks.apply(axes)
            axes.set_xlabel("Period" if comparison.record.periods else "Session")
            _add_bar(canvas, image, "Recall (%)", height)

        height = max(pitch * len(families), 70) + under
        return Figure(f"{comparison.name}-families", caption, draw, width, height)

    most = int((paper.height_beside(caption, width) - under) // pitch)
    return continued([figure(part) for part in at_most(list(range(len(names))), most)])


def _confusion(name: str, entry: Entry, comparison: Comparison, paper: Paper) -> Figure:
    run = entry.runs[0]
    counts, base = run.outcomes()[-1].confusion, run.record.sessions[0].families
    caption = (
        f"Confusion matrix of {entry.label} after the last session, seed {run.identity.seed}, "
        f"on {comparison.title}. The added families follow the dashes"
    )
    # For the rows, and for names both above and below them. Names give way before rows do.
    depth = paper.height_beside(caption, paper.page_width) - TITLE_ROOM
    longest = min(max((depth - MIN_PITCH * len(counts)) / 2, MIN_NAME_WIDTH), MAX_NAME_WIDTH)
    names = _short_names(run.record.families[: len(counts)], longest)
    name_width = max(map(small_text_width, [*names, OTHERS]))
    if len(names) > (most := int((depth - 2 * name_width) // MIN_PITCH)):
        # One row is for all the others, and two make room for the longer caption.
        kept = _most_confused(counts, most - 3)
        caption += f". It names the {len(kept)} most confused of {len(names)} families"
        counts, base = _pooled(counts, kept), int((kept < base).sum())
        names = [*(names[family] for family in kept), OTHERS]

    beside = name_width + TITLE_ROOM + BAR_ROOM
    is_narrow = MIN_PITCH * len(names) + beside <= paper.column_width
    room = (paper.column_width if is_narrow else paper.page_width) - beside
    pitch = min(room / len(names), max(MAX_PITCH, 100 / len(names)))
    # Where the columns are too narrow for their names, every other name goes above the matrix.
    is_staggered = pitch < MIN_PITCH
    around = TITLE_ROOM + (2 * name_width if is_staggered else name_width)
    width = math.floor(pitch * len(names) + beside)
    height = min(max(pitch, MIN_PITCH) * len(names) + around, paper.height_beside(caption, width))

    def draw(canvas: Canvas) -> None:
        axes = canvas.subplots()
        image = _draw_matrix(axes, counts, base, "auto")
        places = range(len(names))
        step = 2 if is_staggered else 1
        axes.set_yticks(places, names)
        axes.set_xticks(places[::step], names[::step], rotation=90)
        if is_staggered:
            above = axes.secondary_xaxis("top")
            above.set_ticks(places[1::2], names[1::2], rotation=90)
            above.tick_params(labelsize=SMALL_TEXT_SIZE)
        axes.tick_params(labelsize=SMALL_TEXT_SIZE)
        axes.set(xlabel="Predicted family", ylabel="True family")
        _add_bar(canvas, image, "Share of the true family (%)", height)

    return Figure(name, caption, draw, width, height)


def _most_confused(counts: NDArray[np.int64], count: int) -> NDArray[np.intp]:
    """The families that are most often mistaken, or mistaken for, in the order learned."""
    mistakes = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    return np.sort(np.argsort(-mistakes, kind="stable")[:count])


def _pooled(counts: NDArray[np.int64], kept: NDArray[np.intp]) -> NDArray[np.int64]:
    """With one last row and column for all the families that are not kept."""
    places = np.full(len(counts), len(kept))
    places[kept] = np.arange(len(kept))
    pooled = np.zeros((len(kept) + 1, len(kept) + 1), np.int64)
    np.add.at(pooled, (places[:, None], places[None, :]), counts)
    return pooled


def _confusion_overview(comparison: Comparison, paper: Paper) -> list[Figure]:
    """A small matrix per method, which shows where its errors fall: on base or added families."""
    if len(comparison.entries) == 1:
        return []
    across = int((paper.page_width - TITLE_ROOM - BAR_ROOM) // (THUMBNAIL_WIDTH - 3))
    caption = (
        f"Each method's confusion matrix after the last session, first seed, on {comparison.title}."
        " The families are in the order learned"
    )

    def figure(entries: Sequence[Entry]) -> Figure:
        columns, rows = min(across, len(entries)), math.ceil(len(entries) / across)

        def draw(canvas: Canvas) -> None:
            for place, entry in enumerate(entries):
                axes = canvas.add_subplot(rows, columns, place + 1, gid=method_id(entry.label))
                counts = entry.runs[0].outcomes()[-1].confusion
                base = entry.record.sessions[0].families
                image = _draw_matrix(axes, counts, base, "equal")
                title = shorten(legible(entry.label), 1.4 * THUMBNAIL_WIDTH, small_text_width)
                lines = wrap(title, THUMBNAIL_WIDTH - 8, small_text_width)
                axes.set_title("\n".join(lines), fontsize=SMALL_TEXT_SIZE, linespacing=1, pad=2)
                _name_the_halves(axes, len(counts), is_leftmost=place % columns == 0)
            canvas.supxlabel("Predicted family")
            canvas.supylabel("True family")
            _add_bar(canvas, image, "Share of the true family (%)", height)

        width = min(columns * THUMBNAIL_WIDTH + TITLE_ROOM + BAR_ROOM, paper.page_width)
        height = max(rows * (THUMBNAIL_WIDTH + 18), 100) + TITLE_ROOM
        return Figure(f"{comparison.name}-confusion-overview", caption, draw, width, height)

    rows = int(
        (paper.height_beside(caption, paper.page_width) - TITLE_ROOM) // (THUMBNAIL_WIDTH + 18)
    )
    return continued([figure(part) for part in at_most(comparison.entries, rows * across)])


def _name_the_halves(axes: Axes, families: int, is_leftmost: bool) -> None:
    ends, names = [-0.5, families - 0.5], ["base", "added"]
    axes.set_xticks(ends, names)
    first, last = axes.get_xticklabels()
    first.set(ha="left")
    last.set(ha="right")
    axes.set_yticks([])
    if is_leftmost:
        axes.set_yticks(ends, names, rotation=90)
        first, last = axes.get_yticklabels()
        first.set(va="top")
        last.set(va="bottom")
    axes.tick_params(labelsize=SMALL_TEXT_SIZE, length=0)


def _draw_matrix(axes: Axes, counts: NDArray[np.int64], base: int, aspect: str) -> AxesImage:
    """The colours follow the square root, so that a confusion of a few percent can be seen."""
    shares = 100 * counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    image = axes.imshow(shares, "Blues", PowerNorm(0.5, 0, 100), interpolation="nearest")
    for draw_line in (axes.axvline, axes.axhline):
        draw_line(base - 0.5, color="#d55e00", linewidth=0.5, linestyle="--")
    axes.set(aspect=aspect)
    axes.spines[:].set_visible(True)
    return image


def _add_bar(canvas: Canvas, image: AxesImage, label: str, height: float) -> None:
    """About 100 points high and 6 wide, whatever the figure's `height`."""
    canvas.colorbar(
        image, ax=canvas.axes, label=label, shrink=min(1, 130 / height), aspect=18, pad=0.015
    )


def _short_names(families: Sequence[str], width: float) -> list[str]:
    """Names that would be equal once shortened get their number in the order learned."""
    names = [shorten(legible(name), width, small_text_width) for name in families]
    uses = Counter(names)
    return [
        shorten(f"{name} #{number}", width, small_text_width) if uses[name] > 1 else name
        for number, name in enumerate(names, 1)
    ]
