"""Synthetic images in the shape of AMD: 35 families of very unequal sizes, planned as 30+5."""

from pathlib import Path

import numpy as np

import cilbench

FAMILIES, SMALLEST_FAMILY, SECTIONS = 35, 10, 16


def build_synthetic(samples: int, side: int) -> None:
    """Each family has sections with their own ranges of bytes. A sample mixes in others'."""
    random = np.random.default_rng(0)
    shares = 1 / np.arange(1, FAMILIES + 1)
    spare = samples - FAMILIES * SMALLEST_FAMILY
    sizes = SMALLEST_FAMILY + random.multinomial(spare, shares / shares.sum())
    labels = np.repeat(range(FAMILIES), sizes)
    lowest, spans = random.integers(1, 128, (2, FAMILIES, SECTIONS))
    section = np.arange(side)[:, None] * SECTIONS // side
    images = np.empty((samples, side, side), np.uint8)
    for image, label in zip(images, labels, strict=True):
        lenders = random.integers(FAMILIES, size=SECTIONS)
        source = np.where(random.random(SECTIONS) < 0.6, lenders, label)[section]
        noise = random.random((side, side), np.float32)
        image[:] = lowest[source, section] + spans[source, section] * noise
    np.savez("synthetic.npz", images=images, family=[f"synthetic{label}" for label in labels])
    cilbench.build("synthetic", "synthetic.npz", settings={"plan": "30+5", "image_size": side})
    Path("synthetic.npz").unlink()
