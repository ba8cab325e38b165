"""Stops where it is unclear whose limits a qualifier marks, or on which side."""

import re
from collections.abc import Mapping, Sequence
from shlex import quote

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats, Ints, evenly_spaced
from ssel_dask.errors import InputError
from ssel_dask.tables.cells.categories import level_of
from ssel_dask.tables.cells.numbers import plain_numbers
from ssel_dask.tables.cells.qualifiers import NO, YES, meaning_of
from ssel_dask.tables.cells.tokens import token
from ssel_dask.tables.cells.units import MOST_CODES
from ssel_dask.tables.exports.qualifiers import LIMIT_SIGN, QUESTION, answers, qualified_by_name
from ssel_dask.tables.exports.sample_columns import cell_codes, combined
from ssel_dask.tables.exports.scope import Side
from ssel_dask.tables.formats.table import Table, distinct_texts

NEGATIVE_LOG = re.compile(
    r"(?<![a-z])p[\W_]?([ielagx][cdi]\d\d|k[id]|mic|chembl)|(neg|minus|-)[\W_]*log", re.IGNORECASE
)
"""As in pIC50, pKi and pChEMBL."""
MOST_ROWS = 2000
FEWEST_STEPS, MOST_AGAINST = 10, 0.02
"""One column is a function of another if it takes this many steps along it, all but this share one way."""


def unclear_qualifier(table: Table, column: str, responses: Sequence[str]) -> InputError:
    name = responses[0] if len(responses) == 1 else "RESPONSE"
    remedy = f"Add --qualifier {quote(f'{name}={column}')}"
    if any(map(NEGATIVE_LOG.search, responses)) or (
        len(responses) == 1 and _looks_reversed(table, column, name)
    ):
        remedy = _both_ways(name, column)
    return InputError(
        f"{table.source}: {column!r} seems to mark results that are below or above a limit. {remedy}, and "
        "explain any other word in it with --code WORD=value, =below, =above or =missing. If it marks no "
        f"response's, keep it with --features {quote(f'*,{column}')}, or add --ignore {quote(column)}."
    )


def _both_ways(name: str, column: str) -> str:
    return (
        f"A -log reverses a relation: an IC50 of >10 µM is a pIC50 of <5. "
        f"Add --qualifier {quote(f'{name}=-{column}')} "
        f"if the signs were written before a -log was taken, or {quote(f'{name}={column}')} if after"
    )


def _looks_reversed(table: Table, column: str, name: str) -> bool:
    """Whether the results that are said to be high are the low ones, or the other way round."""
    numbers, sides = _numbers(table, name), _sides(table, column)
    if np.isnan(plain := numbers[sides == 0]).all():
        return False
    return bool(np.nansum(sides * np.sign(numbers - np.nanmedian(plain))) < 0)


def refuse_misplaced(
    table: Table, asked: Sequence[Side], evident: Sequence[Side], responses: Sequence[str]
) -> None:
    """A response that was worked out from a qualified column, as a pIC50 is, has that column's limits too."""
    qualified = {side.of for side in (*asked, *evident)}
    for side in asked:
        source = qualified_by_name(table, side.column, [side.of])
        if source and source != side.of and side.of in table.index.known:
            for direction in _directions(table, source, side.column, [side.of]).values():
                if (direction < 0) != bool(side.sign):
                    raise _misplaced(table, side.column, source, side.of, direction)
    others = [name for name in responses if name not in qualified]
    for side in evident:
        if not any(map(LIMIT_SIGN.fullmatch, distinct_texts(table.text(side.column))[0])):
            continue
        for name, direction in _directions(table, side.of, side.column, others).items() if others else ():
            raise _misplaced(table, side.column, side.of, name, direction)
        is_guessed = side.of in responses and not qualified_by_name(table, side.column, responses)
        if is_guessed and NEGATIVE_LOG.search(side.of):
            raise unclear_qualifier(table, side.column, [side.of])


def _misplaced(table: Table, column: str, source: str, name: str, direction: int) -> InputError:
    cause, sign = f"{name!r} rises with it", ""
    if direction < 0:
        cause, sign = f"{name!r} falls as it rises. A -log reverses a relation: >10 µM is a pIC50 of <5", "-"
    return InputError(
        f"{table.source}: {column!r} marks the limits of {source!r}, and {cause}. To give {name!r} those "
        f"limits, add --qualifier {quote(f'{name}={sign}{column}')} --ignore {quote(source)}."
    )


def _directions(table: Table, source: str, column: str, names: Sequence[str]) -> dict[str, int]:
    """1 or -1 for each of these that is a monotone function of the source, and has some of its limits."""
    marked = np.flatnonzero(_sides(table, column))
    rows = np.union1d(marked[:MOST_ROWS], evenly_spaced(np.arange(len(table)), MOST_ROWS))
    sample = table.take(rows)
    numbers = _numbers(sample, source)
    order = np.argsort(numbers)[: np.count_nonzero(~np.isnan(numbers))]
    found = {}
    for name in names:
        own = _numbers(sample, name)
        if np.isnan(own[np.isin(rows, marked)]).all():
            continue
        steps = np.diff(own[order][~np.isnan(own[order])])
        up, down = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
        if up + down >= FEWEST_STEPS and min(up, down) <= MOST_AGAINST * (up + down):
            found[name] = 1 if up > down else -1
        elif NEGATIVE_LOG.search(name) and "relation" in column.lower() and not NEGATIVE_LOG.search(source):
            found[name] = -1
    return found


def refuse_unclear_side(table: Table, side: Side, analytes: Sequence[str], codes: Mapping[str, str]) -> None:
    """To chemists "censored" means below one of a few low limits. To those who time failures, above."""
    match, meanings = QUESTION.fullmatch(side.column), answers(side.column, side.of, {})
    if not (match and match["censored"]) or (YES | NO).intersection(codes):
        return
    spellings, places = distinct_texts(table.text(side.column))
    is_yes = np.array([meanings.get(level_of(each)) == "below" for each in spellings], bool)
    rows = pd.DataFrame({"number": _numbers(table, side.of), "censored": is_yes[places]})
    for _, own in rows.groupby(combined((cell_codes(table, name) for name in analytes), len(table))):
        limits, values = own["number"][own["censored"]], own["number"][~own["censored"]]
        if limits.median() > values.median() or limits.nunique() > max(MOST_CODES, len(limits) / 2):
            yes = spellings[int(np.argmax(is_yes))]
            raise InputError(
                f"{table.source}: {side.column!r} does not say on which side of {side.of!r} a censored value "
                f"lies. Add --code {quote(f'{yes}=below')} or --code {quote(f'{yes}=above')}, or end "
                "its name in left_censored or right_censored."
            )


def _sides(table: Table, column: str) -> Ints:
    spellings, places = distinct_texts(table.text(column))
    return np.array([{"below": -1, "above": 1}.get(meaning_of(each) or "", 0) for each in spellings], int)[
        places
    ]


def _numbers(table: Table, name: str) -> Floats:
    """As they are written, and NaN for a word."""
    if isinstance(cells := table.cells(name), np.ndarray):
        return cells.astype(float)
    if (numbers := plain_numbers(table.text(name))) is not None:
        return numbers
    texts, places = distinct_texts(table.text(name))
    return np.array([each.value if each.digits else np.nan for each in map(token, texts)])[places]
