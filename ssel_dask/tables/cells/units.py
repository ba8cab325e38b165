"""Telling the letters in ``17.2 m`` and ``0.5 U`` from those of a code such as ``12A``."""

import re

from ssel_dask.tables.cells.tokens import Token, token
from ssel_dask.tables.cells.vocabulary import SHORT_UNIT, compact, unit_form
from ssel_dask.tables.readings import BELOW_LIMIT, Reading

MOST_CODES = 12
"""A column with more distinct numbers than this holds measurements, not classes."""
SET_APART = re.compile(r"\d[.,]\d|\d\s")
FLAGS = {"u": BELOW_LIMIT, "uj": BELOW_LIMIT, "j": 0}
"""Undetected and estimated, as environmental laboratories write them after a number."""


def with_letters_read(
    texts: list[str], tokens: list[Token], has_plain: bool, known: Reading | None
) -> list[Token]:
    """The tokens, with those words as numbers whose letters are a unit or a flag."""
    lettered = {at: each for at, each in enumerate(tokens) if each.kind == "word" and each.unit}
    if not lettered:
        return tokens
    set_apart = {at for at in lettered if SET_APART.search(texts[at])}
    sure = {each.unit for each in tokens if each.kind == "number" and (each.unit or not each.side)}
    sure = {known.unit} if known else sure | {""} if has_plain else sure
    suffixes = {each.unit for each in lettered.values()}
    short = set(filter(SHORT_UNIT.fullmatch, suffixes))
    units = {suffix for suffix in suffixes if any(same_unit(suffix, unit) for unit in sure)}
    has_words = any(each.kind == "word" and not each.unit for each in tokens)
    if not sure and not has_words and len(suffixes) == 1:
        units = suffixes if len(set_apart) == len(lettered) else short
    elif known or len({lettered[at].digits for at in set_apart if lettered[at].unit in short}) > MOST_CODES:
        units |= short  # Fewer may be classes, such as "1 day" and "2 weeks".
    read = list(tokens)
    for at, each in lettered.items():
        if (known or "" in sure) and at in set_apart and each.unit in FLAGS.keys() - units:
            side = each.side or FLAGS[each.unit]
            read[at] = each._replace(kind="number", unit="", side=side, is_approximate=not side)
            if side and not each.value:  # "0 U" gives no limit.
                read[at] = Token("below detection")
        elif each.unit in units:
            read[at] = each._replace(kind="number")
    return read


def may_have_unit(text: str) -> bool:
    """Whether it can be a number and its unit, as ``24h`` can and ``3b`` cannot."""
    read = token(text)
    return bool(
        read.unit and (read.kind == "number" or SHORT_UNIT.fullmatch(read.unit) or SET_APART.search(text))
    )


def without_unit(text: str, unit: str | None = None) -> str:
    """The number before this unit, or with None before any. Other text, such as a limit, is unchanged."""
    # Most cells are plain numbers, and a token is slow to make.
    if not text.strip("0123456789.,+-"):
        return text
    read = token(text)
    has_unit = may_have_unit(text) if unit is None else read.unit and same_unit(read.unit, unit)
    return read.sign + read.digits + read.exponent if has_unit and not read.side else text


def as_written(text: str, unit: str) -> str:
    """The cell's own spelling of its folded unit."""
    return [unit, *re.findall(re.escape(unit), compact(text), re.IGNORECASE)][-1]


def same_unit(one: str, other: str) -> bool:
    return unit_form(one).replace("μ", "u") == unit_form(other).replace("μ", "u")
