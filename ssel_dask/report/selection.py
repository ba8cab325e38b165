"""What is drawn when there is too much to draw."""

import numpy as np
import pandas as pd

from ssel_dask.arrays import Ints
from ssel_dask.products.verdicts import NOT_FITTED

MOST_PICTURED = 20


def evenly(count: int, most: int) -> Ints:
    """Positions at even steps, from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def pictured_responses(ranked: pd.DataFrame) -> list[int]:
    """The best of each verdict, and others at even steps down to the worst."""
    fitted = ranked["verdict"][ranked["verdict"] != NOT_FITTED]
    leads = ~fitted.duplicated().to_numpy()
    others = np.flatnonzero(~leads)
    chosen = np.union1d(np.flatnonzero(leads), others[evenly(len(others), MOST_PICTURED - leads.sum())])
    return fitted.index[chosen].tolist()
