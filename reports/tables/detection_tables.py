"""The tables of a detection benchmark."""

import pandas as pd

from cilbench import Detection, binary_metrics

from .table import Cell, Table, estimate, mark_best, number

METRICS = {
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "mcc": "MCC",
    "kappa": "Kappa",
    "auc": "AUC",
}
# The IMDP-HDL paper's Table 3, on Drebin-215: accuracy, precision, recall and F1.
PUBLISHED = {
    "IMDP-HDL": (99.22, 99.20, 99.13, 99.16),
    "GDM": (94.99, 92.77, 92.40, 89.36),
    "DNN": (93.62, 91.25, 90.82, 89.44),
    "HAFSO-DLMD": (99.10, 99.11, 99.10, 99.09),
    "DexCNN": (93.83, 90.18, 98.68, 94.01),
    "DexCRNN_GRU": (95.96, 95.63, 95.83, 95.94),
    "Fuzzy clustering": (94.63, 92.54, 96.26, 94.37),
    "GRU": (98.95, 98.47, 96.62, 96.20),
    "HiddenSimGRU": (99.11, 98.61, 98.38, 98.41),
}
DREBIN_SHAPE = (15_036, 215)
DREBIN_COLUMNS = {"transact", "onServiceConnected", "bindService", "attachInterface"}


def tables(detection: Detection) -> list[Table]:
    return [comparison(detection), per_class(detection), times(detection)]


def comparison(detection: Detection) -> Table:
    record = detection.record
    rows = [
        [
            Cell(label, method=label),
            *(estimate([run.summary[name] for run in runs]) for name in METRICS),
        ]
        for label, runs in detection.models.items()
    ]
    mark_best(rows, range(1, 1 + len(METRICS)))
    notes = [
        "Means over the folds, with 95% intervals, which are on the narrow side since folds share "
        "training rows.",
    ]
    if min(record.ceiling, record.ceiling_of_table) < 100:
        notes.append(
            f"Equal rows with opposite labels cap the accuracy at {record.ceiling:.2f}% on the "
            f"{record.rows:,} rows used, and at {record.ceiling_of_table:.2f}% on the whole table."
        )
    printed = []
    if (record.rows_of_table, record.columns) == DREBIN_SHAPE and DREBIN_COLUMNS & {
        *record.features
    }:
        printed = [
            [Cell(f"{name} (published)"), *map(number, values), *(Cell("") for _ in range(3))]
            for name, values in PUBLISHED.items()
        ]
        notes.append(
            "Published: as printed in the IMDP-HDL paper, with duplicates kept. Not measured here."
        )
    caption = f"Detection (%) on {detection.title}"
    return Table(
        f"{detection.name}-comparison",
        caption,
        ["Model", *METRICS.values()],
        [rows, printed],
        notes,
    )


def per_class(detection: Detection) -> Table:
    """The form of the paper's Table 2."""
    label, blocks = detection.featured, []
    predictions = detection.predictions(label)
    for stage, scores in stages(predictions).items():
        rows = []
        for name, positive in {"Malware": 1, "Benign": 0, "Average": None}.items():
            values = binary_metrics(predictions["is_malware"], scores, positive)
            rows.append([Cell(stage), Cell(name), *(number(values[metric]) for metric in METRICS)])
        blocks.append(rows)
    notes = [
        "The held-out predictions of all folds together. Early stopping chooses on training rows."
    ]
    caption = f"{label} by class (%) on {detection.title}"
    return Table(
        f"{detection.name}-classes",
        caption,
        ["Epochs", "Class", *METRICS.values()],
        blocks,
        notes,
        labels=2,
    )


def stages(predictions: pd.DataFrame) -> dict[str, pd.Series]:
    """The scores after each chosen number of epochs that every fold reached, and in the end."""
    snapshots = predictions.filter(like="score_").dropna(axis="columns")
    by_epochs = {str(name).removeprefix("score_"): scores for name, scores in snapshots.items()}
    return by_epochs | {"final": predictions["score"]}


def times(detection: Detection) -> Table:
    rows = [
        [
            Cell(label, method=label),
            number(sum(len(run.record.features) for run in runs) / len(runs), ".0f"),
            *(
                number(sum(run.summary[f"{name}_seconds"] for run in runs) / len(runs), ".3f")
                for name in ("training", "inference")
            ),
        ]
        for label, runs in detection.models.items()
    ]
    header = ["Model", "Features", "Training (s)", "Inference (s)"]
    return Table(f"{detection.name}-times", f"Time per fold on {detection.title}", header, [rows])
