"""Measures text, and breaks or shortens it to a width, since it is never made smaller."""

import warnings
from collections.abc import Callable
from functools import cache

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextToPath

Measure = Callable[[str], float]
"""The width of a line of text, in points."""


@cache
def advance(character: str, family: str) -> float:
    """The width of a character in one of Matplotlib's own fonts, as a share of the font's size."""
    font = FontProperties(family=[family, "DejaVu Sans"], size=1)
    with warnings.catch_warnings(action="ignore"):
        between, without = (
            TextToPath().get_text_width_height_descent(text, font, ismath=False)[0]
            for text in (f"H{character}H", "HH")
        )
    return between - without


def spelled_out(text: str, can_set: Callable[[str], bool]) -> str:
    """On one line, and with its code point for each character that the font lacks."""
    return "".join(
        character if can_set(character) else f"[U+{ord(character):04X}]"
        for character in " ".join(text.split())
    )


def wrap(text: str, width: float, measure: Measure) -> list[str]:
    """Breaks between words, and within a word only if it is longer than a line."""
    lines = [""]
    for word in text.split():
        joined = f"{lines[-1]} {word}".lstrip()
        if measure(joined) <= width:
            lines[-1] = joined
            continue
        lines.append("")
        for character in word:
            if lines[-1] and measure(lines[-1] + character) > width:
                lines.append("")
            lines[-1] += character
    return [line for line in lines if line] or [""]


def shorten(text: str, width: float, measure: Measure) -> str:
    """Leaves out the middle, since similar names tend to differ at one of their ends."""
    kept = min(len(text), int(width))
    short = text
    while kept and measure(short) > width:
        kept -= 1
        short = f"{text[: kept - kept // 2]}…{text[len(text) - kept // 2 :]}"
    return short
