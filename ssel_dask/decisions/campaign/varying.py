"""What ``--vary`` and ``--sum`` say."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from ssel_dask.decisions.campaign.goal import FeatureTerm
from ssel_dask.decisions.campaign.mixtures import Mixture
from ssel_dask.decisions.recipes import BOOLEAN, CATEGORY, NUMBER, Feature
from ssel_dask.errors import InputError, nearest, some
from ssel_dask.tables.columns.names import Names, entries

Vary: TypeAlias = Mapping[str, Any] | Sequence[str] | str | None
Sums: TypeAlias = Mapping[Any, float] | Sequence[str] | str | None


class Range(NamedTuple):
    low: float
    high: float


def read_vary(vary: Vary, features: dict[str, Feature]) -> dict[str, Range | list[Any]]:
    """In a dict, a tuple is a range and a list holds choices."""
    names, varied = Names(features), {}
    pairs = vary.items() if isinstance(vary, Mapping) else (_split(entry, names) for entry in entries(vary))
    for written, given in pairs:
        if not (name := names.find([written := str(written).strip()]).get(written)):
            raise InputError(
                f"--vary: {written!r} is not one of the run's features.{nearest(written, features)}"
            )
        if name in varied:
            raise InputError(f"--vary names {name} twice. Give one range, or one list of choices.")
        is_numeric = features[name].kind in (NUMBER, BOOLEAN)
        if isinstance(given, str):
            is_range = is_numeric and ":" in given
            given = tuple(given.split(":")) if is_range else [each.strip() for each in given.split(",")]
        varied[name] = (_numbers if is_numeric else _words)(name, given, features[name])
    return varied


def narrowed(options: Range | list[Any], term: FeatureTerm) -> Range | list[Any]:
    """To what the goal allows, so that no draw is wasted."""
    if isinstance(options, Range):
        low = max(options.low, term.value) if term.operator[0] in ">=" else options.low
        high = min(options.high, term.value) if term.operator[0] in "<=" else options.high
        if low < high:
            return Range(low, high)
        options = [low] if low == high else []
    if not (kept := [each for each, holds in zip(options, term.holds(options), strict=True) if holds]):
        raise InputError(f"No value of --vary {term.name} meets the goal. Change one of them.")
    return kept


def _split(entry: str, names: Names) -> tuple[str, str]:
    """A name may hold an equals sign, and so may a SMILES."""
    cuts = [(entry[:at], entry[at + 1 :]) for at, character in enumerate(entry) if character == "="]
    if not cuts:
        raise InputError(f"--vary {entry} gives no values. Write NAME=LOW:HIGH, or NAME=a,b,c.")
    return next((cut for cut in cuts if names.like(cut[0].strip())), cuts[0])


def _numbers(name: str, given: Any, feature: Feature) -> Range | list[Any]:
    numbers = feature.read(entries(given)).tolist()
    is_range = isinstance(given, tuple) and feature.kind == NUMBER
    if (
        not numbers
        or not np.isfinite(numbers).all()
        or (is_range and (len(numbers) != 2 or numbers != sorted(numbers)))
    ):
        wanted = "a range LOW:HIGH with the lower end first, or numbers such as 1,2,5"
        unit = f", in {feature.unit}" if feature.unit else ""
        raise InputError(f"--vary {name}: give {wanted if feature.kind == NUMBER else 'true,false'}{unit}.")
    return Range(*numbers) if is_range and numbers[0] < numbers[1] else list(dict.fromkeys(numbers))


def _words(name: str, given: Any, feature: Feature) -> list[Any]:
    """A category's known levels get training's spelling."""
    if not (words := entries(given)) or not all(words):
        raise InputError(f"--vary {name}: give its choices, as in {name}=a,b,c.")
    if feature.kind == CATEGORY:
        levels = list(filter(None, feature.levels))
        spelt = dict(zip(feature.read(levels), levels, strict=True))
        words = [spelt.get(level, word) for level, word in zip(feature.read(words), words, strict=True)]
        if not feature.pools and (unknown := [word for word in words if word not in levels]):
            raise InputError(f"--vary {name}: the run knows {some(levels)}, and not {some(unknown)}.")
    return list(dict.fromkeys(words))


def read_sums(sums: Sums, features: dict[str, Feature]) -> list[Mixture]:
    given = sums.items() if isinstance(sums, Mapping) else (e.rpartition("=")[::2] for e in entries(sums))
    mixtures: list[Mixture] = []
    for written, number in given:
        parts = list(Names(features).select(written, "--sum"))
        whole = float(pd.to_numeric(str(number), errors="coerce"))
        if len(parts) < 2 or not 0 < whole < math.inf or any(features[part].kind != NUMBER for part in parts):
            raise InputError(
                "--sum needs two or more numeric features and a positive total, as in A,B,C=100."
            )
        if shared := [part for each in mixtures for part in each.parts if part in parts]:
            raise InputError(
                f"{some(shared)} is in two of --sum. Keep one, and bound the other's parts with --vary."
            )
        mixtures.append(Mixture(parts, whole))
    return mixtures
