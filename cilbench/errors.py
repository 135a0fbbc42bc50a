"""Errors that a user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches


class CilbenchError(Exception):
    """A failure whose message names the cause and the remedy. The CLI prints no traceback."""


class BrokenPlugin(CilbenchError):
    """A plugin that cannot be imported. The others go on without it."""


class UnreadableSample(CilbenchError):
    """Raised for a file that cannot be a sample. A build counts it by its message, and goes on."""


class Unrunnable(CilbenchError):
    """A task that cannot run as it was planned, through no fault of its settings."""


class DoesNotFit(CilbenchError):
    """Raised when a method needs more bytes than `memory` allows. Reports list it as too large."""

    def __init__(self, needed: float) -> None:
        super().__init__(
            f"It needs {needed:,} bytes or more, and the memory is less. Use --set memory=..."
        )
        self.needed = needed


def unknown(kind: str, name: str, known: Iterable[str]) -> CilbenchError:
    """The error to raise for a `name` that is none of the `known` ones. It suggests the nearest."""
    choices = sorted(set(known))
    nearest = get_close_matches(name.lower(), choices, n=1)
    suggestion = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return CilbenchError(f"Unknown {kind} '{name}'.{suggestion} Choose from: {', '.join(choices)}.")
