"""The colour, marker and dashes of each method, which follow from its name alone."""

import zlib
from collections.abc import Collection, Sequence
from itertools import cycle
from typing import Any, NamedTuple

from cilbench import Report

SOLID, DASHED, DOTTED, DASH_DOT = (0, ()), (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2))
DASHES = (SOLID, DASHED, DOTTED, DASH_DOT)
MARKERS = "os^DvPX<>phd"


class Look(NamedTuple):
    colour: str
    marker: str
    dashes: tuple[int, tuple[float, ...]] = SOLID
    is_hollow: bool = False

    @property
    def style(self) -> dict[str, Any]:
        return {
            "color": self.colour,
            "marker": self.marker,
            "linestyle": self.dashes,
            "markerfacecolor": "white" if self.is_hollow else self.colour,
        }


# No two have one colour. Neighbours in a table differ in marker and dashes too, for print in grey.
METHODS = {
    "acil": Look("#0072b2", "o", DASHED),
    "bic": Look("#e69f00", "s"),
    "der": Look("#009e73", "^", DASH_DOT),
    "derpp": Look("#cc79a7", "v", DOTTED),
    "fecam": Look("#7b3294", "D", DASHED),
    "foster": Look("#8c510a", "P"),
    "icarl": Look("#56b4e9", "X", DASH_DOT),
    "lwf": Look("#999933", "<", DOTTED),
    "madar": Look("#332288", ">", DASHED),
    "memo": Look("#ee8866", "p"),
    "ranpac": Look("#117733", "s", DASH_DOT),
    "replay": Look("#aa4499", "h", DOTTED),
    "ridgemal": Look("#d55e00", "D"),
    "simplecil": Look("#44aa99", "s", DASHED),
    "wa": Look("#6677dd", "^", DOTTED),
    "protomal": Look("#882255", "o"),
    "finetune": Look("#8a8a8a", "v", DASHED),
    "joint": Look("#444444", "o", DOTTED),
}
DETECTORS = {
    "imdp-hdl": Look("#882255", "o"),
    "imdp-hdl-no-attention": Look("#cc79a7", "s", DASHED),
    "imdp-hdl-no-bilstm": Look("#7b3294", "^", DOTTED),
    "imdp-hdl-no-selection": Look("#ee8866", "v", DASH_DOT),
    "decision-tree": Look("#8c510a", "D", DASHED),
    "dnn": Look("#0072b2", "P"),
    "gradient-boosting": Look("#009e73", "X", DASH_DOT),
    "gru": Look("#56b4e9", "<", DOTTED),
    "knn": Look("#e69f00", ">", DASHED),
    "naive-bayes": Look("#8a8a8a", "p"),
    "random-forest": Look("#117733", "h", DOTTED),
    "stack": Look("#332288", "d", DASH_DOT),
}
BUILT_IN = METHODS | DETECTORS
# Strong colours that are kept for users' methods.
OWN_COLOURS = ("#e6002e", "#000000", "#0033ff", "#ff00b4", "#00b400", "#9500ff", "#00a5c8")
OWN_LOOKS = [
    Look(colour, marker, dashes)
    for marker, dashes in zip(MARKERS, cycle([SOLID, DASHED, DASH_DOT]))
    for colour in OWN_COLOURS
]
VARIANT_COLOURS = [look.colour for look in METHODS.values()]


def looks_of(methods: Sequence[str], report: Report) -> list[Look]:
    """A look for each line of a figure. A method that comes again is a variant of itself."""
    everyone = {run.identity.method for runs in (report.runs, report.folds) for run in runs}
    plain = BUILT_IN | _own_looks((everyone | report.unselected) - BUILT_IN.keys())
    taken, found = [*plain.values()], []
    for place, method in enumerate(methods):
        look = plain[method]
        if repeats := methods[:place].count(method):
            look = _first_free(_variants(look, repeats), 0, taken)
            taken.append(look)
        found.append(look)
    return found


def _own_looks(methods: Collection[str]) -> dict[str, Look]:
    """Where two names would give one look, the later in the alphabet takes the next."""
    found: dict[str, Look] = {}
    for method in sorted(methods):
        found[method] = _first_free(OWN_LOOKS, zlib.crc32(method.encode()), found.values())
    return found


def _variants(look: Look, number: int) -> list[Look]:
    """Hollow and in other colours, with the method's own marker for as long as they last."""
    markers = dict.fromkeys(look.marker + MARKERS)
    dashes = DASHES[(DASHES.index(look.dashes) + number) % len(DASHES)]
    first = (zlib.crc32(look.colour.encode()) + number) % len(VARIANT_COLOURS)
    colours = VARIANT_COLOURS[first:] + VARIANT_COLOURS[:first]
    return [Look(colour, marker, dashes, True) for marker in markers for colour in colours]


def _first_free(looks: list[Look], start: int, taken: Collection[Look]) -> Look:
    pairs = {(look.colour, look.marker) for look in taken}
    start %= len(looks)
    free = (
        look for look in looks[start:] + looks[:start] if (look.colour, look.marker) not in pairs
    )
    return next(free, looks[start])
