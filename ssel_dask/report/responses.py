"""All that the page holds about each response, in one pass over the store."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats
from ssel_dask.products.stitched import Stitched, stitched_responses
from ssel_dask.report.accuracy import Accuracy, Band, Points
from ssel_dask.report.gaps import Pattern, patterns
from ssel_dask.report.influence import Influence, influence
from ssel_dask.report.samples import Cells, Samples
from ssel_dask.store import Store

_POINTS_IN_ALL, _FEWEST_POINTS, _MOST_POINTS = 400_000, 40, 1_000


class Fit(Struct):
    iteration: int
    r2: list[float]
    """At each iteration."""
    half_width: float
    digits: int
    log: bool
    points: Points
    coverage: Floats
    bands: list[Band]
    influence: Influence


class Response(Struct):
    name: str
    unit: str
    pattern: Pattern
    causes: list[str]
    """Why there is no fit."""
    fit: Fit | None


def most_points(store: Store) -> int:
    return int(np.clip(_POINTS_IN_ALL // max(len(store.fitted), 1), _FEWEST_POINTS, _MOST_POINTS))


def responses(store: Store, samples: Samples) -> Iterator[tuple[Response, Cells]]:
    inputs, most = store.inputs, most_points(store)
    units, outcomes = inputs.schema.units, store.iteration(0).outcomes
    for response, pattern in enumerate(patterns(inputs)):
        name, accuracy, fit, causes = inputs.responses[response], None, None, []
        if response in store.stitch():
            accuracy = Accuracy(store, response)
            fit = _fit(next(stitched_responses(store, [response])), accuracy, most)
        else:
            causes = [problem.cause for problem in outcomes[response].problems if not problem.learner]
        yield (
            Response(name, units.get(name, ""), pattern, list(dict.fromkeys(causes)), fit),
            samples.cells(response, accuracy),
        )


def _fit(chosen: Stitched, accuracy: Accuracy, most: int) -> Fit:
    stages = map(chosen.store.iteration, range(chosen.store.last_iteration + 1))
    return Fit(
        iteration=chosen.iteration,
        r2=[round(stage.outcomes[chosen.response].r2 or 0.0, 4) for stage in stages],
        half_width=accuracy.half_width,
        digits=accuracy.digits,
        log=accuracy.suits_log,
        points=accuracy.points(most),
        coverage=accuracy.coverage,
        bands=accuracy.bands(),
        influence=influence(chosen),
    )
