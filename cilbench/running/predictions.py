"""Gathers what a run's model predicts after each session, and saves it."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from ..data.samples import Samples
from ..data.stream import Stream
from ..errors import CilbenchError
from ..models.saved import SavedModel
from ..nn.network import Network
from ..nn.reuse import SessionScorer
from ..results.index import PREDICTIONS
from ..results.metrics import TOP_K
from ..results.saved_predictions import RANKS, UNKNOWN
from .labelling import Labelling
from .storage import write_table

COLUMNS = ["session", "id", "label", "twin", "before", *RANKS]
NONE = -1

Ranker = Callable[[Samples], tuple[Tensor, Tensor]]
"""Gives each sample's `TOP_K` best labels, padded with `NONE`, and its confidence."""


class Predictions:
    """A row per session and scored sample. Labels are the stream's."""

    def __init__(self, stream: Stream, scores_unknown: bool) -> None:
        self.scores_unknown = scores_unknown
        self.stream, self.scorer = stream, SessionScorer()
        self.rows: list[Tensor] = []
        self.confidence: list[Tensor] = []
        # What the latest model says of the next session's test samples.
        self.ahead = torch.full([len(stream.sessions[0].test)], NONE)

    def add(self, number: int, model: Network, labelling: Labelling) -> None:
        self.add_ranked(
            number, lambda samples: self._ranked(samples, model, labelling, number), labelling
        )

    def add_ranked(self, number: int, rank: Ranker, labelling: Labelling) -> None:
        stream, session = self.stream, self.stream.sessions[number]
        scored = session.test + session.unknown if self.scores_unknown else session.test
        ranking, confidence = rank(scored)
        columns = [
            torch.full_like(scored.rows, number),
            scored.rows,
            scored.labels,
            torch.from_numpy(stream.has_twin(scored, labelling.trained)),
            pad(self.ahead, (0, len(scored) - len(session.test)), value=NONE),
        ]
        self.rows.append(torch.column_stack([*columns, ranking]).int())
        self.confidence.append(confidence)
        if number + 1 < len(stream.sessions):
            following = stream.sessions[number + 1].test
            if not following.rows.equal(scored.rows[: len(following)]):
                ranking, _ = rank(following)
            is_seen = following.labels < session.families.stop
            self.ahead = ranking[: len(following), 0].where(is_seen, NONE)

    def _ranked(
        self, samples: Samples, model: Network, labelling: Labelling, number: int
    ) -> tuple[Tensor, Tensor]:
        scores, confidence = self.scorer(model, samples.split_at_labels(self.stream.ends))
        if scores.shape[1] != len(labelling.known):
            raise CilbenchError(
                f"After session {number} the model scores {scores.shape[1]} families, "
                f"but {len(labelling.known)} have been seen."
            )
        if scores.isnan().any() or confidence.isnan().any():
            raise CilbenchError(
                f"Training diverged in session {number}: scores are NaN. Lower the rate."
            )
        ranking = labelling.known[torch.cat([best_columns(some) for some in scores.split(4096)])]
        return pad(ranking, (0, TOP_K - ranking.shape[1]), value=NONE), confidence.clone()

    def save(self, folder: Path, labelling: Labelling) -> None:
        stream, samples = self.stream, self.stream.dataset.samples
        table = pd.DataFrame(torch.cat(self.rows).numpy(), columns=COLUMNS).astype({"twin": bool})
        rows = table["id"].to_numpy()
        table["id"] = samples["id"].array[rows]
        table["confidence"] = torch.cat(self.confidence).numpy()
        is_seen = table["label"] < np.array(stream.ends)[table["session"]]
        unknown = table.loc[~is_seen, ["session", "id", "confidence", RANKS[0]]]
        write_table(
            folder / UNKNOWN, unknown.assign(family=samples["family"].array[rows[~is_seen]])
        )
        tested = table[is_seen].assign(distance=np.nan, group=_groups(samples, rows[is_seen]))
        is_last = tested["session"] == len(stream.sessions) - 1
        tested.loc[is_last, "distance"] = stream.distances(
            stream.sessions[-1].test, labelling.trained
        )
        write_table(folder / PREDICTIONS, tested)

    def state(self) -> dict[str, Tensor]:
        rows, confidence = torch.cat(self.rows), torch.cat(self.confidence)
        return {"_rows": rows, "_confidence": confidence, "_ahead": self.ahead}

    def restore(self, saved: SavedModel) -> None:
        self.rows, self.confidence = [saved.load("_rows")], [saved.load("_confidence")]
        self.ahead = saved.load("_ahead")


def best_columns(scores: Tensor) -> Tensor:
    """Each row's `TOP_K`. Of equal scores the first comes first, which `topk` does not promise."""
    left, columns = scores.double().nan_to_num(), []
    for _ in range(min(TOP_K, scores.shape[1])):
        columns.append(left.argmax(dim=1, keepdim=True))
        left.scatter_(1, columns[-1], -torch.inf)
    return torch.cat(columns, dim=1)


def _groups(samples: pd.DataFrame, rows: NDArray[np.int32]) -> NDArray[np.int64]:
    """A number for each row's twin group, which follows from its name and so from no other row."""
    places, distinct = pd.factorize(rows)
    names = samples["group"].iloc[distinct].to_numpy()
    return pd.util.hash_array(names, categorize=False).astype(np.int64)[places]
