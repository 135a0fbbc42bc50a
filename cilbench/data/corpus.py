"""What a reader is asked for, and what it hands back."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import pandas as pd
from numpy.typing import NDArray

from ..config.building import BuildSettings
from ..config.reading import ReadSettings, TableSettings
from .views import Kind


class Inputs(Protocol):
    """Square uint8 images of one size, or feature rows of any numeric type.

    An array will do, and may be memory-mapped: it is read in pieces, and never copied whole.
    """

    def __getitem__(self, row: int, /) -> NDArray[Any]: ...


class Encoded(NamedTuple):
    """A corpus's samples in one view. `code` is the view's, or empty if they came ready-made."""

    kind: Kind
    inputs: Inputs
    code: str = ""


class Skipped(NamedTuple):
    """A file or row that is no sample, and the `reason`, under which a dataset's card counts it."""

    id: str
    family: str
    reason: str


@dataclass
class Corpus:
    """What a reader hands back: a table of `samples`, and their `inputs`.

    `samples` has the columns id and family, and may have date and split. Its index gives each
    sample's row in `inputs`, which are feature rows or square uint8 images of one size. They may be
    memory-mapped. `features` names a table's columns, and `notes` go on the dataset's card.

    A reader that encodes files gives an `Encoded` for each view instead, and two more columns that
    depend on no view or size: `digest`, which is equal for duplicates, and `twins`, any number of
    keys between spaces. Samples with a key in common share a side.
    """

    samples: pd.DataFrame
    inputs: Inputs | Mapping[str, Encoded]
    features: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    synthetic: bool = False
    roles: dict[str, str] = field(default_factory=dict)
    """Where the family, date, id and split came from, such as {"family": "column 'Label'"}."""
    label_name: str = ""
    """The heading of the column that gave `family`, in lower case."""


@dataclass(frozen=True)
class Source:
    """What a reader is asked to read: a `path`, the files of `labels`, and the build's `settings`.

    A reader may keep files in `workspace` between builds of one dataset. If the `task` is
    detection, each sample's `family` is to be its verdict: malware or benign, as the corpus spells
    it.
    """

    path: Path
    labels: tuple[Path, ...]
    settings: BuildSettings
    workspace: Path
    task: Literal["families", "detection"] = "families"


@dataclass(frozen=True)
class NewFiles:
    """What a saved model is to score or learn, and the form in which its dataset was stored."""

    path: Path
    settings: TableSettings
    view: str
    """A view's name or file; or "images" or "table", if the dataset came as arrays."""
    shape: tuple[int, ...] | None
    """Of one input. None asks for an image at its own size."""
    features: Sequence[str] = ()
    indicators: Sequence[str] = ()
    """Those of a detector's features that were only ever 0 or 1, and so may be found in an APK."""
    families: Sequence[str] = ()
    """For `learn`, the model's families and the new ones. Only then are labels wanted."""


class NewSamples(NamedTuple):
    """Some samples that a reader has read for a saved model, with a row of `inputs` for each id.

    `families` is what the files themselves say of each sample, if they say anything.
    """

    ids: list[str]
    inputs: NDArray[Any]
    families: list[str] | None = None


@dataclass(frozen=True)
class Reader:
    """One way to read a corpus.

    `read` turns a `Source` into a `Corpus`. `build` gives a path to the first reader that `accepts`
    it, unless the setting `reader` names one.
    """

    read: Callable[[Source], Corpus]
    accepts: Callable[[Path], bool] = lambda path: False
    read_new: Callable[[NewFiles], Iterator[NewSamples]] | None = None
    """For `predict` and `learn`. Without it, they give the new files to `read`."""
    last_resort: bool = False
    """Whether it gets only the paths that no other reader accepts."""
    unused_settings: tuple[str, ...] = ()
    """Those that mean nothing for its corpora. It is an error to give one."""
    read_predictions: Callable[[Path, ReadSettings], pd.DataFrame] | None = None
    """For `score`, which asks the reader of tables."""


def unique_ids(ids: Iterable[str]) -> list[str]:
    """Ids that tell all the samples apart: the second one that is called x becomes x#2."""
    uses: Counter[str] = Counter()
    numbered = []
    for name in ids:
        uses[name] += 1
        numbered.append(name if uses[name] == 1 else f"{name}#{uses[name]}")
    return numbered
