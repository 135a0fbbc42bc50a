"""Cross-validates the detectors that a user asks for."""

from collections.abc import Sequence
from pathlib import Path

from .. import registry
from ..config import merging
from ..errors import unknown
from ..results.detections import FoldRun
from ..results.index import Identity
from ..running.execution import Execution
from ..running.leases import Lease
from ..running.progress import log
from .detector import Detector
from .evaluation import Evaluation
from .problem import DetectionSettings, Problem

# These say how to read the table, or have a column of their own, and so name no variant.
UNNAMED = {"seed", "password", "decimal", "date_order", "date_column", "id_column"}
GROUPS = {"all": ("baseline", "proposed"), "ablation": ("proposed", "ablation")}


class CrossValidation:
    def __init__(
        self,
        table: Path,
        models: Sequence[str],
        given: merging.Layer,
        execution: Execution,
        out: Path | None,
    ) -> None:
        models_of = {name: detector.config_class for name, detector in _chosen(models).items()}
        merging.check_keys(given, models_of, DetectionSettings.model_fields)
        shared = {key: given[key] for key in DetectionSettings.model_fields if key in given}
        settings = merging.validate(DetectionSettings, shared)
        changes = merging.spell_values(settings, shared.keys() - UNNAMED)
        own = {name: merging.method_part(given, name, model) for name, model in models_of.items()}
        configs = {name: merging.validate(model, own[name]) for name, model in models_of.items()}
        self.execution, device_type = execution, execution.device_type
        problem = Problem(table, settings)
        self.out = (out or Path("results", f"{problem.name}-detection")).absolute()
        self.evaluations = []
        for name, config in configs.items():
            identity = Identity(
                dataset=problem.name,
                protocol="detection",
                method=name,
                changes=changes | merging.spell_values(config, own[name]),
                seed=settings.seed,
            )
            values = config.model_dump(mode="json")
            self.evaluations.append(Evaluation(problem, identity, values, device_type, self.out))

    def execute(self) -> list[FoldRun]:
        """The folds of the detectors that are finished afterwards. None is done twice."""
        with Lease([]) as lease:
            self.execution.run([task for each in self.evaluations for task in each.tasks()], lease)
        runs = []
        for evaluation in self.evaluations:
            if all(map(evaluation.is_finished, evaluation.listings)):
                for listing in evaluation.listings:
                    listing.save(self.out)
                    runs.append(FoldRun.open(self.out, listing))
            if evaluation.model_path.exists():
                name = evaluation.identity.method
                log.info(f"{name}, trained on every row, is {evaluation.model_path}")
        return runs


def _chosen(models: Sequence[str]) -> dict[str, type[Detector]]:
    installed, classes = registry.names("detector"), {}
    for model in map(str.lower, models):
        if model not in (*installed, *GROUPS):
            raise unknown("model", model, [*installed, *GROUPS])
        for name in installed if model in GROUPS else [model]:
            detector = registry.load("detector", name)
            if model not in GROUPS or detector.role in GROUPS[model]:
                classes[name] = detector
    return classes
