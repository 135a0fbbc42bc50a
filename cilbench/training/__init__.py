"""The one training loop, and what methods build on it."""

import warnings

with warnings.catch_warnings():
    # Avalanche's imports warn about optional solvers that nothing here uses.
    warnings.simplefilter("ignore")
    import avalanche  # noqa: F401
