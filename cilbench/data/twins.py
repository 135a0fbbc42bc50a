"""Which samples are the same, and which are so alike that they must share a side."""

import hashlib
from typing import Any

from numpy.typing import NDArray

from .resize import Pixels, resize

# Images that are equal at this size share a side, so that downsampling makes no twins.
THUMBNAIL_SIZE = 32


def digest(values: NDArray[Any]) -> str:
    """A short hash of an array's bytes. It may serve as a sample's `digest` in a `Corpus`."""
    return hashlib.sha256(values.tobytes()).hexdigest()[:32]


def thumbnail_digest(pixels: Pixels) -> str:
    """The `digest` of an image once it is shrunk to 32x32. It may serve as a key of `twins`."""
    return digest(resize(pixels, min(THUMBNAIL_SIZE, max(pixels.shape))))
