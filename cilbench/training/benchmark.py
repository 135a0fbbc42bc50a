"""A stream, as Avalanche sees it."""

from functools import cached_property

from avalanche.benchmarks import CLExperience, CLScenario, EagerCLStream
from avalanche.benchmarks.utils import DataAttribute
from avalanche.benchmarks.utils.classification_dataset import (
    TaskAwareSupervisedClassificationDataset,
)
from torch import Tensor

from ..data.samples import Samples
from ..data.stream import Stream


class _OneByOne:
    def __init__(self, samples: Samples) -> None:
        self.samples = samples

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, position: int) -> tuple[Tensor, int]:
        sample = self.samples[position : position + 1]
        return sample.inputs()[0], int(sample.labels)


def avalanche_dataset(samples: Samples) -> TaskAwareSupervisedClassificationDataset:
    return TaskAwareSupervisedClassificationDataset(
        [_OneByOne(samples)],
        data_attributes=[
            DataAttribute(samples.labels.tolist(), "targets"),
            DataAttribute([0] * len(samples), "targets_task_labels", use_in_getitem=True),
        ],
    )


class Experience(CLExperience):
    """One session's samples: its new families' or, for a timeline's test, the next period's."""

    task_label = 0
    task_labels = (0,)

    def __init__(self, number: int, families: range, samples: Samples) -> None:
        super().__init__(number, origin_stream=None)
        self.families, self.samples = families, samples
        self.classes_in_this_experience = list(families)
        self.previous_classes = list(range(families.start))
        self.classes_seen_so_far = list(range(families.stop))

    @property
    def benchmark(self) -> "Benchmark":
        benchmark: Benchmark = self.origin_stream.benchmark
        return benchmark

    @cached_property
    def dataset(self) -> TaskAwareSupervisedClassificationDataset:
        return avalanche_dataset(self.samples)


class Benchmark(CLScenario):
    """`train_stream` and `test_stream`, each with one experience per session."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.n_classes, self.n_experiences = len(stream.families), len(stream.sessions)
        self.classes_order = list(range(self.n_classes))
        self.n_classes_per_exp = [len(session.families) for session in stream.sessions]
        train, test = [], []
        for number, session in enumerate(stream.sessions):
            first = 0 if stream.settings.period else session.families.start
            newest = session.test[session.test.labels >= first]
            train.append(Experience(number, session.families, session.train))
            test.append(Experience(number, session.families, newest))
        super().__init__([EagerCLStream("train", train, self), EagerCLStream("test", test, self)])


def lone_experience(families: range, samples: Samples) -> Experience:
    """Avalanche wants every experience to belong to a stream."""
    experience: Experience = EagerCLStream("train", [Experience(0, families, samples)])[0]
    return experience
