"""Times `compare --all --protocol frozen` beside one bare pass of its backbone, on the CPU.

python benchmarks/frozen.py [--samples 24000] [--side 256] [--backbone timm/NAME]

The images are synthetic, in 35 families of very unequal sizes, and the plan is 30+5.
"""

import argparse
import sys
import time

import numpy as np
import scratch
import timm
import torch
from building import watch
from synthetic import FAMILIES, SMALLEST_FAMILY, build_synthetic

from cilbench import registry
from cilbench.nn.precision import computing_in, has_bf16

BATCH_SIZES = (4, 8, 16, 32, 64)
CPU = torch.device("cpu")


@torch.inference_mode()
def bare_pass(name: str, images: np.ndarray) -> float:
    """timm's model as it comes, in channels-last layout, at the fastest of several batch sizes."""
    model = timm.create_model(name, pretrained=True, num_classes=0).eval()
    model.to(memory_format=torch.channels_last)
    mean, deviation = (torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))

    def seconds(some: np.ndarray, size: int) -> float:
        began = time.perf_counter()
        with computing_in("bf16", CPU):
            for start in range(0, len(some), size):
                grey = torch.tensor(some[start : start + size]).unsqueeze(3) / 255
                model(((grey - mean) / deviation).permute(0, 3, 1, 2))
        return time.perf_counter() - began

    trial = images[: max(BATCH_SIZES)]
    best = min(BATCH_SIZES, key=lambda size: min(seconds(trial, size), seconds(trial, size)))
    return seconds(images, best)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=24_000)
    parser.add_argument("--side", type=int, default=256, choices=range(128, 257), metavar="128-256")
    parser.add_argument("--backbone", default=registry.definition("protocol", "frozen")["backbone"])
    options = parser.parse_args()
    if options.samples < FAMILIES * SMALLEST_FAMILY:
        parser.error(f"--samples must be at least {FAMILIES * SMALLEST_FAMILY}")
    sys.stdout.reconfigure(line_buffering=True)
    scratch.move_in()
    build_synthetic(options.samples, options.side)
    print(
        f"{options.samples:,} synthetic images of {options.side}x{options.side}, "
        f"{options.backbone}, {'bf16' if has_bf16(CPU) else 'fp32'}, "
        f"{torch.get_num_threads()} threads"
    )
    [images] = (scratch.HOME / "datasets").glob("synthetic/*/images.npy")
    bare = bare_pass(options.backbone.removeprefix("timm/"), np.load(images, mmap_mode="r"))
    print(f"one bare pass: {bare:.0f} s")
    compare = [sys.executable, "-m", "cilbench", "compare", "--all", "--dataset", "synthetic"]
    compare += ["--protocol", "frozen", "--device", "cpu", "--set", f"backbone={options.backbone}"]
    seconds, peak = watch(compare, str(scratch.HOME))
    print(f"compare --all: {seconds:.0f} s, {seconds / bare:.2f}x the pass, {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
