"""The first screen: each response's verdict, and whatever went wrong."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssel_dask.predict.forecast import ModelPrediction
from ssel_dask.predict.question import Question
from ssel_dask.predict.rows import OwnRows
from ssel_dask.products.verdicts import GOOD, MEANINGS, NO_BETTER, NOT_FITTED, ROUGH, WEAK
from ssel_dask.report.wording import ABSENT, counted, number, percent
from ssel_dask.store import Store
from ssel_dask.store.problems import describe_problems

_RANKS = {verdict: rank for rank, verdict in enumerate(MEANINGS)}
_CLAIMS = {
    GOOD: "predicted well",
    ROUGH: "predicted roughly",
    WEAK: "predicted weakly",
    NO_BETTER: "not to be used",
}


class Row(NamedTuple):
    """A line of the verdict table, in words."""

    response: int
    name: str
    verdict: str
    rank: int
    error: str
    relative_error: str
    bar: int
    interval: str
    measured: str
    fill_gain: str
    iteration: str


class Tally(NamedTuple):
    verdict: str
    rank: int
    responses: int
    meaning: str


@dataclass(frozen=True)
class Overview:
    headline: str
    facts: list[str]
    responses: int
    tallies: list[Tally]
    warnings: list[str]
    filled: bool
    swept: bool


def ranked(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Most trusted first. The index stays each response's position in the run."""
    return verdicts.iloc[np.lexsort((verdicts["rrmse"], [_RANKS[name] for name in verdicts["verdict"]]))]


def overview(store: Store, verdicts: pd.DataFrame) -> Overview:
    inputs, counts = store.inputs, verdicts["verdict"].value_counts().to_dict()
    training, datasets = int(inputs.training.sum()), inputs.schema.datasets
    features = {name for encoding in inputs.schema.encodings for name in encoding.sources}
    return Overview(
        headline=_headline(counts),
        facts=[
            counted(training, "training row"),
            f"{inputs.rows - training:,} to predict",
            counted(len(features), "feature"),
            *([counted(len(datasets), "dataset")] if len(datasets) > 1 else []),
        ],
        responses=len(verdicts),
        tallies=[Tally(name, _RANKS[name], counts.get(name, 0), text) for name, text in MEANINGS.items()],
        warnings=_warnings(store),
        filled=store.settings.fill,
        swept=store.last_iteration > 0,
    )


def verdict_rows(store: Store, verdicts: pd.DataFrame) -> list[Row]:
    # The store is read in its own order, so that each chunk is loaded once.
    half_widths = {response: _typical_half_width(store, response) for response in sorted(verdicts.index)}
    return [
        Row(
            response=row.Index,
            name=row.response,
            verdict=row.verdict,
            rank=_RANKS[row.verdict],
            error=number(row.rmse),
            relative_error=percent(row.rrmse),
            bar=round(100 * min(row.rrmse, 1)) if math.isfinite(row.rrmse) else 0,
            interval=half_widths[row.Index],
            measured=f"{row.n:,}",
            fill_gain=_fill_gain(row.rrmse, row.rrmse_fill),
            iteration=str(store.stitch().get(row.Index, ABSENT)),
        )
        for row in verdicts.itertuples()
    ]


def _headline(counts: dict[str, int]) -> str:
    total = sum(counts.values())
    unusable = counts.get(NO_BETTER, 0) + counts.get(NOT_FITTED, 0)
    best = next((verdict for verdict in _CLAIMS if verdict in counts), NO_BETTER)
    count = unusable if best == NO_BETTER else counts[best]
    if count == total:
        subject = {1: "The response is", 2: "Both responses are"}.get(total, f"All {total:,} responses are")
        return f"{subject} {_CLAIMS[best]}"
    claim = f"{count:,} of {total:,} responses {'is' if count == 1 else 'are'} {_CLAIMS[best]}"
    return f"{claim}, and {unusable:,} should not be used" if unusable else claim


def _warnings(store: Store) -> list[str]:
    stages = [store.iteration(number) for number in range(store.last_iteration + 1)]
    if store.settings.fill:
        stages.append(store.fill(store.last_iteration))
    problems = [line for stage in stages for line in describe_problems(store, stage.outcomes)]
    unfinished = (
        [] if store.header.done else ["A resume has not finished. This is the result from before it."]
    )
    return list(dict.fromkeys([*unfinished, *store.inputs.manifest.summary.warnings, *problems]))


def _typical_half_width(store: Store, response: int) -> str:
    if response not in store.stitch():
        return ABSENT
    ends = ModelPrediction(store.derived(OwnRows), response, Question()).distribution.quantile([0.05, 0.95])
    widths = (ends[:, 1] - ends[:, 0]) / 2
    return f"± {number(float(np.median(widths[~np.isnan(widths)])))}"


def _fill_gain(chain: float, filled: float) -> str:
    if not (chain > 0 and math.isfinite(filled)):
        return ABSENT
    gain = 1 - filled / chain
    return percent(gain) if gain >= 0.01 else "none"
