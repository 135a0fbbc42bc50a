"""timm's models as backbones. Only naming one imports this module, and with it timm."""

import copy
from functools import lru_cache
from typing import Any

import numpy as np
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..errors import CilbenchError
from .parts import is_being_restored
from .waves import use_waves
from .weight_files import WeightFile, timm_name

MOST_DEPTHS = 4
# Most models halve their maps five times.
SMALLEST_SIDE = 32


class Pretrained(nn.Module):
    """A timm model without its classifier, which is given grey images as it was trained to."""

    scale: Tensor
    shift: Tensor

    def __init__(self, model: Any, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.model, about = model, model.pretrained_cfg
        self.size, self.interpolation = _input_size(about, shape), about["interpolation"]
        # Inputs run from -1 to 1, and the model's mean and deviation are for 0 to 1.
        mean, deviation = torch.tensor([about["mean"], about["std"]], dtype=torch.float32)
        self.register_buffer("scale", 0.5 / deviation)
        self.register_buffer("shift", (0.5 - mean) / deviation)
        *stages, last = _stages(model) or [""]
        spread = np.linspace(0, len(stages) - 1, min(len(stages), MOST_DEPTHS))
        self.depths = tuple(stages[round(place)] for place in spread)
        if last and any(weight.ndim > 1 for weight in self.get_submodule(last).parameters()):
            self.last_block = last

    def forward(self, images: Tensor) -> Tensor:
        if images.shape[2:] != self.size:
            images = functional.interpolate(
                images, self.size, mode=self.interpolation, antialias=True
            ).clamp(-1, 1)
        channels_last = torch.addcmul(self.shift, images.permute(0, 2, 3, 1), self.scale)
        features: Tensor = self.model(channels_last.permute(0, 3, 1, 2))
        return features

    def as_maps(self, output: Tensor | tuple[Tensor, ...]) -> Tensor:
        """What one of the `depths` gives, as channels of rows and columns."""
        if isinstance(output, tuple):
            output = output[0]
        if output.ndim == 3:
            # A class token, and any registers, come before the square of patches.
            side = int(output.shape[1] ** 0.5)
            return torch.unflatten(output[:, -side * side :], 1, (side, side)).permute(0, 3, 1, 2)
        if getattr(self.model, "output_fmt", None) == "NHWC":
            return output.permute(0, 3, 1, 2)
        return output


def pretrained(reference: str, shape: tuple[int, ...]) -> nn.Module:
    name = timm_name(reference)
    if is_being_restored.get():
        return Pretrained(_without_weights(name), shape)
    return Pretrained(copy.deepcopy(_with_weights(name, weights_for(reference, shape))), shape)


def weights_for(reference: str, shape: tuple[int, ...]) -> WeightFile:
    """Nothing is downloaded for inputs that the model could not take."""
    if len(shape) != 2:
        raise CilbenchError(
            f"The backbone {reference} needs images. For a table, use --set backbone=mlp."
        )
    return WeightFile.of(reference)


def _without_weights(name: str) -> nn.Module:
    model: nn.Module = timm.create_model(name, num_classes=0)
    use_waves(model)
    return model.to(memory_format=torch.channels_last)


@lru_cache(maxsize=1)
@torch.random.fork_rng(devices=[])
def _with_weights(name: str, file: WeightFile) -> nn.Module:
    """It leaves torch's generator alone, or a run would depend on whether this was cached."""
    weights, model = file.read(), _without_weights(name)
    # timm converts other libraries' names, but is strict only if the classifiers agree.
    classes = _count_classes(weights, model.pretrained_cfg)
    source = {"state_dict": weights, "num_classes": classes, "label_offset": 0}
    try:
        whole = timm.create_model(
            name, pretrained=True, pretrained_cfg_overlay=source, num_classes=classes
        )
        loaded = whole.state_dict()
        model.load_state_dict({key: loaded[key] for key in model.state_dict()})
    except (RuntimeError, KeyError) as error:
        reason = " ".join(str(error).split())[:200]
        raise CilbenchError(
            f"{file.path} does not hold the weights of timm's {name} ({reason}). Name the file "
            "after the model that it is for."
        ) from error
    return model


def _count_classes(weights: dict[str, Tensor], about: Any) -> int:
    names = about["classifier"]
    first = names if isinstance(names, str) else names[0]
    return len(weights.get(f"{first}.weight", ()))


def _input_size(about: Any, shape: tuple[int, ...]) -> tuple[int, ...]:
    if about.get("fixed_input_size"):
        return tuple(about["input_size"][1:])
    smallest = about.get("min_input_size", (SMALLEST_SIDE,))[-1]
    return tuple(max(side, smallest) for side in shape)


def _stages(model: nn.Module) -> list[str]:
    """The layers that timm lists as giving the model's features, from the shallowest."""
    layers = dict(model.named_modules())
    listed = [stage["module"] for stage in getattr(model, "feature_info", ())]
    return [f"model.{name}" for name in listed if name and name in layers]
