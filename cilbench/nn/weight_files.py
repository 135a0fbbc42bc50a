"""Finds and reads the weights of a pretrained backbone. Nothing else in cilbench asks the hub."""

import pickle
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import timm
import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError

from ..errors import CilbenchError, unknown
from ..registry import TIMM
from ..running.progress import log
from .parts import Tensors


class WeightFile(NamedTuple):
    """It compares unequal once the file has been written again, and so can key a cache."""

    path: Path
    size: int
    changed_ns: int

    @classmethod
    def of(cls, reference: str) -> "WeightFile":
        path = _from_the_hub(reference) if reference.startswith(TIMM) else Path(reference)
        path = path.expanduser().absolute()
        if not path.is_file():
            raise CilbenchError(f"The backbone file {reference} does not exist.")
        status = path.stat()
        return cls(path, status.st_size, status.st_ctime_ns)

    def read(self) -> Tensors:
        content: Any
        try:
            if self.path.suffix.lower() == ".safetensors":
                content = safetensors.torch.load_file(self.path)
            else:
                content = torch.load(self.path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            raise CilbenchError(
                f"{self.path} is damaged, or holds more than tensors, and cilbench runs no code "
                "from a file of weights. Save the model's state_dict() alone."
            ) from error
        except (safetensors.SafetensorError, RuntimeError, EOFError, LookupError) as error:
            raise CilbenchError(f"{self.path} is damaged, or is no file of weights.") from error
        # Training scripts keep the weights beside the epoch and the optimizer's state.
        for key in ("state_dict", "model"):
            if isinstance(content, dict) and key in content:
                content = content[key]
        if not isinstance(content, dict) or not all(map(torch.is_tensor, content.values())):
            raise CilbenchError(f"{self.path} holds no model's state_dict().")
        weights: Tensors = timm.models.clean_state_dict(content)
        return weights


@cache
def timm_name(reference: str) -> str:
    """The model that `timm/NAME` names, or that a file or its folder is named after."""
    if reference.startswith(TIMM):
        name = reference.removeprefix(TIMM)
        if not timm.is_model(name):
            nearest = get_close_matches(name.partition(".")[0], timm.list_models(), n=1)
            suggestion = f" Did you mean '{TIMM}{nearest[0]}'?" if nearest else ""
            raise CilbenchError(
                f"timm has no model '{name}'.{suggestion} `timm.list_pretrained()` lists them."
            )
    else:
        path = Path(reference.lower())
        name = path.stem if timm.is_model(path.stem) else path.parent.name
        if not timm.is_model(name):
            raise CilbenchError(
                f"The name of {reference} does not say which model its weights are for. Name the "
                f"file or its folder as timm names the model, as in resnet18.a1_in1k{path.suffix}."
            )
    architecture, _, tag = name.partition(".")
    tagged = timm.list_pretrained(f"{architecture}.*")
    if tag and name not in tagged:
        raise unknown("timm model", name, tagged or [architecture])
    return name


def _from_the_hub(reference: str) -> Path:
    """Weights that were once downloaded are used as they are, without a word to the hub."""
    name = timm_name(reference)
    about = timm.get_pretrained_cfg(name)
    if about is None or not about.hf_hub_id:
        raise CilbenchError(f"timm has no weights for {name} on the hub. Give a file of weights.")
    repository, _, revision = about.hf_hub_id.partition("@")
    file = about.hf_hub_filename or "model.safetensors"
    with suppress(LocalEntryNotFoundError):
        return Path(
            hf_hub_download(repository, file, revision=revision or None, local_files_only=True)
        )
    log.info(f"Downloading {repository} from the Hugging Face hub.")
    try:
        return Path(hf_hub_download(repository, file, revision=revision or None))
    except Exception as error:
        # Which errors the client lets through depends on its version of an HTTP library.
        reason = " ".join(str(error.__cause__ or error).split())[:200]
        raise CilbenchError(
            f"The weights of {reference} could not be downloaded ({reason}). Without a network, "
            f"copy {file} from https://huggingface.co/{repository} to a file named "
            f"{about.architecture}.{about.tag}{Path(file).suffix}, and give that as the backbone."
        ) from error
