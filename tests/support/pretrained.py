"""Files of made-up weights for timm's tiny test models, and made-up images for them to read."""

from pathlib import Path

import numpy as np
import safetensors.torch
import timm
import torch

import cilbench


def timm_model(name="test_resnet", seed=0):
    """With every weight disturbed, since timm begins some at zero, which hides whole blocks."""
    torch.manual_seed(seed)
    model = timm.create_model(name).eval()
    with torch.no_grad():
        for weight in model.parameters():
            weight += 0.05 * torch.randn_like(weight)
    return model


def weight_file(name="test_resnet", seed=0):
    path = Path(f"{name}.safetensors")
    safetensors.torch.save_file(timm_model(name, seed).state_dict(), path)
    return str(path)


def striped_images(sizes, side=32):
    """Each family has bright rows of its own."""
    random, labels = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    stripes = random.integers(0, 200, (len(sizes), 8, 1)).repeat(side // 8, axis=1)
    return (stripes[labels] + random.integers(0, 56, (len(labels), side, side))).astype(
        "u1"
    ), labels


def build_stripes(sizes=(12, 12, 12, 12), side=32):
    images, labels = striped_images(sizes, side)
    np.savez("stripes.npz", images=images, family=[f"fam{label}" for label in labels])
    cilbench.build("stripes", "stripes.npz", settings={"plan": "2+2", "order": "name"})
    return "stripes"
