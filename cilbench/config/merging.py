"""Merges the layers of configuration (dataset, protocols, `--set`) into typed settings."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import ValidationError

from ..errors import CilbenchError, unknown
from .settings import Settings
from .types import Config
from .yaml_text import load_yaml

Layer = dict[str, Any]


class Typed(str):
    """A value as it was typed after `--set`. Only its setting's type says how to read it."""


def parse_assignments(assignments: Iterable[str]) -> Layer:
    layer: Layer = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not text.strip():
            raise CilbenchError(f"--set takes key=value, such as epochs=5; got '{assignment}'.")
        is_group = text.lstrip().startswith("{") and key.strip().lower() != "password"
        layer[key] = load_yaml(text, f"--set {key}") if is_group else Typed(text)
    return layer


def flatten(nested: Mapping[Any, Any] | None, prefix: str = "") -> Layer:
    """Dotted, lower-case keys."""
    layer: Layer = {}
    for name, value in (nested or {}).items():
        key = prefix + str(name).strip().lower().replace("-", "_")
        if isinstance(value, Mapping):
            layer |= flatten(value, f"{key}.")
        else:
            layer[key] = value
    return layer


def keys_of(model: type[Config]) -> list[str]:
    return list(_types_of(model))


def _types_of(model: type[Config]) -> dict[str, Any]:
    types: dict[str, Any] = {}
    for name, field in model.model_fields.items():
        if isinstance(field.default, Config):
            types |= {f"{name}.{key}": kind for key, kind in _types_of(type(field.default)).items()}
        else:
            types[name] = field.annotation
    return types


def validate[ConfigT: Config](model: type[ConfigT], layer: Layer) -> ConfigT:
    types = _types_of(model)
    nested: dict[str, Any] = {}
    for key, value in layer.items():
        if key not in types:
            raise unknown("setting", key, types)
        *groups, name = key.split(".")
        target = nested
        for group in groups:
            target = target.setdefault(group, {})
        target[name] = _read(key, value, list(_alternatives(types[key])))
    try:
        return model.model_validate(nested)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(part for part in problem["loc"] if isinstance(part, str))
        key = next((key for key in layer if f"{place}.".startswith(f"{key}.")), place)
        reason = problem["msg"].removeprefix("Value error, ")
        subject = f"setting {key}={layer.get(key, problem['input'])}" if key else "settings"
        raise CilbenchError(f"Bad {subject}: {reason}.") from error


def _alternatives(annotation: Any) -> Iterator[Any]:
    """The types and literal values that an annotation is made of."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        yield from arguments
    elif origin is None:
        yield annotation
    else:
        for argument in arguments[:1] if origin is Annotated else arguments:
            yield from _alternatives(argument)


def _read(key: str, value: Any, alternatives: list[Any]) -> Any:
    """Text stays as it is, a path for one. A choice among names may be in any case."""
    if not isinstance(value, str):
        return value
    for choice in alternatives:
        if isinstance(choice, str) and choice.lower() == value.strip().lower():
            return choice
    if not isinstance(value, Typed):
        return value
    text = str.__str__(value)
    if key == "password":
        return text
    if type(None) in alternatives and text.strip().lower() in ("null", "~"):
        return None
    is_text = bool({str, Path} & {each for each in alternatives if isinstance(each, type)})
    if is_text and not {int, float} & set(alternatives):
        with suppress(CilbenchError):
            if text.lstrip().startswith(("[", "'", '"')):
                quoted = load_yaml(text, key)
                return [str(each) for each in quoted] if isinstance(quoted, list) else quoted
        return text
    return load_yaml(text, f"The value in --set {key}={text}")


def check_keys(
    keys: Iterable[str], methods: Mapping[str, type[Config]], shared: Iterable[str]
) -> None:
    """Refuse a key that neither the shared settings nor any of these methods would read."""
    known = list(shared)
    for name, model in methods.items():
        known += [prefix + key for key in keys_of(model) for prefix in ("", scope(name))]
    for key in keys:
        if key == "gpu_precision" and "precision" in known:
            raise CilbenchError("The setting gpu_precision is now called precision.")
        if key not in known:
            raise unknown("setting", key, [name for name in known if "." in key or "." not in name])


def shared_part(layer: Layer) -> Layer:
    return {key: layer[key] for key in keys_of(Settings) if key in layer}


def method_part(layer: Layer, name: str, model: type[Config]) -> Layer:
    """What a layer says to one method: `lwf.rate` beats a bare `rate`."""
    return {
        key: layer[prefix + key]
        for prefix in ("", scope(name))
        for key in keys_of(model)
        if prefix + key in layer
    }


def merged(layers: Iterable[Layer]) -> Layer:
    return {key: value for layer in layers for key, value in layer.items()}


def scope(method: str) -> str:
    return f"{method.replace('-', '_')}."


def spell_value(value: Any) -> str:
    """A setting's value as tables show it and `--set` takes it, such as 0.1, true or [30,50]."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple):
        return f"[{','.join(map(spell_value, value))}]"
    return str(value).lower().removesuffix(".0")


def values_of(config: Config, keys: Iterable[str]) -> Layer:
    """The validated values of these dotted keys, in the order of the alphabet."""
    values = flatten(config.model_dump(mode="json"))
    return {key: values[key] for key in sorted(keys)}


def spell_values(config: Config, keys: Iterable[str]) -> dict[str, str]:
    """The same, spelt one way however they were typed."""
    return {key: spell_value(value) for key, value in values_of(config, keys).items()}
