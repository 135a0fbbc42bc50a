"""Short recipes that keep the `paper` protocol's proportion of base epochs to later ones."""

PAPER_EPOCHS = {
    "base.epochs": 200,
    "finetune.epochs": 70,
    "replay.epochs": 70,
    "icarl.epochs": 170,
    "lwf.epochs": 250,
    "bic.epochs": 170,
    "foster.epochs": 170,
    "foster.compression_epochs": 130,
}


def paper_epochs(divisor: int, methods: tuple[str, ...]) -> dict:
    """The settings that give the base model and these methods a share of the paper's epochs."""
    epochs = {
        key: round(count / divisor)
        for key, count in PAPER_EPOCHS.items()
        if key.partition(".")[0] in ("base", *methods)
    }
    return epochs | {"base.schedule": "cosine", "schedule": "cosine"}
