"""Holds a method to a memory in bytes, of which a frozen backbone takes its share first."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..config.settings import Settings
from ..errors import DoesNotFit
from ..nn.frozen import FrozenBackbone
from ..nn.parts import bytes_in


class Budget:
    """A method never sees the frozen backbone, but its model is of no use without it."""

    def __init__(self, settings: Settings, frozen: FrozenBackbone | None) -> None:
        self.settings, self.frozen_bytes = settings, bytes_in({"frozen": frozen})

    @property
    def settings_for_the_method(self) -> Settings:
        if not self.settings.memory_bytes:
            return self.settings
        left = max(1, self.settings.memory_bytes - self.frozen_bytes)
        return self.settings.model_copy(update={"memory_bytes": left})

    @contextmanager
    def adding_to_what_is_needed(self) -> Iterator[None]:
        """For a method that finds, as it trains, that it will not fit."""
        try:
            yield
        except DoesNotFit as problem:
            raise DoesNotFit(problem.needed + self.frozen_bytes) from None

    def checked_total(self, methods_bytes: int) -> int:
        total = methods_bytes + self.frozen_bytes
        if self.settings.memory_bytes and total > self.settings.memory_bytes:
            raise DoesNotFit(total)
        return total
