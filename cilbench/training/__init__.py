"""The one training loop, and what methods build on it."""

import warnings

with warnings.catch_warnings():
    # Avalanche's import warns about optional solvers that nothing here uses, so the rest of the
    # core takes what it needs of Avalanche from this package.
    warnings.simplefilter("ignore")
    from avalanche.core import SupervisedPlugin

__all__ = ["SupervisedPlugin"]
