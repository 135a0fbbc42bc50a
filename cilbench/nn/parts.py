"""Modules that can be saved as a JSON spec plus tensors, and rebuilt without unpickling."""

import copy
import inspect
from collections.abc import Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any, ClassVar

import safetensors.torch
import torch
from torch import Tensor, nn

from ..errors import CilbenchError
from ..registry import FILE_MODULE_PREFIX
from ..running.context import holding
from ..running.storage import write_bytes

Tensors = dict[str, Tensor]

is_being_restored = ContextVar("is_being_restored", default=False)
"""True while parts are made whose saved weights will follow, so that none need be fetched."""


class MissingPart(CilbenchError):
    """The module that defines a part has not been imported."""


class Part(nn.Module):
    """The base of every module that a method keeps, which lets it be saved without pickling.

    A part keeps each argument of its constructor as an attribute of the same name. An argument is a
    JSON value, another part, or a list of parts, kept as an `nn.ModuleList`. Buffers may change
    shape as they please. Saved models know a part by its package and class, so its module may be
    moved or renamed.
    """

    kinds: ClassVar[dict[str, type["Part"]]] = {}

    saved_as: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "saved_as" not in vars(cls):
            cls.saved_as = stable_name(f"{cls.__module__}.{cls.__name__}")
        Part.kinds[cls.saved_as] = cls


def stable_name(import_path: str) -> str:
    package, *_, name = import_path.split(".")
    return f"{package.removeprefix(FILE_MODULE_PREFIX)}.{name}"


def specs_of(values: Mapping[str, Any]) -> dict[str, Any]:
    """What `assemble` needs of these parts, tensors and JSON values, beside their tensors."""
    return {name: _spec(value) for name, value in values.items()}


def save_tensors(path: Path, values: Mapping[str, Any], metadata: dict[str, str]) -> None:
    # `save_file` would leave a scratch file of its own after a kill, and ignore the umask.
    write_bytes(path, safetensors.torch.save(_copies_of(values), metadata))


def _copies_of(values: Mapping[str, Any]) -> Tensors:
    """Their tensors as safetensors wants them: on the CPU, contiguous and unshared."""
    return {
        name: tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in tensors_in(values).items()
    }


def tensors_in(values: Mapping[str, Any]) -> Tensors:
    tensors: Tensors = {}
    for name, value in values.items():
        if isinstance(value, nn.Module):
            tensors |= value.state_dict(prefix=f"{name}.")
        elif isinstance(value, Tensor):
            tensors[name] = value
    return tensors


def bytes_in(values: Mapping[str, Any]) -> int:
    """A shared tensor counts once."""
    return sum({each.data_ptr(): each.nbytes for each in tensors_in(values).values()}.values())


def assemble(name: str, spec: dict[str, Any], tensors: Tensors) -> Any:
    if "tensor" in spec:
        return tensors[name].clone()
    with holding(is_being_restored, True):
        value = _construct(spec)
    if isinstance(value, nn.Module):
        own = {
            key.removeprefix(f"{name}."): t
            for key, t in tensors.items()
            if key.startswith(f"{name}.")
        }
        for key in dict(value.named_buffers()):
            if key in own:
                owner, _, attribute = key.rpartition(".")
                setattr(value.get_submodule(owner), attribute, torch.empty_like(own[key]))
        value.load_state_dict(own)
        for key, parameter in value.named_parameters():
            parameter.requires_grad_(key not in spec["frozen"])
    return value


def _spec(value: Any, outermost: bool = True) -> dict[str, Any]:
    if isinstance(value, Part | nn.ModuleList):
        frozen = [key for key, parameter in value.named_parameters() if not parameter.requires_grad]
        return _module_spec(value) | ({"frozen": frozen} if outermost else {})
    if isinstance(value, list | tuple) and any(isinstance(each, nn.Module) for each in value):
        raise CilbenchError("A plain list of modules cannot be saved. Use an nn.ModuleList.")
    if isinstance(value, Tensor) and outermost:
        return {"tensor": True}
    if isinstance(value, str | int | float | list | tuple | dict | None):
        return {"value": value}
    raise CilbenchError(
        f"A {type(value).__name__} cannot be saved. A method's state consists of tensors, "
        "JSON values and modules that extend cilbench.Part."
    )


def _module_spec(module: Part | nn.ModuleList) -> dict[str, Any]:
    if not isinstance(module, Part):
        return {"parts": [_spec(each, False) for each in module]}
    names = list(inspect.signature(type(module).__init__).parameters.values())[1:]
    arguments = [
        each.name for each in names if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    return {
        "part": _name_to_save(type(module)),
        "arguments": {name: _spec(getattr(module, name), False) for name in arguments},
    }


def _name_to_save(kind: type[Part]) -> str:
    if (namesake := Part.kinds[kind.saved_as]).__module__ != kind.__module__:
        raise CilbenchError(
            f"{kind.__module__} and {namesake.__module__} each have a part {kind.saved_as}. "
            'Give one of them a name of its own, with the class attribute saved_as = "...".'
        )
    return kind.saved_as


def _construct(spec: dict[str, Any]) -> Any:
    if "value" in spec:
        return spec["value"]
    if "parts" in spec:
        return _construct_list(spec["parts"])
    name = spec["part"]
    if name not in Part.kinds:
        raise MissingPart(f"The model needs {name}. Name the method's file with --method.")
    arguments = {key: _construct(argument) for key, argument in spec["arguments"].items()}
    return Part.kinds[name](**arguments)


def _construct_list(specs: list[dict[str, Any]]) -> nn.ModuleList:
    """A repeated part is copied, since initialising a ResNet takes far more time and memory."""
    parts = nn.ModuleList()
    for place, spec in enumerate(specs):
        repeats = place > 0 and spec == specs[place - 1]
        parts.append(copy.deepcopy(parts[-1]) if repeats else _construct(spec))
    return parts
