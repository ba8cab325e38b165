"""Options checked against a table and resolved to the plain values that a run stores."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ssel_dask.errors import InputError, some
from ssel_dask.options import Options, Range
from ssel_dask.options.checks import check_number
from ssel_dask.options.settings import TOTAL_TOLERANCE, Settings, Total
from ssel_dask.tables import Samples, match_responses


def resolve_settings(options: Options, samples: Samples, learners: dict[str, str] | None) -> Settings:
    gaps = ~samples.labels.measured[samples.training]
    partly_measured = bool((gaps[:, ~gaps.all(axis=0)].any(axis=1) & ~gaps.all(axis=1)).any())
    bounds, log = _bounds(options.bounds, samples.responses), _log_responses(options.log, samples)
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
        floors=[name for name in _never_negative(samples) if name not in bounds],
        totals=_totals(options.total, samples),
    )


def _never_negative(samples: Samples) -> list[str]:
    labels = samples.labels[samples.training]
    negative = (labels.upper < 0) | (labels.censored & (labels.upper == 0)) | (labels.stated < 0)
    return [samples.responses[column] for column in np.flatnonzero(~negative.any(axis=0))]


def _totals(given: str | Sequence[str], samples: Samples) -> list[Total]:
    totals = [_total(entry, samples) for entry in ([given] if isinstance(given, str) else given or ())]
    for name, count in Counter(name for total in totals for name in total.parts).items():
        if count > 1:
            raise InputError(f"{name!r} is a part of two totals. Keep it in one.")
    return totals


def _total(entry: Any, samples: Samples) -> Total:
    names, _, number = str(entry).rpartition("=")
    try:
        whole = float(number)
    except ValueError:
        whole = math.nan
    parts = match_responses([names], samples.responses, "--total") if names and math.isfinite(whole) else []
    if len(parts) < 2:
        raise InputError(
            f"The total {entry!r} is not two or more responses and their sum, such as A,B,C=100."
        )
    labels = samples.labels[samples.training][:, [samples.responses.index(name) for name in parts]]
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


def _log_responses(patterns: Any, samples: Samples) -> list[str]:
    if patterns is None or len(patterns) == 0:
        return []
    wanted = set(match_responses(patterns, samples.responses, "--log"))
    negative = (samples.labels.stated < 0) & samples.training[:, None]
    for column in np.flatnonzero(negative.any(axis=0)):
        if (name := samples.responses[column]) in wanted:
            row = int(negative[:, column].argmax())
            raise InputError(
                f"{name!r} is {samples.labels.stated[row, column]:g} for {samples.keys[row]!r}, and a "
                "negative value has no logarithm. Take it out of --log."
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
