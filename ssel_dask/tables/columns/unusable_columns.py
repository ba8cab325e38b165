"""Columns that look like features but would mislead the models."""

import re
from collections.abc import Collection, Mapping
from itertools import compress

import numpy as np
import pandas as pd
from scipy.special import bdtr

from ssel_dask.arrays import Floats, Mask
from ssel_dask.tables.columns.names import spelt_out
from ssel_dask.tables.findings import Findings
from ssel_dask.tables.formats.table import UNNAMED

IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|nr|serial|idx|barcode)\.?$|identifier$|^(row|index|sample|specimen)$"
    r"|^(row|sample|specimen|lab|serial)[\W_]*(id|no\.?|num(ber)?|name|code)$)|[a-z]I[Dd]$|#$"
)
FEWEST_TO_JUDGE = 5
BY_CHANCE = 0.05
MANY_ROWS, MANY_BESIDE_TRAINING = 10, 0.1
"""Fewer prediction rows than either are lost samples, which must not decide what is learnt."""
MANY_MORE_GAPS = 0.25
"""A smaller difference in the share of empty cells leaves most predictions as good as the scores say."""


def names_an_identifier(name: str) -> bool:
    return bool(IDENTIFIER_NAME.search(name))


def identifiers(features: Mapping[str, Floats | pd.Categorical], named: Collection[str]) -> list[str]:
    """The columns that name or count the rows, unless the user asked for them."""
    return [
        name
        for position, (name, values) in enumerate(features.items())
        if name not in named
        and (
            _names_rows(values)
            if isinstance(values, pd.Categorical)
            else _counts_rows(name, values, is_first=position == 0, is_only=len(features) == 1)
        )
    ]


def _names_rows(values: pd.Categorical) -> bool:
    levels, filled = len(values.categories), int(np.count_nonzero(values.codes >= 0))
    if filled >= FEWEST_TO_JUDGE and levels >= 0.9 * filled:
        return True
    return levels > max(20, 0.6 * filled)


def _counts_rows(name: str, values: Floats, is_first: bool, is_only: bool) -> bool:
    if not len(values) or values[0] % 1:
        return False
    is_index = is_first and name == f"{UNNAMED}0"
    if is_index or (len(values) >= FEWEST_TO_JUDGE and names_an_identifier(name)):
        filled = values[~np.isnan(values)]
        return not (filled % 1).any() and (is_index or len(np.unique(filled)) == len(filled) > 0)
    is_running = (
        len(values) >= 2 * FEWEST_TO_JUDGE
        and values[0] in (0, 1)
        and values[-1] == values[0] + len(values) - 1
    )
    return bool(is_running and (np.diff(values) == 1).all() and not is_only)


def remarks(features: Mapping[str, Floats | pd.Categorical], named: Collection[str]) -> list[str]:
    """Text that is the same in every row. New samples should not be required to repeat it."""
    return [
        name
        for name, values in features.items()
        if name not in named and isinstance(values, pd.Categorical) and not values.codes.any()
    ]


def unusable(
    features: Mapping[str, Floats | pd.Categorical],
    training: Mask,
    chosen: Collection[str],
    findings: Findings,
) -> list[str]:
    """The features that are empty where a model learns, or where it is to predict unless ``chosen``."""
    if not features or not training.any():
        return []
    names = np.array(list(features), object)
    filled = ~np.array([pd.isna(values) for values in features.values()])
    share = filled[:, training].mean(axis=1)
    findings.note(
        "Left out as empty on the training rows", *(name for name in names[share == 0] if UNNAMED not in name)
    )
    predicted, absent, are_many = _absent(filled, training)
    count = predicted.shape[1]
    dropped = absent & np.array([are_many and name not in chosen for name in names])
    rows = f"all {count:,} prediction rows" if count > 1 else "the one prediction row"
    findings.warn(f"Left out as empty on {rows} (--features keeps one)", *names[dropped])
    findings.warn(
        f"Kept, though empty on {rows} (--ignore one if new samples will lack it)", *names[absent & ~dropped]
    )
    often = names[_often_lacking(predicted, share) & ~absent].tolist()
    findings.warn(
        "Kept, though many prediction rows lack what most training rows have "
        f"(if new samples will lack it too, add --ignore {spelt_out(often)})",
        *often,
    )
    return names[(share == 0) | dropped].tolist()


def unpredictable(
    features: Mapping[str, Floats | pd.Categorical], labelled: Mask, findings: Findings
) -> list[str]:
    """`unusable`'s rule for the rows to predict, where those are the rows without a label."""
    if labelled.all() or not labelled.any():
        return []
    _, absent, are_many = _absent(~np.array([pd.isna(values) for values in features.values()]), labelled)
    names = list(compress(features, absent & are_many))
    findings.warn("Left out as empty on all rows without a label (drop those rows to keep one)", *names)
    return names


def _absent(filled: Mask, training: Mask) -> tuple[Mask, Mask, bool]:
    """``filled`` on the prediction rows, which features they all lack, and whether those rows are many."""
    share = filled[:, training].mean(axis=1)
    predicted = filled[:, ~training & filled[share > 0].any(axis=0)]
    count = predicted.shape[1]
    # An often empty feature may be so on a few prediction rows by chance, and the models know its gaps.
    absent = (share > 0) & ~predicted.any(axis=1) & ((1 - share) ** count < BY_CHANCE)
    return predicted, absent, count >= max(MANY_ROWS, MANY_BESIDE_TRAINING * training.sum())


def _often_lacking(filled: Mask, share: Floats) -> Mask:
    """``filled`` is (features, prediction rows), and ``share`` how often each is filled in training."""
    count, have = filled.shape[1], filled.sum(axis=1)
    are_many = share * count - have >= max(MANY_ROWS, MANY_MORE_GAPS * count)
    return (share > 0.5) & are_many & (bdtr(have, count, share) < BY_CHANCE / len(share))
