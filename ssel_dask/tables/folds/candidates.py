"""Columns that look like a grouping of the rows: a hole, a batch, a patient. No label is read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ssel_dask.arrays import Ints
from ssel_dask.tables.columns.unusable_columns import names_an_identifier
from ssel_dask.tables.samples import Samples

FEWEST_GROUPS = 5
_MANY_LEVELS = 20
"""Predictors such as rock type or land use have fewer."""
_TO_PREDICT = 0.1
"""As a share of the training rows. A few rows without an assay do not show what a run is for."""
_FEW_NEW = 0.1
_NUMBERED = r"(?: ?(?:id|identifier|no|nr|num|number|name|code|#))?"
_GROUP_NAME = re.compile(
    r"(?:(?:.* )?(?:(?:drill|bore)?hole|batch|patient|subject|participant|donor)"
    rf"|bh|dh|ddh|well|core|lot|plate|run|animal|mouse|sample|specimen|heat|study|paper|doi){_NUMBERED}"
)
# People return to these, so one may as well be a predictor.
_PLACE_NAME = re.compile(
    r"(?:(?:.* )?(?:site|station|location)|plot|field|farm|pit|profile|group|cluster|series|family|reference)"
    + _NUMBERED
)
_WORD_BREAK = re.compile(r"(?:[^\w#]|_)+|(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True)
class Candidate:
    name: str
    codes: Ints
    """Each row's level, and -1 for none."""
    levels: int
    """Among the training rows."""
    recurs: bool
    """Whether the table's rows to predict come from the training rows' levels."""


def candidates(samples: Samples) -> Iterator[Candidate]:
    for name, codes, is_category in _columns(samples):
        trained = codes[samples.training & (codes >= 0)]
        levels = len(np.unique(trained))
        if 2 * len(trained) < samples.training.sum() or not FEWEST_GROUPS <= levels < len(trained):
            continue
        predicted = codes[~samples.training & (codes >= 0)]
        is_new = ~np.isin(predicted, trained)
        has_new_levels = 2 * is_new.sum() > len(predicted) and len(np.unique(predicted[is_new])) > 1
        is_many = levels >= _MANY_LEVELS
        comes_in_runs = np.count_nonzero(np.diff(trained)) < 2 * levels
        words = _words(name)
        if (
            _GROUP_NAME.fullmatch(words)
            or (is_many and has_new_levels)
            or (is_many and names_an_identifier(name))
            or (_PLACE_NAME.fullmatch(words) and (has_new_levels or (is_many and comes_in_runs)))
            or (is_many and not is_category and name in samples.left_out)
        ):
            recurs = len(predicted) >= _TO_PREDICT * len(trained) and is_new.mean() < _FEW_NEW
            yield Candidate(name, codes, levels, bool(recurs))


def _columns(samples: Samples) -> Iterator[tuple[str, Ints, bool]]:
    """Each column that could name groups, its codes, and whether it is a categorical feature."""
    yield from ((name, codes, False) for name, codes in samples.left_out.items())
    for dataset in samples.datasets:
        for name, dtype in dataset.features.dtypes.items():
            is_category = isinstance(dtype, pd.CategoricalDtype)
            if name not in dataset.notations and (is_category or _numbers_groups(dataset.features, name)):
                codes = np.full(len(samples.keys), -1)
                codes[dataset.rows] = pd.factorize(dataset.features[name])[0]
                yield name, codes, is_category


def _numbers_groups(features: pd.DataFrame, name: str) -> bool:
    words = _words(name)
    is_named = _GROUP_NAME.fullmatch(words) or _PLACE_NAME.fullmatch(words) or names_an_identifier(name)
    return bool(is_named) and not (features[name].dropna() % 1).any()


def _words(name: str) -> str:
    return _WORD_BREAK.sub(" ", name).strip().lower()
