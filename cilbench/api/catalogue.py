"""What is on offer."""

import pandas as pd

from ..cli import listing


def list(kind: str = "methods") -> pd.DataFrame:
    """The methods, datasets, protocols or studies on offer, whichever `kind` names.

    Returns a row for each, with its `name` and `description`.
    """
    return pd.DataFrame(listing.entries(kind).items(), columns=["name", "description"])
