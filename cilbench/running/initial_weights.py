"""A hash of what a backbone starts from, which covers any file of weights, however it is read."""

import hashlib
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from ..errors import CilbenchError
from ..nn.network import Backbone
from ..nn.precision import Precision


def initial_backbone(name: str, shape: tuple[int, ...], precision: Precision = "fp32") -> Backbone:
    """The same in every process, even if some of its weights are random."""
    try:
        with _alike_in_every_process():
            return Backbone(name, shape, precision)
    except CilbenchError:
        raise
    except Exception as error:
        raise CilbenchError(
            f"The backbone '{name}' fails on inputs of shape {tuple(shape)}: "
            f"{type(error).__name__}: {error}"
        ) from error


def initial_weights_digest(name: str, shape: tuple[int, ...]) -> str:
    digest = hashlib.sha256()
    for tensor in _tensors(initial_backbone(name, shape)):
        values = tensor.detach().cpu().to_dense().flatten().contiguous()
        digest.update(values.view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _tensors(network: nn.Module) -> Iterator[Tensor]:
    """More than `state_dict` holds: unsaved buffers and plain attributes too."""
    for layer in network.modules():
        own = [*layer.parameters(recurse=False), *layer.buffers(recurse=False)]
        for value in [*own, *vars(layer).values()]:
            if isinstance(value, np.ndarray) and np.issubdtype(value.dtype, np.number):
                yield torch.from_numpy(value.copy())
            elif isinstance(value, Tensor) and not nn.parameter.is_lazy(value):
                yield value


@contextmanager
def _alike_in_every_process() -> Iterator[None]:
    """Fixed seeds, and one thread: an orthogonal initialisation rounds by the thread count."""
    with torch.random.fork_rng(devices=[]), ExitStack() as afterwards:
        afterwards.callback(random.setstate, random.getstate())
        afterwards.callback(np.random.set_state, np.random.get_state())
        afterwards.callback(torch.set_num_threads, torch.get_num_threads())
        random.seed(0)
        np.random.seed(0)
        torch.default_generator.manual_seed(0)
        torch.set_num_threads(1)
        yield
