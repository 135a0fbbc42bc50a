"""Predictions for the sessions that `export` writes."""

import numpy as np
import pandas as pd

import cilbench


def true_answers(dataset, out="sessions.npz", parts=("test",), **options):
    """A row per session and sample, with its true family or, if that is unknown, the first."""
    cilbench.export(dataset, out, **options)
    with np.load(out) as data:
        return pd.concat(
            [
                pd.DataFrame(
                    {
                        "session": session,
                        "id": data[f"{session}/{part}/ids"],
                        "family": data["families"][
                            data[f"{session}/{part}/labels"] * (part == "test")
                        ],
                    }
                )
                for session in range(len(data["seen"]))
                for part in parts
            ],
            ignore_index=True,
        )


def written_out(run):
    """A trained run's predictions, as an outside method would give them."""
    rows = pd.concat([run.predictions(), run.unknown_predictions()], ignore_index=True)
    families = np.array(run.record.families)[rows["rank1"]]
    return rows[["session", "id", "confidence"]].assign(family=families, seed=run.identity.seed)
