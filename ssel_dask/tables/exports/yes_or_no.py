"""A qualifier column of yes and no, whose name says which of them marks a limit."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ssel_dask.errors import InputError
from ssel_dask.tables.cells.categories import level_of
from ssel_dask.tables.cells.tokens import token
from ssel_dask.tables.cells.units import MOST_CODES
from ssel_dask.tables.cells.vocabulary import unit_in_name
from ssel_dask.tables.columns.names import loose
from ssel_dask.tables.exports.sample_columns import ABOUT_RESULTS, cell_codes, combined
from ssel_dask.tables.formats.table import Table, distinct_texts
from ssel_dask.tables.readings import ABOVE_LIMIT, BELOW_LIMIT

YES, NO = {"y", "yes", "t", "true", "1"}, {"n", "no", "f", "false", "0"}
QUESTION = re.compile(
    r"(?P<stem>.*?)(?:^|[\W_]+|(?-i:(?<=[a-z])(?=[A-Z])))(?:is[\W_]?)?"
    r"(?:(?P<below>(?:non?|not|un)[\W_]?detect(?:ed)?|nd|bdl|blq|bql|left[\W_]?censored"
    r"|(?:below|under|lt|less[\W_]?than)[\W_]?(?:detect(?:ion)?|lo[dq]|m?dl|limit))"
    r"|(?P<above>right[\W_]?censored|run[\W_]?out|over[\W_]?range)"
    r"|(?P<censored>censor(?:ed|ing)?|cen)|(?P<detected>detect(?:ed|ion)?))(?:[\W_]*flag)?\W*",
    re.IGNORECASE,
)
_HIGHEST = 0.9
"""Detection limits seldom lie above this share of the values."""


def answers(column: str, qualified: str) -> dict[str, int]:
    """What yes and no say of a number. Empty unless the column's name asks that of ``qualified``."""
    if not (match := QUESTION.fullmatch(column)):
        return {}
    # Whether a crack was detected says nothing of its length.
    stem = loose(match["stem"])
    if not ABOUT_RESULTS.fullmatch(stem) and not _is_named(qualified, stem):
        return {}
    limit, value = (NO, YES) if match["detected"] else (YES, NO)
    return dict.fromkeys(limit, ABOVE_LIMIT if match["above"] else BELOW_LIMIT) | dict.fromkeys(value, 0)


def _is_named(column: str, stem: str) -> bool:
    return loose(column) == stem or (loose(column).startswith(stem) and bool(unit_in_name(column)))


def refuse_unclear_side(table: Table, column: str, qualified: str, analytes: Sequence[str]) -> None:
    """To chemists "censored" means below one of a few limits. To those who time failures it means above."""
    match, sides = QUESTION.fullmatch(column), answers(column, qualified)
    if not (match and match["censored"]):
        return
    spellings, codes = distinct_texts(table.text(column))
    censored = np.array([bool(sides.get(level_of(each))) for each in spellings], bool)[codes]
    texts, places = distinct_texts(table.text(qualified))
    numbers = np.array([each.value if each.digits else np.nan for each in map(token, texts)])[places]
    rows = pd.DataFrame({"number": numbers, "censored": censored})
    for _, own in rows.groupby(combined((cell_codes(table, name) for name in analytes), len(table))):
        limits, values = own["number"][own["censored"]], own["number"][~own["censored"]]
        if limits.median() > values.quantile(_HIGHEST) or limits.nunique() > max(MOST_CODES, len(limits) / 2):
            raise InputError(
                f"{table.source}: {column!r} does not say on which side of {qualified!r} a censored value "
                "lies. End its name in left_censored or right_censored, or --ignore it."
            )
