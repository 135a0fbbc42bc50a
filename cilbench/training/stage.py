"""What a method asks the loop to do: train on these samples, with this loss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from torch import Tensor, nn
from torch.nn import functional

from ..config.recipe import Recipe
from ..data.fields import Fields
from ..data.samples import Samples


@dataclass
class Batch:
    """What a stage's loss is given: a batch's `inputs` and `labels`, and what was computed of them.

    `features` are the backbone's outputs and `scores` the head's. `teacher` is the output of the
    stage's teacher, if it has one.
    """

    inputs: Tensor
    labels: Tensor
    locate: Callable[[], Tensor] = field(init=False, repr=False)
    stage_fields: Fields = field(init=False, repr=False)
    teacher: Tensor = field(init=False)
    features: Tensor = field(init=False)
    scores: Tensor = field(init=False)

    @cached_property
    def positions(self) -> Tensor:
        """Each sample's place among the stage's, or -1 for one that a plugin has brought."""
        return self.locate()

    @cached_property
    def fields(self) -> Fields:
        """The batch's rows of each field that its samples have. See `Samples.with_fields`."""
        return {name: values[self.positions] for name, values in self.stage_fields.items()}


def cross_entropy(batch: Batch) -> Tensor:
    """The usual loss of a batch's scores against its labels, and the default of a `Stage`."""
    return functional.cross_entropy(batch.scores, batch.labels)


def distillation(
    scores: Tensor,
    teacher: Tensor,
    temperature: float,
    weights: Tensor | None = None,
    *,
    families: Tensor | None = None,
) -> Tensor:
    """Cross-entropy against the teacher's softened scores, over the families that it knows.

    `weights` scale the teacher's probability of each of them. `families` names the only ones to
    take part, each once.
    """
    targets = teacher / temperature
    if weights is not None:
        targets = targets + weights.log()
    if families is not None and len(families) < teacher.shape[1]:
        scores, targets = scores.index_select(1, families), targets.index_select(1, families)
    if not targets.shape[1]:
        return scores.new_zeros(())
    softened = scores[:, : targets.shape[1]] / temperature
    return functional.cross_entropy(softened, targets.softmax(dim=1))


@dataclass(frozen=True)
class Stage:
    """A spell of training, which a method's `learn` yields: on `samples`, by `recipe`, with `loss`.

    It trains those of the model's parameters that require gradients.

    `teacher` is any frozen module. It sees each sample once, and its output is `batch.teacher`.
    `features` stands in for the model's backbone, where that output saves work. `modules` are
    trained along with the model, such as an auxiliary head that the loss uses. `augment` changes
    each batch's inputs. The teacher then sees those, at every step.
    """

    samples: Samples
    recipe: Recipe
    loss: Callable[[Batch], Tensor] = cross_entropy
    teacher: nn.Module | None = None
    features: Callable[[Batch], Tensor] | None = None
    modules: Sequence[nn.Module | nn.Parameter] = ()
    augment: Callable[[Tensor], Tensor] | None = None
