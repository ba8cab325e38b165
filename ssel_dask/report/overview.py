"""The first screen: each response's verdict, and whatever went wrong."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ssel_dask.products.far_gaps import far_gap_warnings
from ssel_dask.products.verdicts import (
    EXTRAPOLATION,
    GOOD,
    LIMITED,
    MEANINGS,
    NO_BETTER,
    NOT_FITTED,
    RANKS,
    ROUGH,
    WEAK,
)
from ssel_dask.report.wording import ABSENT, counted, number, percent, without_folders
from ssel_dask.stack.verdict import NO_CAVEAT
from ssel_dask.store import Store
from ssel_dask.store.problems import describe_problems

_ORDER = {verdict: rank for rank, verdict in enumerate(MEANINGS)}
_CLAIMS = {
    GOOD: "predicted well",
    ROUGH: "predicted roughly",
    WEAK: "predicted weakly",
    LIMITED: "predicted only for samples like the measured ones",
    RANKS: "good only for ranking",
    NO_BETTER: "not to be used",
}
_CEILINGS = {GOOD: 0.5, ROUGH: 0.8, WEAK: 0.99}
"""What the legend says of each verdict's error."""


class Row(NamedTuple):
    """A line of the verdict table, in words."""

    response: int
    name: str
    unit: str
    verdict: str
    rank: int
    caveat: str
    error: str
    out_of_fold: str
    relative_error: str
    margin: str
    bar: int
    interval: str
    measured: str
    fill_gain: str


class VerdictCount(NamedTuple):
    verdict: str
    rank: int
    responses: int
    meaning: str


class Outlook(NamedTuple):
    """How the rows to predict compare with the training rows."""

    text: str
    worse: bool


@dataclass(frozen=True)
class Overview:
    headline: str
    facts: list[str]
    responses: int
    to_predict: int
    gaps: int
    outlook: Outlook | None
    tallies: list[VerdictCount]
    warnings: list[str]
    filled: bool
    with_levels: bool


def ranked(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Most trusted first, with the ``error`` to expect, and that ``relative`` to guessing the mean.

    The index stays each response's position in the run.
    """
    growth = (verdicts["rmse_new"] / verdicts["rmse"].where(verdicts["rmse"] > 0)).fillna(1)
    table = verdicts.assign(
        rank=[_ORDER[name] for name in verdicts["verdict"]],
        error=verdicts["rmse_new"].fillna(verdicts["rmse"]),
        growth=growth,
        relative=verdicts["rrmse_new"].fillna(verdicts["rrmse"]),
        fill_gain=1 - verdicts["rrmse_fill"] / verdicts["rrmse"].where(verdicts["rrmse"] > 0),
    )
    table["extrapolated"] = growth > EXTRAPOLATION
    table["caveat"] = list(map(_caveat, table.itertuples()))
    return table.iloc[np.lexsort((table["relative"], table["rank"]))]


def overview(store: Store, verdicts: pd.DataFrame) -> Overview:
    inputs, counts = store.inputs, verdicts["verdict"].value_counts().to_dict()
    training, datasets = int(inputs.training.sum()), inputs.schema.datasets
    features = {name for encoding in inputs.schema.encodings for name in encoding.sources}
    to_predict, gaps = inputs.rows - training, int((training - inputs.label_counts[store.fitted]).sum())
    return Overview(
        headline=_headline(counts),
        facts=[
            counted(training, "training row"),
            *([counted(gaps, "gap") + " predicted" * (not inputs.is_large)] if gaps else []),
            *([f"{counted(to_predict, 'row')} to predict"] if to_predict else []),
            counted(len(features), "feature"),
            *([counted(len(datasets), "dataset")] if len(datasets) > 1 else []),
        ],
        responses=len(verdicts),
        to_predict=to_predict,
        gaps=gaps,
        outlook=_outlook(verdicts[verdicts["rmse_new"].notna()], to_predict),
        tallies=[
            VerdictCount(name, _ORDER[name], counts.get(name, 0), text) for name, text in MEANINGS.items()
        ],
        warnings=_warnings(store),
        filled=store.settings.fill,
        with_levels=bool(inputs.schema.levels),
    )


def verdict_rows(store: Store, verdicts: pd.DataFrame, half_widths: Mapping[int, float]) -> list[Row]:
    units = store.inputs.schema.units
    return [
        Row(
            response=row.Index,
            name=row.response,
            unit=units.get(row.response, ""),
            verdict=row.verdict,
            rank=row.rank,
            caveat=row.caveat,
            error=number(row.error),
            out_of_fold=number(row.rmse),
            relative_error=percent(row.relative),
            margin=f"±{100 * row.margin:.0f}" if math.isfinite(row.margin) else "",
            bar=round(100 * min(row.relative, 1)) if math.isfinite(row.relative) else 0,
            interval=_spread(row, half_widths),
            measured=f"{row.n:,}",
            fill_gain="none" if row.fill_gain < 0.01 else percent(row.fill_gain),
        )
        for row in verdicts.itertuples()
    ]


def _spread(row: Any, half_widths: Mapping[int, float]) -> str:
    if row.Index in half_widths:
        return f"± {number(half_widths[row.Index])}"
    return f"AUC {row.auc:.2f}" if math.isfinite(row.auc) else ABSENT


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


def _caveat(row: Any) -> str:
    stated = "" if row.caveat == NO_CAVEAT else f"{row.caveat.removesuffix('.')}."
    return stated if row.verdict == LIMITED else f"{_why_graded_so(row)} {stated}".strip()


def _why_graded_so(row: Any) -> str:
    """Why the verdict is not the one that the percentage alone would give. Empty if it is."""

    def at_face_value(relative: float) -> str:
        return next((name for name, most in _CEILINGS.items() if round(relative, 2) <= most), NO_BETTER)

    face = at_face_value(row.relative)
    if row.verdict in (face, NOT_FITTED) or (row.verdict not in _CEILINGS and round(row.relative, 2) >= 1):
        return ""
    if row.verdict == at_face_value(row.rrmse):
        return f"It is graded by its out-of-fold error, which is {percent(row.rrmse)} of that of guessing."
    if face == GOOD and row.rrmse * row.growth > _CEILINGS[GOOD]:
        return "It is graded down, since its lead over guessing rests on a trend going on."
    margin = f"a margin of {100 * row.margin:.0f} points" if math.isfinite(row.margin) else "no known margin"
    doubt = "could be larger" if row.verdict in _CEILINGS else "could be no less than that of guessing"
    return f"It is graded down: with {counted(row.n, 'measured row')} and {margin}, its error {doubt}."


def _outlook(verdicts: pd.DataFrame, rows: int) -> Outlook | None:
    if verdicts.empty:
        return None
    growth, subject = (
        verdicts["growth"],
        f"Errors are those to expect on the {counted(rows, 'row')} to predict",
    )
    worse = bool(growth.max() > EXTRAPOLATION)
    differ = growth > EXTRAPOLATION if worse else growth < 1 / EXTRAPOLATION
    if not differ.any():
        return Outlook(f"{subject}. They resemble the training rows, so the out-of-fold error holds.", False)
    most = verdicts.loc[growth.idxmax() if worse else growth.idxmin()]
    size = f"{most['growth']:.2f} times the out-of-fold error for {most['response']}"
    others = (
        f", and {'above' if worse else 'below'} it for {differ.sum() - 1:,} more" * (differ.sum() > 1).item()
    )
    return Outlook(
        f"{subject}. That is {size}{others}, because those rows are {'less' if worse else 'more'} like the "
        "measured rows than those are like each other.",
        worse,
    )


def _warnings(store: Store) -> list[str]:
    stages = [store.iteration(number) for number in range(store.last_iteration + 1)]
    if store.settings.fill:
        stages.append(store.fill(store.last_iteration))
    problems = [line for stage in stages for line in describe_problems(store, stage.outcomes)]
    unfinished = (
        [] if store.header.done else ["A resume has not finished. This is the result from before it."]
    )
    lines = [*unfinished, *store.inputs.manifest.summary.warnings, *problems, *far_gap_warnings(store)]
    return list(dict.fromkeys(map(without_folders, lines)))
