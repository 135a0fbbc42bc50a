"""The class that every method extends."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from inspect import get_annotations
from typing import Any, ClassVar, Literal, get_type_hints

from torch import Tensor, nn

from ..config.search import SearchSpace
from ..config.settings import Settings
from ..config.types import Config
from ..data.samples import Samples
from ..errors import CilbenchError
from ..models.saved import SavedModel
from ..nn.heads import LinearHead
from ..nn.network import Network, infer
from ..nn.parts import bytes_in
from .benchmark import Experience
from .loop import Loop
from .stage import Stage


class Strategy(Loop):
    """A class-incremental method. It begins with the trained base model as `self.model`.

    A subclass annotates `config` with its own settings class and writes `learn`.
    """

    config: Config

    title: ClassVar[str] = ""
    """Its name in tables. The default is the name that it is run by."""
    role: ClassVar[Literal["baseline", "proposed", "bound"]] = "baseline"
    """A bound does not compete for the best. Others are measured against a proposed method."""
    state: ClassVar[tuple[str, ...]] = ("model",)
    """The attributes, parts, tensors or JSON values, that the method keeps between sessions."""
    takes_known_families: ClassVar[bool] = False
    """Whether `learn` may be given more samples of families that the model knows."""
    fixed_at_start: ClassVar[tuple[str, ...]] = ()
    """The settings that session 0 builds into the model, so that they cannot change later."""
    search_space: ClassVar[SearchSpace] = {}
    """What `tune` may try for each of its settings."""

    def __init__(self, *, config: Config, planned_families: int = 0, **loop: Any) -> None:
        super().__init__(**loop)
        self.config = config
        self.planned_families = planned_families
        """How many families it will have to hold in the end, to plan a budget of bytes by."""
        self.old = self.seen = 0
        self.train_base_on: Callable[[Samples], Network] | None = None

    def start(self, base: Samples) -> None:
        """Session 0: install a head or fill a memory, from the base families' samples."""

    def learn(self, new: Samples) -> Iterable[Stage] | None:
        """A later session, which takes the model from `self.old` families to `self.seen`.

        Yield a `Stage` to have it trained; the code after the `yield` runs once it has been.
        """
        raise NotImplementedError

    def stages(self, experience: Experience) -> Iterator[Stage]:
        if experience.families.start != self.seen:
            raise CilbenchError(
                f"Sessions are learned in order, once each: the next starts at family {self.seen}."
            )
        self.old, self.seen = experience.families.start, experience.families.stop
        if experience.is_part:
            self._forget_held_out(experience.samples)
        if self.old == 0:
            self.start(experience.samples)
        elif len(experience.samples):
            if (experience.samples.labels < self.old).any():
                self.check_takes_known_families()
            yield from self.learn(experience.samples) or ()

    def _forget_held_out(self, kept: Samples) -> None:
        """The shared base model has trained on the samples that a user has now held out."""
        if self.trains_ahead(self.settings):
            raise CilbenchError(
                f"{self.title} has trained on every session already, so nothing can be held out of "
                "one. Use the setting evaluate=validation."
            )
        if self.old == 0 and self.train_base_on:
            self.model.load_state_dict(self.train_base_on(kept).state_dict())

    def head[ModuleT: nn.Module](self, kind: type[ModuleT]) -> ModuleT:
        """`self.model.head`, known to be of this kind."""
        return _expect(self.model.head, kind)

    def backbone[ModuleT: nn.Module](self, kind: type[ModuleT]) -> ModuleT:
        """`self.model.backbone`, known to be of this kind."""
        return _expect(self.model.backbone, kind)

    def grow_head(self) -> None:
        """Give the linear head a score for each family seen so far."""
        self.model.head = self.head(LinearHead).resized(self.seen)

    def features_by_family(self, samples: Samples) -> list[Tensor]:
        """The backbone's features of these samples, as a tensor for each family."""
        features = infer(self.model.backbone, samples)
        return [features[positions] for positions in samples.families()]

    def kept(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.state}

    def restore(self, saved: SavedModel) -> None:
        """Take up the state that `kept` had when the model was saved."""
        for name in self.state:
            # A model of an earlier release lacks what the method has come to keep since.
            if name in saved.card.state or not hasattr(self, name):
                setattr(self, name, saved.load(name))
        self.model.to(self.device)
        self.seen = len(saved.card.families)

    def retained_bytes(self) -> int:
        """The size of all that `state` names."""
        return bytes_in(self.kept())

    @classmethod
    def config_class(cls) -> type[Config]:
        owner = next(base for base in cls.__mro__ if "config" in get_annotations(base))
        config_class: type[Config] = get_type_hints(owner)["config"]
        return config_class

    @classmethod
    def trains_ahead(cls, settings: Settings) -> bool:
        """Whether its base model is trained on every session's samples, as only a bound's may."""
        return False

    @classmethod
    def check_takes_known_families(cls) -> None:
        if not cls.takes_known_families:
            raise CilbenchError(
                f"{cls.title or cls.__name__} cannot take more samples of a known family. If its "
                "`learn` can, say so in its class: takes_known_families = True."
            )

    @classmethod
    def check_memory(cls, settings: Settings, families: int) -> None:
        exemplars = settings.exemplars(families)
        if "memory" in cls.state and exemplars is not None and exemplars < families:
            raise CilbenchError(
                f"{cls.title or cls.__name__} needs an exemplar per family, but there are "
                f"{families} and memory={settings.memory}. Use --set memory={families} or more."
            )

    @classmethod
    def workload(cls, config: Config, settings: Settings, sizes: Sequence[int]) -> int:
        """Roughly how many samples the increments will train on, given each session's size."""
        epochs: int = sum(value for key, value in config if key.endswith("epochs"))
        memory = settings.memory if "memory" in cls.state else 0
        return epochs * sum(
            size + min(memory, sum(sizes[:number])) for number, size in enumerate(sizes) if number
        )


def _expect[ModuleT: nn.Module](module: nn.Module, kind: type[ModuleT]) -> ModuleT:
    if not isinstance(module, kind):
        raise TypeError(f"Expected a {kind.__name__}, but the model has a {type(module).__name__}.")
    return module
