"""How a method with a ridge head keeps within a budget of bytes: by the head's width."""

from bisect import bisect_right
from typing import TYPE_CHECKING

import torch

from ..errors import DoesNotFit
from .parts import bytes_in
from .ridge import RidgeHead
from .ridge_factor import RidgeFactor

if TYPE_CHECKING:
    from ..training.strategy import Strategy


def affordable_width(method: "Strategy", head: type[RidgeHead], most: int) -> int:
    """The width that a ridge head can start with: `most`, or what a budget of bytes pays for.

    Under a budget the head needs a seed, so that its projection takes no bytes.
    """
    spent = bytes_in({"backbone": method.model.backbone})
    return _widest(method, head, most, spent, torch.float32)


def narrow_to_budget(method: "Strategy", factor: RidgeFactor) -> None:
    """Narrow a method's ridge head and its factor until the method fits its budget of bytes.

    Call it after adding samples to the factor, and before fitting the head. The method may have
    outgrown its plan, by more families or by a change to double precision.
    """
    if not method.settings.memory_bytes:
        return
    head = method.head(RidgeHead)
    spent = method.retained_bytes() - bytes_in({"head": head, "factor": factor})
    width = _widest(method, type(head), head.width, spent, factor.triangle.dtype)
    head.narrow(width)
    factor.narrow(width)


def _widest(
    method: "Strategy", head: type[RidgeHead], most: int, spent: int, precision: torch.dtype
) -> int:
    budget, families = method.settings.memory_bytes, max(method.planned_families, method.seen)
    if not budget:
        return most

    def needed(width: int) -> int:
        factor_bytes = RidgeFactor.bytes_at(width, families, precision)
        return spent + factor_bytes + head.narrowed_bytes(width, families)

    if needed(1) > budget:
        raise DoesNotFit(needed(1))
    return bisect_right(range(1, most + 1), budget, key=needed)
