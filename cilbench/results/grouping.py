"""Sorts runs into groups, and names the groups."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from ..running.storage import fingerprint
from .saved_runs import SavedRun


def grouped[Item](items: Iterable[Item], key: Callable[[Item], Hashable]) -> dict[Any, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def named_groups[RunT: SavedRun[Any]](
    runs: Iterable[RunT], name: Callable[[RunT], str], conditions: Callable[[RunT], Any]
) -> list[tuple[str, list[RunT], bool]]:
    """Runs of equal conditions, under a name that is unique and safe as a file's.

    Of groups with one name, that which was last asked for keeps it, and the others get a hash after
    it. The flag says that the group has such namesakes.
    """

    def stem_and_hash(run: RunT) -> tuple[str, str]:
        return re.sub("[^a-z0-9]+", "-", name(run).lower()), fingerprint(conditions(run))[:6]

    groups = grouped(runs, stem_and_hash)
    uses = Counter(stem for stem, _ in groups)
    latest = dict(sorted(groups, key=lambda key: max(run.requested for run in groups[key])))
    return [
        (stem if latest[stem] == key else f"{stem}-{key}", members, uses[stem] > 1)
        for (stem, key), members in groups.items()
    ]
