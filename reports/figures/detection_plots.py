"""The figures of a detection benchmark."""

import math

import pandas as pd
from matplotlib.figure import Figure as Canvas

from cilbench import Detection, Report

from ..paper import PAPERS, Paper
from ..tables.detection_tables import stages
from .charts import NAME_HEIGHT, PLOT_HEIGHT
from .figure import Figure, at_most, continued
from .legend import Key, Legend
from .looks import DASHED, Look, looks_of

CLASSES = ["Benign", "Malware"]
# In points: a confusion matrix with its labels.
MATRIX_SIZE = 112
SIDES = [Key("training", Look("#0072b2", "")), Key("validation", Look("#d55e00", "", DASHED))]


def figures(detection: Detection, report: Report) -> list[Figure]:
    paper = PAPERS[report.columns]
    found = [_curves(detection, report), *_confusions(detection, paper)]
    return [*found, _learning(detection, paper)] if detection.record.history else found


def _curves(detection: Detection, report: Report) -> Figure:
    # Imported here, since it is slow to load and only detectors need it.
    from sklearn.metrics import precision_recall_curve, roc_curve

    looks = looks_of([runs[0].identity.method for runs in detection.models.values()], report)
    keys = [Key(label, look) for label, look in zip(detection.models, looks, strict=True)]
    width = PAPERS[report.columns].page_width
    legend = Legend.fitted(keys, width - 6)

    def draw(canvas: Canvas) -> None:
        left, right = canvas.subplots(1, 2)
        for place, key in enumerate(keys):
            predictions = detection.predictions(key.label)
            truth, scores = predictions["is_malware"], predictions["score"]
            precision, recall, _ = precision_recall_curve(truth, scores)
            false_alarms, hits, _ = roc_curve(truth, scores)
            style = key.look.style | {"markevery": (0.2 * place / len(keys), 0.2), "gid": key.gid}
            left.plot(100 * recall, 100 * precision, **style)
            right.plot(100 * false_alarms, 100 * hits, **style)
        left.set(xlabel="Recall (%)", ylabel="Precision (%)")
        right.set(xlabel="False positive rate (%)", ylabel="True positive rate (%)")
        left.grid(True)
        right.grid(True)
        legend.draw_under_all(canvas)

    caption = f"PR and ROC curves for malware on {detection.title}"
    height = PLOT_HEIGHT + 2 * NAME_HEIGHT + legend.height
    return Figure(f"{detection.name}-pr-roc", caption, draw, width, height)


def _confusions(detection: Detection, paper: Paper) -> list[Figure]:
    from sklearn.metrics import confusion_matrix

    predictions = detection.predictions(detection.featured)
    scores = stages(predictions)
    across = int(paper.column_width // MATRIX_SIZE)
    caption = f"Confusion matrices of {detection.featured} on {detection.title}"

    def figure(shown: list[str]) -> Figure:
        columns, rows = min(across, len(shown)), math.ceil(len(shown) / across)

        def draw(canvas: Canvas) -> None:
            for place, stage in enumerate(shown, 1):
                axes = canvas.add_subplot(rows, columns, place)
                counts = confusion_matrix(predictions["is_malware"], scores[stage] > 0.5)
                axes.imshow(counts, "Blues", vmin=0, interpolation="nearest")
                for row, column in ((0, 0), (0, 1), (1, 0), (1, 1)):
                    count = counts[row, column]
                    colour = "white" if count > counts.max() / 2 else "black"
                    axes.text(column, row, f"{count:,}", color=colour, ha="center", va="center")
                axes.set_xticks([0, 1], CLASSES)
                axes.set_yticks([0, 1], CLASSES, rotation=90, va="center")
                axes.set(xlabel="Predicted", ylabel="True")
                axes.spines[:].set_visible(True)
                if len(scores) > 1:
                    axes.set_title(f"{stage} epochs" if stage.isdecimal() else stage, pad=3)

        size = columns * MATRIX_SIZE, rows * (MATRIX_SIZE + 8)
        return Figure(f"{detection.name}-confusion", caption, draw, *size)

    return continued([figure([*part]) for part in at_most([*scores], 4 * across)])


def _learning(detection: Detection, paper: Paper) -> Figure:
    histories = [pd.DataFrame(run.record.history) for run in detection.models[detection.featured]]
    means = pd.concat(histories).groupby(level=0).mean()
    legend = Legend.fitted(SIDES, paper.column_width)

    def draw(canvas: Canvas) -> None:
        for axes, measure in zip(canvas.subplots(1, 2), ("accuracy", "loss"), strict=True):
            for side in SIDES:
                axes.plot(means.index + 1, means[f"{side.label}_{measure}"], **side.look.style)
            axes.set(xlabel="Epoch", ylabel=measure.capitalize())
            axes.locator_params("x", integer=True, nbins=4)
            axes.grid(True)
        legend.draw_under_all(canvas)

    caption = f"Accuracy and loss of {detection.featured}, mean over folds, on {detection.title}"
    height = 0.7 * PLOT_HEIGHT + 2 * NAME_HEIGHT + legend.height
    return Figure(f"{detection.name}-learning", caption, draw, paper.column_width, height)
