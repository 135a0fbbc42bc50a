"""The dataset card that `inspect` shows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from .contact_sheet import contact_sheet
from .dataset import Dataset
from .families import by_size


@dataclass(frozen=True)
class Overview:
    dataset: Dataset

    @cached_property
    def families(self) -> pd.DataFrame:
        """Samples per family: in all, by split, and by year."""
        samples = self.dataset.samples
        counts = by_size(samples["family"]).rename("samples")
        table = pd.concat([counts, self._sides, self._years], axis="columns")
        return table.fillna(0).astype(int).rename_axis(index="family", columns=None)

    @cached_property
    def _sides(self) -> pd.DataFrame:
        samples = self.dataset.samples
        counts = pd.crosstab(samples["family"], samples["split"])
        return counts.filter(["train", "validation", "test"])

    @cached_property
    def _years(self) -> pd.DataFrame:
        samples = self.dataset.samples
        return pd.crosstab(samples["family"], samples["date"].dt.strftime("%Y"))

    @cached_property
    def facts(self) -> dict[str, Any]:
        card, samples = self.dataset.card, self.dataset.samples
        train, test = (
            samples.loc[samples["split"] == side, "digest"] for side in ("train", "test")
        )
        base, added = card.settings.family_counts(len(self.families))
        undated = card.settings.order == "date" and self._years.empty
        skipped = self.dataset.table("skipped").groupby("reason")["family"]
        return {
            "name": card.name,
            "synthetic": card.synthetic,
            "fingerprint": card.fingerprint,
            "samples": len(samples),
            "shape": list(card.shape),
            "plan": f"{base}+{added}",
            "order": "name" if undated else card.settings.order,
            "split": card.split,
            "families": self.families["samples"].to_dict(),
            "splits": self._sides.to_dict(),
            "years": self._years.to_dict(),
            "duplicates_dropped": card.duplicates_dropped,
            "test_samples_with_twin": int(test.isin(train).sum()),
            "skipped": {reason: by_size(families).to_dict() for reason, families in skipped},
            "notes": card.notes,
            "folder": str(self.dataset.folder),
            "contact_sheet": str(contact_sheet(self.dataset))
            if self.dataset.holds_images
            else None,
        }

    def __str__(self) -> str:
        facts = self.facts
        kind = "images of {}x{}" if self.dataset.holds_images else "rows of {} features"
        lines = [
            f"{facts['name']}{' (synthetic)' * facts['synthetic']}: {facts['samples']} "
            f"{kind.format(*facts['shape'])} in {len(self.families)} families",
            f"Fingerprint {facts['fingerprint']}; plan {facts['plan']}; "
            f"order {facts['order']}; split {facts['split']}",
            "",
            self.families.rename_axis(index=None).to_string(),
            "",
            f"Duplicates dropped: {facts['duplicates_dropped']}",
            *(_skipped_line(reason, counts) for reason, counts in facts["skipped"].items()),
            *facts["notes"],
        ]
        if twins := facts["test_samples_with_twin"]:
            lines.append(
                f"{twins} test samples have an identical twin in training. Reports also give the "
                "accuracy without them; a build with --set split=grouped has none."
            )
        if facts["contact_sheet"]:
            lines.append(f"Contact sheet: {facts['contact_sheet']}")
        return "\n".join(lines)


def _skipped_line(reason: str, counts: dict[str, int]) -> str:
    named = [f"{family} {count}" for family, count in counts.items() if family]
    shown = ", ".join([name[:24] for name in named[:4]] + ["..."] * (len(named) > 4))
    return f"Skipped, {reason}: {sum(counts.values())}" + (f" ({shown})" if shown else "")
