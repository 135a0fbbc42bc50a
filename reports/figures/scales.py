"""The ranges and ticks of axes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike, NDArray

from ..lettering import shorten
from .figure import TEXT_SIZE, legible, text_width

# A bound that lies further out than this share of the methods' range is given only SQUEEZED of it.
FAR = 0.3
SQUEEZED = 0.2
SQUEEZE_NOTE = "The shaded part of an axis is compressed"
MAX_TICK_WIDTH = 80
SLANT = 35


@dataclass(frozen=True)
class Scale:
    """An axis of percentages. It is compressed from `bottom` to `low`, and from `high` to `top`."""

    bottom: float
    low: float
    high: float
    top: float
    step: float
    """Between the ticks from `low` to `high`."""

    @classmethod
    def of(cls, methods: ArrayLike, bounds: ArrayLike) -> "Scale":
        """The methods get most of the axis, however far from them a bound lies."""
        usual, extreme = _finite(methods), _finite(bounds)
        both = np.concatenate([usual, extreme])
        least, most = (both.min(), both.max()) if both.size else (0, 100)
        ticks = _ticks(usual.min(), usual.max()) if usual.size else _ticks(least, most)
        low, high = ticks[0], ticks[-1]
        far = FAR * (high - low)
        bottom, top = 5.0 * math.floor(least / 5), 5.0 * math.ceil(most / 5)
        if low - least <= far:
            bottom = low = least
        if most - high <= far:
            top = high = most
        return cls(bottom, low, high, top, ticks[1] - ticks[0])

    @property
    def is_compressed(self) -> bool:
        return self.bottom < self.low or self.high < self.top

    def apply(self, axes: Axes, side: Literal["x", "y"]) -> None:
        span = max(self.high - self.low, 1)
        values = [self.bottom - span, self.low, self.high, self.top + span]
        places = values.copy()
        steps = range(math.ceil(self.low / self.step - 1e-6), int(self.high // self.step) + 1)
        ticks = {round(number * self.step, 6) for number in steps}
        shade = axes.axvspan if side == "x" else axes.axhspan
        limits = [self.bottom - 0.03 * span, self.top + 0.03 * span]
        for end, inner, outer in ((0, self.low, self.bottom), (-1, self.high, self.top)):
            if inner != outer:
                factor = SQUEEZED * span / abs(outer - inner)
                values[end] = limits[end] = outer + 0.15 * (outer - inner)
                places[end] = inner + factor * (values[end] - inner)
                ticks |= {inner, outer}
                shade(inner, limits[end], color="0.93", linewidth=0, zorder=0)
        if not self.is_compressed:
            axes.set(**{f"{side}lim": limits})
            axes.locator_params(side, nbins=6, steps=[1, 2, 5, 10])
            return
        set_scale = axes.set_xscale if side == "x" else axes.set_yscale
        set_scale("function", functions=(_broken(values, places), _broken(places, values)))
        axes.set(**{f"{side}lim": limits})
        axis = axes.xaxis if side == "x" else axes.yaxis
        axis.set_ticks(sorted(ticks), [f"{tick:g}" for tick in sorted(ticks)])


def _broken(corners: list[float], images: list[float]) -> Callable[[Any], Any]:
    """The broken line through these points. It goes on rising past them, so it can be inverted."""

    def function(values: Any) -> Any:
        beyond = values - np.clip(values, corners[0], corners[-1])
        return np.interp(values, corners, images) + beyond

    return function


def _finite(values: ArrayLike) -> NDArray[np.float64]:
    flat: NDArray[np.float64] = np.ravel(np.asarray(values, dtype=float))
    return flat[np.isfinite(flat)]


def _ticks(low: float, high: float) -> list[float]:
    """Round values that cover the range, which is taken to be one point or more."""
    low = min(low, high - 1) if low >= 1 else low
    ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, max(high, low + 1))
    return [round(float(tick), 6) for tick in ticks]


def set_amount_axis(axes: Axes, amounts: Sequence[float]) -> None:
    """An x axis of seconds or bytes: logarithmic, unless they are all of one size."""
    decades = math.log10(max(amounts) / min(amounts))
    if decades > 1:
        axes.set_xscale("log")
        steps = (1,) if decades > 2.5 else (1, 2, 5)
        axes.xaxis.set(major_locator=LogLocator(subs=steps), minor_locator=NullLocator())
    else:
        axes.locator_params("x", nbins=5)
    axes.xaxis.set_major_formatter(EngFormatter(sep="") if max(amounts) >= 1000 else "{x:g}")


@dataclass(frozen=True)
class Ticks:
    """Names along an x axis, as many as fit: upright, or slanted if they are long."""

    places: range
    labels: list[str]
    is_slanted: bool

    @classmethod
    def fitted(cls, names: Sequence[str], width: float, are_ordered: bool) -> "Ticks":
        """Of ordered names, such as sessions, some may be left out. Of others, only if need be."""
        labels = [shorten(legible(name), MAX_TICK_WIDTH, text_width) for name in names]
        pitch, widest = width / len(labels), max(map(text_width, labels)) + 4
        is_slanted = widest > pitch and not are_ordered
        step = math.ceil((2 * TEXT_SIZE if is_slanted else widest) / pitch)
        if are_ordered and 2 < step < 10:
            step = 5 * math.ceil(step / 5)
        return cls(range(0, len(labels), step), labels[::step], is_slanted)

    @property
    def height(self) -> float:
        if not self.is_slanted:
            return TEXT_SIZE + 5
        return TEXT_SIZE + 5 + max(map(text_width, self.labels)) * math.sin(math.radians(SLANT))

    def apply(self, axes: Axes) -> None:
        slant: dict[str, Any] = {"rotation": SLANT, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(self.places, self.labels, **(slant if self.is_slanted else {}))
