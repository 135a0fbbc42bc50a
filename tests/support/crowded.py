"""Synthetic results that are hard to lay out: twenty methods, with long names, on many families."""

import numpy as np
import pandas as pd

from cilbench.reports.figures.looks import METHODS
from support.synthetic_runs import answers_of, save_run

TITLES = {
    "mine": "Prototype Replay with Adaptive Margins and Calibrated Heads (ours)",
    "rival": "WWW_a_very_long_name_without_any_space_in_it_&_100%_MMMMMMMMMM",
}
ROLES = {"finetune": "bound", "joint": "bound", "protomal": "proposed"}


def save_crowd(out, families, sessions, seeds=2):
    """Fine-tuning collapses, and the others lie between 70 and 95%."""
    names = [f"Trojan-Banker.AndroidOS.{n}" if n % 3 else f"Family{n}" for n in range(families)]
    ends = list(range(families - sessions + 1, families + 1))
    samples = pd.DataFrame({"family": np.repeat(names, 6)})
    samples["group"], samples["id"] = samples.index, samples.index.astype(str)
    random = np.random.default_rng(0)
    for place, method in enumerate([*METHODS, *TITLES]):
        accuracy = 0.05 if method == "finetune" else 0.74 + 0.01 * place
        difficulty = random.permutation(len(samples)) / len(samples)
        for seed in range(seeds):
            answers = answers_of(samples, names, ends, difficulty < accuracy + 0.004 * seed)
            title, role = TITLES.get(method, method.upper()), ROLES.get(method, "baseline")
            config = {"epochs": 10, "compression_epochs": 100}
            save_run(
                out,
                method,
                answers,
                names,
                ends,
                seed,
                2.0**place,
                title=title,
                role=role,
                config=config,
            )
