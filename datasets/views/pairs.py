"""How often each byte follows each other in an APK's code and resources, as an image."""

import numpy as np

from cilbench import App, Pixels, View, resize

from ..apk.members import CODE_AND_RESOURCES

SIDE = 256
# A pair is nearly black if it occurs less than once in so many. The commonest possible is white.
RANGE = 2**24
# NumPy widens what it counts to eight bytes, so a piece should fit in the processor's cache.
PAIRS_AT_ONCE = 2**18


def encode(app: App, size: int | None) -> Pixels:
    """The row is the first byte and the column the second. Brightness is the log of their share."""
    counts = np.zeros(SIDE * SIDE, np.int64)
    for content in app.members(*CODE_AND_RESOURCES).values():
        overlapping = np.ndarray(max(len(content) - 1, 0), ">u2", content, strides=1)
        for start in range(0, len(overlapping), PAIRS_AT_ONCE):
            np.add.at(counts, overlapping[start : start + PAIRS_AT_ONCE].astype(np.intp), 1)
    shares = counts / max(int(counts.sum()), 1)
    levels = np.rint(255 * np.log1p(shares * RANGE) / np.log1p(RANGE))
    return resize(levels.astype(np.uint8).reshape(SIDE, SIDE), min(size or SIDE, SIDE))


view = View("image", encode)
