"""Options checked against a table and resolved to the plain values that a run stores."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ssel_dask.errors import InputError, some
from ssel_dask.labels import LabelRecords, Labels
from ssel_dask.options import Options, Range
from ssel_dask.options.checks import check_number
from ssel_dask.options.settings import TOTAL_TOLERANCE, Settings, Total
from ssel_dask.stack.censoring import log_normal_gain
from ssel_dask.tables import Samples, match_responses

_CLEAR_GAIN = 2.0
"""In log likelihood: about what a likelihood-ratio test asks for at 5%."""
_PILE = 0.1


def resolve_settings(options: Options, samples: Samples, learners: dict[str, str] | None) -> Settings:
    records = samples.records.where(samples.training[samples.records.rows])
    in_a_row = records.row_counts
    partly_measured = bool(((in_a_row > 0) & (in_a_row < np.count_nonzero(records.counts))).any())
    bounds, log = _bounds(options.bounds, samples.responses), _log_responses(options.log, samples, records)
    totals = _totals(options.total, samples.responses, records)
    graded = {name for each in samples.datasets for name, reading in each.readings.items() if reading.levels}
    for name in (part for total in totals for part in total.parts if part in graded):
        raise InputError(f"{name!r} has levels, which cannot shift to meet a sum. Take it out of --total.")
    log = [name for name in log if name not in graded]
    for name in log:
        if (high := bounds.get(name, (None, None))[1]) is not None and high <= 0:
            raise InputError(f"{name!r} is on a log scale, so its upper bound must be above 0, not {high:g}.")
    return Settings(
        sweep=options.sweep,
        gate=options.gate,
        threshold=float(options.threshold),
        chain_stable=int(options.chain_stable),
        max_iter=int(options.max_iter),
        patience=int(options.patience),
        tol=float(options.tol),
        max_companions=_companion_cap(options.max_companions),
        learners=learners,
        ensemble=options.ensemble,
        bounds=bounds,
        log=log,
        fill=partly_measured if options.fill is None else bool(options.fill),
        seed=int(options.seed),
        floors=_floors(samples.responses, records, totals, {*bounds, *graded}),
        totals=totals,
    )


def floor_notice(settings: Settings) -> str | None:
    """What the summary says of the floors that nobody asked for."""
    if not (names := [name for name in settings.floors if name not in settings.log]):
        return None
    return (
        f"Never predicted below 0, since the values thin out toward it or stop there: {some(names)}. "
        "To lift this floor, give --bounds NAME=:"
    )


def _floors(
    responses: Sequence[str], records: LabelRecords, totals: Sequence[Total], bounded: set[str]
) -> list[str]:
    parts, found = {name for total in totals for name in total.parts}, []
    for response, name in enumerate(responses):
        labels = records.column(response)[1]
        negative = (labels.stated < 0) | (labels.censored & (labels.upper == 0))
        if name in bounded or not len(labels) or negative.any():
            continue
        if name in parts or _shows_floor(labels):
            found.append(name)
    return found


def _shows_floor(labels: Labels) -> bool:
    """By a detection limit, a pile of zeros, or a log-normal shape. Merely being positive shows nothing."""
    positive = labels.stated > 0
    if np.isinf(labels.lower).any() or np.count_nonzero(~positive) >= max(_PILE * len(labels), 2):
        return True
    return log_normal_gain(labels[positive]) > _CLEAR_GAIN


def _totals(given: str | Sequence[str], responses: list[str], records: LabelRecords) -> list[Total]:
    entries = [given] if isinstance(given, str) else given or ()
    totals = [_total(entry, responses, records) for entry in entries]
    for name, count in Counter(name for total in totals for name in total.parts).items():
        if count > 1:
            raise InputError(f"{name!r} is a part of two totals. Keep it in one.")
    return totals


def _total(entry: Any, responses: list[str], records: LabelRecords) -> Total:
    names, _, number = str(entry).rpartition("=")
    try:
        whole = float(number)
    except ValueError:
        whole = math.nan
    parts = match_responses([names], responses, "--total") if names and math.isfinite(whole) else []
    if len(parts) < 2:
        raise InputError(
            f"The total {entry!r} is not two or more responses and their sum, such as A,B,C=100."
        )
    labels = records.dense(None, np.array([responses.index(name) for name in parts]))
    sums = labels.lower[(labels.lower == labels.upper).all(axis=1)].sum(axis=1)
    if len(sums) and abs(np.median(sums) - whole) > TOTAL_TOLERANCE * abs(whole or np.abs(sums).max() + 1):
        raise InputError(
            f"The measured values of {some(parts)} usually sum to {np.median(sums):g}, not {whole:g}. "
            "Name every part in --total, and give their sum in their own units."
        )
    return Total(parts, whole, float(np.sqrt(np.mean((sums - whole) ** 2))) if len(sums) else 0.0)


def _companion_cap(cap: Any) -> int | None:
    if cap is None or str(cap).lower() == "none":
        return None
    check_number("max_companions", cap, int, 0)
    return int(cap)


def _log_responses(patterns: Any, samples: Samples, records: LabelRecords) -> list[str]:
    if patterns is None or len(patterns) == 0:
        return []
    wanted = set(match_responses(patterns, samples.responses, "--log"))
    stated = records.labels.stated
    named = np.array([name in wanted for name in samples.responses])
    for record in np.flatnonzero((stated < 0) & named[records.responses])[:1]:
        name, key = samples.responses[records.responses[record]], samples.keys[records.rows[record]]
        raise InputError(
            f"{name!r} is {stated[record]:g} for {key!r}, and a negative value has no logarithm. "
            "Take it out of --log."
        )
    return [name for name in samples.responses if name in wanted]


def _bounds(given: Any, responses: Sequence[str]) -> dict[str, Range]:
    if given is None:
        return {}
    given = [given] if isinstance(given, str) else given
    entries: list[tuple[str | None, Any]]
    if isinstance(given, Mapping):
        entries = [(str(name), pair) for name, pair in given.items()]
    elif isinstance(given, Sequence) and all(isinstance(entry, str) for entry in given):
        entries = [(name or None, pair) for name, _, pair in (entry.rpartition("=") for entry in given)]
    else:
        entries = [(None, given)]
    bounds: dict[str, Range] = {}
    known = set(responses)
    # A response's own bounds win over those for all, wherever they stand.
    for name, pair in sorted(entries, key=lambda entry: (entry[0] is not None, entry[0] in known)):
        names = (
            responses
            if name is None
            else [name]
            if name in known
            else match_responses([name], responses, "--bounds")
        )
        bounds |= dict.fromkeys(names, _range(pair, name))
    return {name: bounds[name] for name in responses if name in bounds}


def _range(pair: Any, name: str | None) -> Range:
    subject = f"The bounds {pair!r}" + (f" of {name!r}" if name else "")
    try:
        sides = pair.split(":") if isinstance(pair, str) else pair
        low, high = (
            open_end if side is None or side == "" else float(side)
            for side, open_end in zip(sides, (-math.inf, math.inf), strict=True)
        )
    except (TypeError, ValueError):
        raise InputError(f"{subject} are not LOW:HIGH or (low, high). Either side may be empty.") from None
    if not low < high:
        raise InputError(f"{subject} are in the wrong order. Give the lower one first.")
    return (low if math.isfinite(low) else None, high if math.isfinite(high) else None)
