"""What a fit reads. Training and replay both build a member's columns here."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from ssel_dask.arrays import Floats, Ints, Mask

Reads: TypeAlias = Literal["features", "companions", "both"]


@dataclass(frozen=True)
class View:
    """One dataset's rows."""

    rows: Ints
    """Their positions among the rows of all datasets."""
    features: Floats
    novelty: Floats
    """How far each is from the training rows. Above 1 is extrapolation."""

    @cached_property
    def gappy(self) -> Mask:
        return np.isnan(self.features).any(axis=1)


@dataclass(frozen=True)
class TrainingView(View):
    name: str
    folds: Ints
    """-1 on prediction rows."""
    groups: Ints | None

    @property
    def training(self) -> Mask:
        return self.folds >= 0


@dataclass(frozen=True)
class Target:
    name: str
    labels: Floats
    """For the rows of all datasets. NaN where not measured, and on every prediction row."""
    bounds: tuple[float, float] = (-np.inf, np.inf)
    log: bool = False


def member_columns(reads: Reads, features: Floats, companions: Floats, shadow: Floats | None) -> Floats:
    """Features, then companions, then the shadow."""
    if reads == "features":
        return features
    parts = [features] if reads == "both" else []
    return np.column_stack([*parts, companions, *([] if shadow is None else [shadow])])


def centre_within_folds(companions: Floats, folds: Ints) -> Floats:
    """Give every fold the overall mean.

    An out-of-fold prediction leans toward the mean of the other folds' labels, and so betrays its own fold's.
    """
    centred = companions.copy()
    overall = _column_means(companions[folds >= 0])
    for fold in np.unique(folds[folds >= 0]):
        centred[folds == fold] += overall - _column_means(companions[folds == fold])
    return centred


def _column_means(values: Floats) -> Floats:
    return np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)


def first_available(count: int, ranked: Iterable[tuple[Ints, Floats]]) -> Floats:
    """Each of ``count`` rows takes its value from the first dataset that has the row."""
    merged = np.full(count, np.nan)
    for rows, values in reversed(list(ranked)):
        merged[rows] = values
    return merged


def derive_seed(*parts: object) -> int:
    """A seed that depends on what is fitted and never on when or where."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4]) >> 1
