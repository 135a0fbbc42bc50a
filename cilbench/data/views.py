"""A view is one way to turn a sample into an array."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, get_args

from numpy.typing import NDArray

from .. import registry
from ..errors import CilbenchError, unknown
from ..running.provenance import view_digest

Kind = Literal["image", "flags", "counts", "values"]
"""What a view gives: a square of bytes, or a row of 0s and 1s, of counts or of any numbers."""

DEFAULT_VIEW = "bytes"
"""The view that a corpus of APKs gets, unless the setting `views` names others."""
READY_MADE_IMAGES = "images"
"""The view of a corpus that came as images. It does not say how to encode an app."""
TABLE = "table"
"""The view of a corpus that came as rows of features."""


class App(Protocol):
    """An APK, as a `View` is given it. Each member is unpacked once, whichever views ask for it."""

    def members(self, *endings: str) -> Mapping[bytes, bytes | memoryview]:
        """The content of the readable members whose names have one of these endings."""


@dataclass(frozen=True)
class View:
    """One way to turn an APK into an array, of the given `Kind`.

    `encode` takes an `App` and the side that an image should have, or None for its own size. Its
    array has the same shape for every app, however little of the app can be read.
    """

    kind: Kind
    encode: Callable[[App, int | None], NDArray[Any]]

    def __post_init__(self) -> None:
        if self.kind not in get_args(Kind):
            raise unknown("kind of view", self.kind, get_args(Kind))


@dataclass(frozen=True)
class NamedView:
    """A `View` with its `name`, as `load_view` gives it.

    `code` changes whenever its arrays may. `reference` loads it again, from any folder.
    """

    name: str
    view: View
    code: str
    reference: str


def load_view(reference: str) -> NamedView:
    """A view by its name, or from a file that sets `view = cilbench.View(...)`."""
    view = registry.load("view", reference)
    if not isinstance(view, View):
        raise CilbenchError(f"The view {reference} must be a cilbench.View.")
    if registry.is_file(reference):
        reference = str(Path(reference).absolute())
    return NamedView(registry.name_of(reference), view, view_digest(view.encode), reference)
