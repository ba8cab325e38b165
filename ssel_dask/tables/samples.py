"""What the tables layer hands to the rest of the package."""

from dataclasses import dataclass, field

import pandas as pd
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask

BELOW_LIMIT, ABOVE_LIMIT = -1, 1


class Summary(Struct):
    """What was understood, for the user to check before the fit."""

    lines: list[str]
    """Rows, roles, conversions and how often responses are measured. Short at any table size."""
    warnings: list[str]
    """What a careful analyst would point out."""


@dataclass
class Dataset:
    """One table of features."""

    name: str
    rows: Ints
    """Each of its rows' position in ``Samples``, ascending."""
    features: pd.DataFrame
    """One line per entry of ``rows``. Columns are float64 or categorical."""


@dataclass
class Samples:
    """The keyed rows of all datasets, in order of first appearance."""

    key_name: str
    keys: list[str]
    training: Mask
    responses: list[str]
    labels: Floats
    """(rows, responses). NaN is not measured."""
    censored: Ints
    """int8, like ``labels``: ``BELOW_LIMIT`` (the label is half the limit), ``ABOVE_LIMIT`` or 0."""
    datasets: list[Dataset]
    groups: Ints | None
    summary: Summary
    missing: list[str]
    """The user's extra spellings of "not measured"."""
    fold_columns: dict[str, Ints] = field(default_factory=dict)
    """Each fold column's codes from 0. Prediction rows may hold -1."""


@dataclass
class NewRows:
    """A chunk of rows to predict, encoded for the models."""

    keys: list[str]
    features: list[tuple[Ints, Floats]]
    """For each dataset of the run: which of these rows it has, and their encoded features."""
    measured: Floats | None = None
    censored: Ints | None = None
