"""Which side each sample is on: train, validation or test."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping

import pandas as pd

from ..errors import CilbenchError
from ..running.storage import fingerprint
from .families import by_size

SIDES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
"""Maps each word for a side, such as "val", to "train", "validation" or "test"."""


def hold_out(samples: pd.DataFrame, share: float, salt: str, newest: bool = False) -> pd.Series:
    """Whether each sample is in the share of its family that is held out. No group is divided.

    A family's groups are ranked by a hash of their own, so that others coming or going moves only
    those at the boundary. Small families choose first, since a group that two families share may
    be all that one of them has.
    """
    held: dict[str, bool] = {}
    members = {family: Counter(groups) for family, groups in samples.groupby("family")["group"]}
    first_seen = _first_days(samples) if newest else {}
    for family in reversed(by_size(samples["family"]).index):
        sizes = members[family]
        undecided = [group for group in sizes if group not in held]
        undecided.sort(key=lambda group: fingerprint(salt + group))
        if newest:
            undecided.sort(key=first_seen.__getitem__, reverse=True)
        room = share * sizes.total() - sum(sizes[group] for group in sizes if held.get(group))
        for group in undecided:
            held[group] = sizes[group] / 2 <= room
            # By date, a group that does not fit ends the choice: older ones must not overtake it.
            if held[group] or newest:
                room -= sizes[group]
        if undecided and len(sizes) > 1 and not any(held[group] for group in sizes):
            held[undecided[0] if newest else min(undecided, key=sizes.__getitem__)] = True
        if undecided and all(held[group] for group in sizes):
            held[undecided[-1]] = False
    return samples["group"].map(held).astype(bool)


def _first_days(samples: pd.DataFrame) -> Mapping[Hashable, float]:
    """Of each group. An undated sample counts as the oldest."""
    days = (samples["date"] - pd.Timestamp(0)).dt.days.fillna(-math.inf)
    return days.groupby(samples["group"]).min().to_dict()


def by_hash(ids: pd.Series) -> pd.Series:
    """Test samples are those whose id, a hash, starts with a byte divisible by 5."""
    is_hash = ids.str.fullmatch("[0-9a-fA-F]{32,}(#[0-9]+)?")
    if not is_hash.all():
        raise CilbenchError(
            f"split=hash needs a hash as each sample's id, but one is '{ids[~is_hash].iloc[0]}'. "
            "Add a Hash column, or build with --set split=grouped."
        )
    return ids.map(lambda digest: "train" if int(digest[:2], 16) % 5 else "test")


def as_supplied(samples: pd.DataFrame) -> pd.Series:
    sides = samples["split"].str.strip().str.lower().map(SIDES)
    if sides.isna().any():
        sample = samples[sides.isna()].iloc[0]
        raise CilbenchError(
            f"Sample {sample['id']} has the split '{sample['split']}', which is not train, "
            "validation or test. Mend it, or let cilbench split with --set split=grouped."
        )
    if not (sides == "test").any():
        raise CilbenchError(
            "The supplied split has no test samples. Add some, or let cilbench split with "
            "--set split=grouped."
        )
    return sides
