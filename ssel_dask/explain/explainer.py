"""A stored run as a function of its encoded features, and the explanations of that function."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.explain.background import representative_rows
from ssel_dask.explain.effects import EffectCurve, LocalSteps
from ssel_dask.explain.shapley import shapley_values
from ssel_dask.explain.variables import Variable, find_variables
from ssel_dask.predict.question import Question
from ssel_dask.predict.replay import Replay
from ssel_dask.products.associations import column_importances
from ssel_dask.products.verdicts import NO_BETTER, NOT_FITTED
from ssel_dask.store import Store
from ssel_dask.tables import NewRows

_REFERENCE_ROWS = 1_000
_WALKS_OF_ONE_VARIABLE, _FEWEST_WALKS = 128, 8
"""A walk takes a step for each variable, so there are fewer walks as the variables grow."""
_CELLS_AT_ONCE = 4_000_000


class Importances(NamedTuple):
    places: Ints
    """In `Explainer.variables`."""
    shares: Floats
    """In percent."""
    basis: str


def with_skill(verdicts: pd.DataFrame) -> Mask:
    """The other responses' models describe noise."""
    return ~verdicts["verdict"].isin([NO_BETTER, NOT_FITTED]).to_numpy()


class Explainer:
    """Rows are arrays with the datasets' columns side by side, and NaN where a dataset lacks the row."""

    def __init__(self, store: Store, replay: Replay) -> None:
        self._store, self._replay = store, replay
        edges = np.cumsum([0, *(len(encoding.names) for encoding in store.inputs.schema.encodings)])
        self._spans = [slice(*pair) for pair in pairwise(edges)]
        self._width = int(edges[-1])

    def own_rows(self, rows: Ints) -> NewRows:
        """Some of the run's own rows, as if they were new."""
        features = []
        for dataset in self._store.inputs.datasets:
            present = np.flatnonzero(np.isin(rows, dataset.rows))
            features.append((present, dataset.features[np.searchsorted(dataset.rows, rows[present])]))
        return NewRows(self._store.inputs.keys[rows].tolist(), features)

    def side_by_side(self, rows: NewRows) -> tuple[Floats, Mask]:
        """The features, and (rows, datasets): which datasets have each row."""
        x = np.full((len(rows.keys), self._width), np.nan)
        present = np.zeros((len(x), len(self._spans)), bool)
        for dataset, (places, features) in enumerate(rows.features):
            x[places, self._spans[dataset]], present[places, dataset] = features[:], True
        return x, present

    @cached_property
    def reference(self) -> Floats:
        """Training rows in a random order. One that a dataset lacks borrows another row's features there."""
        inputs, random = self._store.inputs, np.random.default_rng(0)
        rows = random.permutation(np.flatnonzero(inputs.training))[:_REFERENCE_ROWS]
        x, present = self.side_by_side(self.own_rows(rows))
        for dataset, span, has in zip(inputs.datasets, self._spans, present.T, strict=True):
            if not has.all() and len(lenders := np.flatnonzero(inputs.training[dataset.rows])):
                x[~has, span] = dataset.features[random.choice(lenders, np.count_nonzero(~has))]
        return x

    @cached_property
    def variables(self) -> list[Variable]:
        return find_variables(self._store.inputs.schema, self.reference)

    @cached_property
    def _owners(self) -> Ints:
        """Each column's variable."""
        owners = np.empty(self._width, int)
        for place, variable in enumerate(self.variables):
            owners[variable.columns] = place
        return owners

    def predict(self, x: Floats, responses: Sequence[int], datasets: Mask | None = None) -> Floats:
        """(rows, responses): what ``predict`` gives, without fill, for rows that these datasets have."""
        parts, question = [], Question(responses=tuple(responses))
        for start in range(0, len(x), size := self._replay.chunk_rows):
            part = x[start : start + size]
            counts = len(part) * (np.ones(len(self._spans), int) if datasets is None else datasets)
            features = [(np.arange(n), part[:n, span]) for n, span in zip(counts, self._spans, strict=True)]
            forecast = self._replay.forecast(NewRows([""] * len(part), features), question)
            parts.append(np.column_stack([forecast.values(response) for response in responses]))
        return np.concatenate(parts)

    @cached_property
    def _background(self) -> Floats:
        walks = max(_WALKS_OF_ONE_VARIABLE / np.sqrt(len(self.variables)), _FEWEST_WALKS)
        return self.reference[representative_rows(self.reference, int(walks))]

    def rows_at_once(self, responses: int) -> int:
        """How many rows `contributions` can take in bounded memory."""
        steps = len(self._background) * len(self.variables)
        return int(np.clip(_CELLS_AT_ONCE // (steps * max(responses, 1)), 1, _REFERENCE_ROWS))

    def contributions(self, x: Floats, present: Mask, responses: Sequence[int]) -> Floats:
        """(rows, responses, the baseline and then the variables). The baseline is NaN with no prediction."""
        found = np.empty((len(x), len(responses), 1 + len(self.variables)))
        for datasets in np.unique(present, axis=0):
            rows = (present == datasets).all(axis=1)
            absent = np.repeat(~datasets, [span.stop - span.start for span in self._spans])
            predict = partial(self.predict, responses=responses, datasets=datasets)
            background = np.where(absent, np.nan, self._background)
            baseline, values = shapley_values(predict, x[rows], background, self._owners)
            found[rows, :, 0], found[rows, :, 1:] = baseline, values.transpose(0, 2, 1)
        return found

    def importances(self, response: int) -> Importances:
        """On the dataset that the response's predictions come from first, the largest first."""
        dataset = self._store.stitched(response).datasets[0].dataset
        by_column, basis = column_importances(self._store, response, dataset)
        places, owners = np.unique(self._owners[self._spans[dataset]], return_inverse=True)
        shares = np.bincount(owners, by_column)
        order = np.argsort(-shares, kind="stable")
        return Importances(places[order], shares[order], basis)

    def leading(self, response: int, count: int) -> list[int]:
        """Places in `variables` of the most important ones that can have a curve."""
        places = self.importances(response).places.tolist()
        return list(islice((place for place in places if self.variables[place].kind != "rest"), count))

    def curves(
        self, wanted: Mapping[int, Sequence[int]], steps: int, rows_per_step: int
    ) -> dict[int, list[EffectCurve]]:
        """For each response, the curves of the variables that it wants, the one that matters most first."""
        readers: dict[int, list[int]] = {}
        for response, places in wanted.items():
            for place in places:
                readers.setdefault(place, []).append(response)
        found: dict[int, list[EffectCurve]] = {response: [] for response in wanted}
        for batch in self._batches(list(readers), steps, rows_per_step):
            responses = sorted({response for place in batch for response in readers[place]})
            predicted = self.predict(np.vstack([each.rows() for each in batch.values()]), responses)
            parts = np.split(predicted, np.cumsum([each.count for each in batch.values()])[:-1])
            for (place, each), part in zip(batch.items(), parts, strict=True):
                for response in readers[place]:
                    found[response].append(each.curve(part[:, responses.index(response)]))
        return {r: sorted(curves, key=lambda curve: -curve.deviation) for r, curves in found.items()}

    def _batches(self, places: list[int], steps: int, rows_per_step: int) -> Iterator[dict[int, LocalSteps]]:
        """Variables share a pass through the models, since each pass has a fixed cost."""
        size = max(self._replay.chunk_rows // (2 * steps * rows_per_step), 1)
        for start in range(0, len(places), size):
            batch = {
                place: LocalSteps(self.variables[place], self.reference, steps, rows_per_step)
                for place in places[start : start + size]
            }
            if varying := {place: each for place, each in batch.items() if each.count}:
                yield varying
