"""Feature selection by the sea-horse optimiser (Zhao et al., 2023), as a binary wrapper search."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from cilbench import Positions, Training

Horses = NDArray[np.float64]

# A horse lies in [-1, 1] per feature and keeps those above this, so four fifths at first.
KEPT_ABOVE = -0.6
SIZE_WEIGHT = 0.001
LEVY_EXPONENT = 1.5
SPIRAL = DRIFT = 0.05
HUNTING_SUCCESS = 0.9


def select_features(training: Training, population: int, generations: int) -> Positions:
    error = _inner_error(training)

    def cost(horse: Horses) -> float:
        kept = np.flatnonzero(horse > KEPT_ABOVE)
        return error(kept) + SIZE_WEIGHT * len(kept) / len(horse) if len(kept) else math.inf

    best = minimise(
        cost, training.rows.shape[1], population, generations, np.random.default_rng(training.seed)
    )
    return np.flatnonzero(best > KEPT_ABOVE)


def _inner_error(training: Training) -> Callable[[Positions], float]:
    """A ridge classifier's squared error on inner folds, from Gram matrices alone."""
    table = np.column_stack(
        [training.rows, np.ones(len(training.rows)), training.is_malware]
    ).astype(float)
    held_out = [table[test].T @ table[test] for _, test in training.splits(3)]
    whole = np.sum(held_out, axis=0)

    def error(kept: Positions) -> float:
        inputs, total = np.append(kept, -2), 0.0
        block = np.ix_(inputs, inputs)
        for gram in held_out:
            rest = whole - gram
            weights = np.linalg.solve(rest[block] + np.eye(len(inputs)), rest[inputs, -1])
            total += weights @ gram[block] @ weights - 2 * weights @ gram[inputs, -1] + gram[-1, -1]
        return total / len(table)

    return error


def minimise(
    cost: Callable[[Horses], float],
    size: int,
    population: int,
    generations: int,
    random: np.random.Generator,
) -> Horses:
    def ranked(horses: Horses) -> Horses:
        return horses[np.argsort([cost_of(horse) for horse in horses], kind="stable")]

    known: dict[bytes, float] = {}

    def cost_of(horse: Horses) -> float:
        if horse.tobytes() not in known:
            known[horse.tobytes()] = cost(horse)
        return known[horse.tobytes()]

    herd = ranked(random.uniform(-1, 1, (population, size)))
    elite = herd[0]
    for generation in range(1, generations + 1):
        moved = _move(herd, elite, random)
        herd = ranked(_hunt(moved, elite, generation / generations, random).clip(-1, 1))
        fathers, mothers = herd[: population // 2], herd[-(population // 2) :]
        share = random.random((len(fathers), 1))
        herd = ranked(np.vstack([herd, share * fathers + (1 - share) * mothers]))[:population]
        elite = min(elite, herd[0], key=cost_of)
    best: Horses = elite
    return best


def _move(herd: Horses, elite: Horses, random: np.random.Generator) -> Horses:
    """Half spiral towards the elite in Levy flights; the others drift in Brownian motion."""
    angle = random.uniform(0, 2 * np.pi, herd.shape)
    spiral = (SPIRAL * np.exp(SPIRAL * angle)) ** 3 * np.cos(angle) * np.sin(angle) * angle
    spiralled = herd + _levy(herd.shape, random) * ((elite - herd) * spiral + elite)
    wave = random.normal(size=herd.shape)
    drifted = herd + DRIFT * random.random(herd.shape) * wave * (herd - wave * elite)
    return np.where(random.random((len(herd), 1)) < 0.5, spiralled, drifted)


def _hunt(herd: Horses, elite: Horses, progress: float, random: np.random.Generator) -> Horses:
    step, chance = (1 - progress) ** (2 * progress), random.random(herd.shape)
    caught = elite - step * chance * herd
    missed = herd - (1 - step) * chance * elite
    return np.asarray(np.where(random.random((len(herd), 1)) < HUNTING_SUCCESS, caught, missed))


def _levy(shape: tuple[int, ...], random: np.random.Generator) -> Horses:
    """Mantegna's method."""
    power = LEVY_EXPONENT
    numerator = math.gamma(1 + power) * math.sin(math.pi * power / 2)
    denominator = math.gamma((1 + power) / 2) * power * 2 ** ((power - 1) / 2)
    sigma = (numerator / denominator) ** (1 / power)
    steps = random.normal(0, sigma, shape) / np.abs(random.normal(size=shape)) ** (1 / power)
    return np.asarray(0.01 * steps)
