"""All that the page holds about each response, in one pass over the store."""

from collections.abc import Iterator, Set

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Mask
from ssel_dask.products.stitched import Stitched, stitched_responses
from ssel_dask.report.accuracy import Accuracy, NumberScores
from ssel_dask.report.explanations import Effect, Explanations
from ssel_dask.report.gaps import GapPattern, patterns
from ssel_dask.report.held_out import HeldOut
from ssel_dask.report.influence import Influence, influence
from ssel_dask.report.levels import PROBABILITY_DIGITS, LevelScores, level_scores
from ssel_dask.report.limits import limits
from ssel_dask.report.samples import ShownCells, ShownSamples
from ssel_dask.stack.family import Ordinal, family_of
from ssel_dask.store import Store

_FEWEST_POINTS, _MOST_POINTS = 40, 1_000


class ShownFit(Struct):
    iteration: int
    r2: list[float]
    """At each iteration."""
    digits: int
    scores: NumberScores | LevelScores
    influence: Influence
    effects: list[Effect] | None
    """None if they were not computed."""


class Levels(Struct):
    names: tuple[str, ...]
    numbers: Floats


class Response(Struct):
    name: str
    unit: str
    levels: Levels | None
    pattern: GapPattern
    fitted: bool
    causes: list[str]
    """Why it is not."""
    skilled: bool
    fit: ShownFit | None
    """None too for the responses that a large run's page does not detail."""


def most_points(store: Store) -> int:
    most = limits(store.inputs)
    each = most.points // min(max(len(store.fitted), 1), most.detailed)
    return int(np.clip(each, _FEWEST_POINTS, _MOST_POINTS))


def responses(
    store: Store, samples: ShownSamples, detailed: Set[int], skilled: Mask, explanations: Explanations
) -> Iterator[tuple[Response, ShownCells]]:
    inputs, most, stitch = store.inputs, most_points(store), store.stitch()
    units, outcomes = inputs.schema.units, store.iteration(0).outcomes
    for response, pattern in enumerate(patterns(inputs)):
        name, family = inputs.responses[response], family_of(inputs.schema, response)
        levels = Levels(family.names, family.numbers) if isinstance(family, Ordinal) else None
        held_out, accuracy, fit, causes = None, None, None, []
        if response in detailed:
            held_out = HeldOut(store, response, samples.shown(response))
            accuracy = None if levels else Accuracy(held_out)
            chosen = next(stitched_responses(store, [response]))
            fit = ShownFit(
                iteration=chosen.iteration,
                r2=_r2_by_iteration(chosen),
                digits=accuracy.digits if accuracy else PROBABILITY_DIGITS,
                scores=accuracy.scores(most) if accuracy else level_scores(held_out),
                influence=influence(chosen, explanations.explainer, bool(skilled[response])),
                effects=explanations.effects.get(response),
            )
        elif response not in stitch:
            causes = [problem.cause for problem in outcomes[response].problems if not problem.learner]
        found = Response(
            name=name,
            unit=units.get(name, ""),
            levels=levels,
            pattern=pattern,
            fitted=response in stitch,
            causes=list(dict.fromkeys(causes)),
            skilled=bool(skilled[response]),
            fit=fit,
        )
        yield found, samples.cells(response, held_out, accuracy)


def _r2_by_iteration(chosen: Stitched) -> list[float]:
    stages = map(chosen.store.iteration, range(chosen.store.last_iteration + 1))
    return [round(stage.outcomes[chosen.response].r2 or 0.0, 4) for stage in stages]
