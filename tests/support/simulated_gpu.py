"""Lets the CUDA path run without a GPU.

Tensors on "cuda" are computed on the CPU, but obey CUDA's rules against mixing devices and against
NumPy, and autocast applies to them. That checks where our tensors are. It says nothing of kernels
or speed.
"""

from contextlib import ExitStack, contextmanager, nullcontext
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
NAME = "simulated GPU"
MAY_MIX = {"copy_", "_has_compatible_shallow_copy_type", "__set__"}
INDEXING = {"__getitem__", "__setitem__"}


def is_on_gpu(tensor):
    return hasattr(tensor.untyped_storage(), "on_gpu")


def tensors_in(values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def put_on_gpu(values):
    for tensor in tensors_in(values):
        tensor.untyped_storage().on_gpu = True
    return values


def move(tensor, *args, copy=False, **options):
    if args and isinstance(args[0], Tensor):
        args = (GPU if is_on_gpu(args[0]) else CPU, args[0].dtype)
    device, dtype, _, layout = torch._C._nn._parse_to(*args, **options)
    to_gpu = device.type == "cuda" if device else is_on_gpu(tensor)
    copy = copy or to_gpu != is_on_gpu(tensor)
    moved = tensor.to(dtype=dtype, copy=copy, memory_format=layout or torch.preserve_format)
    return put_on_gpu(moved) if to_gpu else moved


def check_devices(name, args, kwargs):
    places = {is_on_gpu(t) for t in tensors_in((args, kwargs)) if t.ndim or is_on_gpu(t)}
    if name in ("numpy", "__array__") and True in places:
        raise TypeError("A tensor on the GPU was given to NumPy.")
    if name in INDEXING and is_on_gpu(args[0]):
        # Its indices may be on the CPU.
        return
    if len(places) > 1 and name not in MAY_MIX:
        raise RuntimeError(f"{name} was given tensors on two devices.")


class Simulation(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        if function == Tensor.device.__get__:
            return GPU if is_on_gpu(args[0]) else CPU
        if function == Tensor.is_cuda.__get__:
            return is_on_gpu(args[0])
        if name in ("to", "cpu"):
            return move(*args, **kwargs) if name == "to" else move(*args, CPU)
        if name == "pin_memory":
            return args[0]
        if name == "_parse_to":
            return function(*args, **kwargs)
        if device := kwargs.get("device"):
            result = function(*args, **kwargs | {"device": CPU})
            return put_on_gpu(result) if torch.device(device).type == "cuda" else result
        check_devices(name, args, kwargs)
        result = function(*args, **kwargs)
        deciding = args[:1] if name in MAY_MIX else (args, kwargs)
        return put_on_gpu(result) if any(map(is_on_gpu, tensors_in(deciding))) else result


@contextmanager
def simulated_gpu():
    answers = {
        "_lazy_init": None,
        "is_available": True,
        "is_current_stream_capturing": False,
        "device_count": 1,
        "device": nullcontext(),
        "get_arch_list": ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"],
        "get_device_capability": (8, 9),
        "get_device_name": NAME,
        "mem_get_info": (2**30, 2**30),
    }
    autocast = torch.autocast
    with ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(mock.patch.object(torch.cuda, name, return_value=answer))
        stack.enter_context(mock.patch("torch.autocast", lambda _, dtype: autocast("cpu", dtype)))
        # Optimizers and recurrent layers would otherwise ask the driver.
        stack.enter_context(mock.patch("torch.accelerator.current_accelerator", return_value=None))
        stack.enter_context(mock.patch("torch.backends.cudnn.is_acceptable", return_value=False))
        stack.enter_context(Simulation())
        yield
