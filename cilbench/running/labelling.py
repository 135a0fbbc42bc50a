"""Which of a session's samples get a label, and so which families a model has been told of."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..data.samples import Samples
from ..data.stream import Stream
from ..models.saved import SavedModel
from ..nn.network import Network, scores_and_confidence


class Labelling:
    """Under a budget a family may go unnoticed, so a model numbers families as it meets them.

    `known` has the stream's label for each of the model's, and `trained` the rows labelled so far.
    """

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.known = self.trained = torch.arange(0)

    def choose(self, number: int, model: Network | None) -> Samples:
        """No label has a say in the choice. Only the least confident need a model to be found."""
        samples, settings = self.stream.sessions[number].train, self.stream.settings
        budget = settings.labels_per_period
        if not (number and budget) or len(samples) <= budget:
            return samples
        # Samples come sorted by label, which must not break ties.
        random = np.random.default_rng([settings.seed, number])
        order = torch.from_numpy(random.permutation(len(samples)))
        if settings.labelling == "least-confident":
            assert model is not None
            confidence = scores_and_confidence(model, samples)[1]
            order = order[confidence[order].argsort(stable=True)]
        return samples[order[:budget].sort().values]

    def reveal(self, chosen: Samples) -> tuple[range, Samples]:
        """The families that are new to the model, and the samples, both in its numbering."""
        first, present = len(self.known), chosen.labels.unique()
        self.known = torch.cat([self.known, present[~torch.isin(present, self.known)]])
        self.trained = torch.cat([self.trained, chosen.rows])
        numbering = torch.empty(len(self.stream.families), dtype=torch.long)
        numbering[self.known] = torch.arange(len(self.known))
        labelled = replace(chosen, labels=numbering[chosen.labels])
        return range(first, len(self.known)), labelled[labelled.labels.argsort(stable=True)]

    def state(self) -> dict[str, Tensor]:
        return {"_known": self.known, "_trained": self.trained}

    def restore(self, saved: SavedModel) -> None:
        self.known, self.trained = saved.load("_known"), saved.load("_trained")
