"""Stock Avalanche as its tutorials use it, on cilbench's data and with cilbench's recipes."""

import warnings

import torch
import torchvision
from torch import nn

import cilbench
from cilbench.running.execution import Execution
from cilbench.running.jobs import Job
from cilbench.running.setups import Setup

with warnings.catch_warnings(action="ignore"):
    from avalanche.benchmarks import nc_benchmark
    from avalanche.benchmarks.utils import as_classification_dataset
    from avalanche.core import SupervisedPlugin
    from avalanche.evaluation.metrics import accuracy_metrics
    from avalanche.models import IncrementalClassifier
    from avalanche.training import ICaRL, LwF, Naive, Replay
    from avalanche.training.plugins import EvaluationPlugin, ReplayPlugin

WORKERS_FOR_A_GPU = 8


class Rows(torch.utils.data.Dataset):
    def __init__(self, samples: cilbench.Samples) -> None:
        self.are_images = samples.array.ndim == 3
        self.inputs = samples.raw() if self.are_images else samples.inputs()
        self.targets = samples.labels.tolist()

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, row: int) -> tuple[torch.Tensor, int]:
        values = self.inputs[row]
        if self.are_images:
            values = (values / 127.5 - 1).expand(3, -1, -1)
        return values, self.targets[row]


class SameRecipe(SupervisedPlugin):
    """Sets each session's epochs and rates, and gives replay the same samples per epoch."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job = job

    def before_train_dataset_adaptation(self, strategy, **kwargs) -> None:
        settings = self.job.settings
        self.recipe = self.job.config if strategy.clock.train_exp_counter else settings.base
        strategy.train_epochs = self.recipe.epochs
        for plugin in strategy.plugins:
            if isinstance(plugin, ReplayPlugin):
                new, old = len(strategy.experience.dataset), len(plugin.storage_policy.buffer)
                plugin.batch_size = max(1, round(settings.batch_size * new / (new + old)))
                plugin.batch_size_mem = max(1, settings.batch_size - plugin.batch_size)

    def before_training_epoch(self, strategy, **kwargs) -> None:
        for group in strategy.optimizer.param_groups:
            group["lr"] = self.recipe.rate_at(strategy.clock.train_exp_epochs)
            group["weight_decay"] = self.recipe.weight_decay


def make_strategy(job: Job, device: str, plugins: tuple):
    shape, settings = job.stream.shape, job.settings
    if len(shape) == 2:
        backbone, width = torchvision.models.resnet34(), 512
        backbone.fc = nn.Identity()
    else:
        backbone, width = (
            nn.Sequential(nn.Linear(shape[0], 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU()),
            256,
        )
    method = job.identity.method
    # Avalanche's ICaRL cannot grow its head.
    head = (
        nn.Linear(width, len(job.stream.families))
        if method == "icarl"
        else IncrementalClassifier(width, job.stream.ends[0])
    )
    model = nn.Sequential(backbone, head)
    shared = {
        "optimizer": torch.optim.SGD(model.parameters(), lr=settings.base.rate, momentum=0.9),
        "train_mb_size": settings.batch_size,
        "eval_mb_size": settings.batch_size,
        "device": device,
        "plugins": [SameRecipe(job), *plugins],
        "evaluator": EvaluationPlugin(accuracy_metrics(stream=True)),
    }
    if method == "icarl":
        memory = {"memory_size": settings.memory, "buffer_transform": None, "fixed_memory": True}
        return ICaRL(feature_extractor=backbone, classifier=head, **memory, **shared)
    shared |= {"model": model, "criterion": nn.CrossEntropyLoss()}
    if method == "replay":
        return Replay(mem_size=settings.memory, **shared)
    return LwF(alpha=3, temperature=2, **shared) if method == "lwf" else Naive(**shared)


def run(
    method: str,
    dataset: str,
    protocol: str,
    settings: dict,
    device: str,
    sessions: int | None,
    plugins: tuple = (),
) -> float:
    """The average top-1 over the first `sessions` sessions."""
    [job] = Setup.of(dataset, protocol, settings).jobs([method], Execution(device))
    stream = job.stream
    train = sum((session.train for session in stream.sessions[1:]), stream.sessions[0].train)
    workers = WORKERS_FOR_A_GPU if device == "cuda" else 0
    torch.manual_seed(job.settings.seed)
    # Avalanche overrides the filters for its deprecation warnings, so ignoring them does nothing.
    with warnings.catch_warnings(record=True):
        benchmark = nc_benchmark(
            as_classification_dataset(Rows(train)),
            as_classification_dataset(Rows(stream.sessions[-1].test)),
            n_experiences=len(stream.sessions),
            task_labels=False,
            shuffle=False,
            per_exp_classes={0: stream.ends[0]},
        )
        strategy, accuracies = make_strategy(job, device, plugins), []
        for number, experience in enumerate(benchmark.train_stream[:sessions]):
            strategy.train(experience, num_workers=workers)
            metrics = strategy.eval(benchmark.test_stream[: number + 1], num_workers=workers)
            accuracies.append(100 * metrics["Top1_Acc_Stream/eval_phase/test_stream/Task000"])
    return sum(accuracies) / len(accuracies)
