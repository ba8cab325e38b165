"""Which features the predictions follow, for a response whose learners have no importances of their own."""

from functools import cached_property

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Ints, evenly_spaced
from ssel_dask.stages.iteration.records import Result
from ssel_dask.store import Store

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 2_000, 100, 4_000_000


def column_importances(store: Store, response: int, dataset: int) -> tuple[Floats, str]:
    """A percentage for each encoded column at iteration 0, and what it is based on."""
    fit = next(fit for fit in store.iteration(0).result(response, Result).datasets if fit.dataset == dataset)
    if fit.feature_importances is not None and fit.feature_importances.any():
        return fit.feature_importances, "learners"
    seen = store.inputs.view(response).datasets[dataset]
    return store.derived(Associations).shares(dataset, seen.positions, fit.estimates.values), "correlation"


class Associations:
    """By ranks, with a square term for a rise and fall. Get one from ``store.derived(Associations)``."""

    def __init__(self, store: Store, last_iteration: int) -> None:
        self._inputs = store.inputs

    def shares(self, dataset: int, predicted: Ints, predictions: Floats) -> Floats:
        """A percentage for each of the dataset's columns. ``predicted`` are its rows' places, ascending."""
        places, terms = self._terms[dataset]
        rows = np.searchsorted(predicted, places)
        explained = np.square(_standardised(_ranks(predictions[rows, None]))[:, 0] @ terms).sum(axis=0)
        return 100 * explained / (explained.sum() or 1)

    @cached_property
    def _terms(self) -> list[tuple[Ints, Floats]]:
        found = []
        for dataset in self._inputs.datasets_on(self._inputs.probe):
            most = np.clip(_MOST_CELLS // dataset.features.shape[1], _FEWEST_ROWS, _MOST_ROWS)
            rows = evenly_spaced(np.arange(len(dataset.rows)), most)
            straight = _standardised(_ranks(dataset.features[rows]))
            squares = straight**2
            curved = _standardised(squares - straight * (straight * squares).sum(axis=0))
            found.append((dataset.positions[rows], np.array([straight, curved])))
        return found


def _ranks(columns: Floats) -> Floats:
    """A gap stands in the middle."""
    return pd.DataFrame(columns).rank(pct=True).fillna(0.5).to_numpy()


def _standardised(columns: Floats) -> Floats:
    """Of length 1. A column that is constant, but for rounding, becomes 0."""
    centred = columns - columns.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    return centred / np.where(lengths > 1e-9, lengths, np.inf)
