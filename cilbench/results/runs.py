"""A saved run: its record and its predictions. Every metric and report derives from these."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import distribution
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..config.merging import flatten, scope
from . import bootstrap, metrics
from .index import spell
from .records import STREAM_SETTINGS, Record
from .saved_predictions import RANKS, UNKNOWN, SavedPredictions, measured, resampled
from .saved_runs import SavedRun, name_columns
from .statistics import Estimate, Noise

HARDLY_LEARNED = 25.0
"""Below this last macro recall on the added families, a method has hardly learned them."""
AVERAGED = (
    "top1",
    "top5",
    "no_twin_top1",
    "newest_top1",
    "macro_f1",
    "negative_flips",
    "unknown_auroc",
    "unknown_fpr95",
)


@dataclass(frozen=True)
class Run(SavedRun[Record]):
    """One method, trained with one seed on one stream of sessions, as it was saved.

    `identity` has the names that it was asked for under (`dataset`, `method`, `seed`), and `record`
    what it saved about itself (`settings`, `config`, `families`, `sessions`). `curves` and
    `summary` are its metrics, in percent. One that could not be measured, such as an outside
    method's time, is NaN.

    `predictions()` has a row per session and test sample of a family seen by then. Its `label` and
    its answers, `rank1` to `rank5`, are places in `record.families`. Twins have the same `group`.
    """

    record_class = Record

    @property
    def fits(self) -> bool:
        """Whether the method fitted in its memory. If not, the run has no predictions."""
        return self.record.needed_bytes is None

    @property
    def is_own(self) -> bool:
        """Whether its method is the user's: a file, a plugin or an outside method, but no bound."""
        is_shipped = self.identity.method in _shipped_methods() and not self.record.is_outside
        return not is_shipped and self.record.role != "bound"

    def unknown_predictions(self) -> pd.DataFrame:
        """A row per session and test sample of a family still to come. Format 1 has none."""
        if self.record.format == 1:
            return pd.DataFrame(columns=["session", "id", "confidence", RANKS[0], "family"])
        return pd.read_parquet(self.folder / UNKNOWN)

    @property
    def version(self) -> list[Any]:
        return [*super().version, self.record.inputs, self.record.precision]

    def meanings(self) -> dict[Hashable, Any]:
        name, record = self.identity, self.record
        settings = flatten(record.settings)
        del settings["seed"]
        shared = {key: value for key, value in name.changes.items() if key in settings}
        setup = name.dataset, name.protocol, name.study, spell(name.levels)
        stream = setup, spell(shared)
        sessions = setup, spell({key: v for key, v in shared.items() if key in STREAM_SETTINGS})
        data: dict[Hashable, Any] = {
            name.dataset: record.fingerprint,
            (name.dataset, record.view): record.inputs,
            (sessions, record.shape, record.format): record.stream,
        }
        if record.is_outside:
            # To score a seed again retires all the runs of the earlier file.
            method = name.dataset, name.method, record.stream
            return data | {(method, seed): scored_file(self) for seed in record.scored_seeds}
        own = ("", f"{name.study}/", scope(name.method))
        return data | {
            **{key: digest for key, digest in self.meanings_for_others().items() if key[-1] in own},
            (name.dataset, settings["backbone"], record.shape, record.format): record.backbone_code,
            (name.dataset, name.method, settings["backbone"], record.shape): record.code,
            stream: settings,
            (stream, name.method, spell(name.changes)): record.config,
            (name.key,): self.name,
        }

    def meanings_for_others(self) -> dict[Any, Any]:
        name = self.identity
        return {(name.dataset, name.protocol, part): v for part, v in self.definitions.items()}

    @cached_property
    def saved_predictions(self) -> SavedPredictions:
        return SavedPredictions.of(self.folder, self.record)

    @cached_property
    def has_groups(self) -> bool:
        """Whether its predictions say which samples are twins. Earlier releases saved none."""
        return self.saved_predictions.has_groups()

    def outcomes(self) -> list[metrics.Outcome]:
        """Each session's test, as arrays. An outcome has `recalls` and a `confusion` matrix."""
        return self.saved_predictions.outcomes()

    @property
    def curves(self) -> dict[str, NDArray[np.float64]]:
        """Each metric of results.csv, such as `top1`, with a value per session."""
        return dict(measured(self.saved_predictions).by_session)

    @cached_property
    def summary(self) -> dict[str, float]:
        """Each figure of the whole run, such as `average_top1`, `seconds` or `retained_bytes`."""
        if self.record.needed_bytes is not None:
            return {"retained_bytes": self.record.needed_bytes}
        curves, sessions = self.curves, self.record.sessions
        last = ("top1", "macro_recall", "base_top1", "added_top1", "added_macro_recall", "harmonic")
        timed = ("top1", "macro_f1") if self.record.periods else ()
        return {
            **{f"average_{name}": metrics.mean(curves[name]) for name in AVERAGED},
            "average_pd": metrics.average_drop(curves["top1"]),
            "average_pd_base": metrics.average_drop(curves["base_top1"]),
            **{f"last_{name}": float(curves[name][-1]) for name in last},
            **{f"aut_{name}": metrics.area_under_time(curves[name]) for name in timed},
            "first_unknown_auroc": float(curves["unknown_auroc"][0]),
            **measured(self.saved_predictions).whole,
            "seconds": sum(session.seconds for session in sessions),
            "inference_ms": self.record.inference_ms,
            "parameters": sessions[-1].parameters,
            "retained_bytes": sessions[-1].retained_bytes,
        }

    @property
    def context(self) -> dict[str, str | bool]:
        """The columns that tell it from other runs, beyond its dataset, method and seed."""
        return {
            "study": self.identity.study,
            "protocol": self.identity.protocol,
            "evaluate": self.record.settings["evaluate"],
            "data": "synthetic" if self.record.synthetic else "real",
            "view": self.record.view,
            "precision": self.record.precision,
            "fingerprint": self.record.fingerprint,
            "run": self.name,
            "outside": self.record.is_outside,
        }


@cache
def _shipped_methods() -> set[str]:
    return distribution("cilbench").entry_points.select(group="cilbench.methods").names


def sample_noise(runs: Sequence[Run], minus: Sequence[Run] = ()) -> Noise:
    """What the test samples add to the average top-1 of some runs, or to their lead over others.

    Unless all of them know their twin groups, each sample counts as a group.
    """
    by_group = all(run.has_groups for run in (*runs, *minus))
    return bootstrap.noise(
        *([resampled(run.saved_predictions, by_group) for run in side] for side in (runs, minus))
    )


def scored_file(run: Run) -> str:
    """The digest of the file that an outside run came from, in which its name ends."""
    return run.name.rpartition("-")[2]


def without_outsiders(runs: Iterable[Run]) -> list[Run]:
    """Those that can speak for a table's training or, if none was trained here, all of them."""
    runs = list(runs)
    return [run for run in runs if not run.record.is_outside] or runs


def in_order(runs: Iterable[Run]) -> list[Run]:
    """As tables list them: the baselines, the proposed methods, the user's own, the bounds."""
    return sorted(runs, key=_place)


def _place(run: Run) -> tuple[Any, ...]:
    name = run.identity
    return (
        name.study,
        name.dataset,
        run.record.role == "bound",
        run.is_own,
        run.record.is_outside,
        run.record.role == "proposed",
        name.method,
        name.protocol,
        name.place,
        spell(name.changes),
        name.seed,
        run.requested,
    )


def results_table(runs: Sequence[Run]) -> pd.DataFrame:
    """The table of results.csv: a row per run and session, and a column per metric, in percent.

    The columns `dataset`, `method`, `variant`, `seed` and `session` name a row. `compare` returns
    this table, and `results_table(load_runs([folder]))` gives it again from a saved folder.
    """
    if not any(run.fits for run in runs):
        return pd.DataFrame(columns=["dataset", "method", "variant", "seed", "session"])
    return pd.DataFrame(
        names
        | {"session": number, "families": session.families}
        | ({"period": run.record.periods[number]} if run.record.periods else {})
        | {metric: curve[number] for metric, curve in run.curves.items()}
        | run.context
        for run, names in zip(runs, name_columns(runs), strict=True)
        for number, session in enumerate(run.record.sessions)
    )


def summary_table(runs: Sequence[Run]) -> pd.DataFrame:
    """The table of summary.csv: a row per run, with its averages, last values and costs.

    `average_top1_margin` is half the width of the 95% interval that the choice of test samples
    gives `average_top1`. A method that did not fit in its memory has `fits` false, and no metrics.
    """
    runs = sorted(runs, key=lambda run: not run.fits)
    return pd.DataFrame(
        names | run.summary | _verdicts(run) | run.context | {"folder": str(run.folder)}
        for run, names in zip(runs, name_columns(runs), strict=True)
    )


def _verdicts(run: Run) -> dict[str, float]:
    if not run.fits:
        return {"hardly_learns_added": False, "fits": False}
    accuracy = Estimate(run.summary["average_top1"], [sample_noise([run])])
    return {
        "average_top1_margin": accuracy.margin,
        "hardly_learns_added": run.summary["last_added_macro_recall"] < HARDLY_LEARNED,
        "fits": True,
    }
