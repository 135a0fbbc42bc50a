"""The verbs of the command line, for Python. Each imports torch only if it needs it."""

from .catalogue import list
from .data import build, export, image, inspect
from .experiments import ablate, compare, detect, fulfil, run, tune
from .interop import benchmark, strategy
from .models import learn, predict, slim
from .outside import score
from .reporting import report

__all__ = [
    "ablate",
    "benchmark",
    "build",
    "compare",
    "detect",
    "export",
    "fulfil",
    "image",
    "inspect",
    "learn",
    "list",
    "predict",
    "report",
    "run",
    "score",
    "slim",
    "strategy",
    "tune",
]
