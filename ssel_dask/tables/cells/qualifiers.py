"""What a qualifier or relation column says about the number beside it."""

import re
from collections.abc import Mapping, Sequence

from ssel_dask.tables.cells.categories import level_of
from ssel_dask.tables.cells.vocabulary import ABOVE_RANGE, BELOW_DETECTION, NOT_MEASURED

MEANINGS = ("below", "above", "value", "missing")

BELOW = {"<", "<=", "=<", "≤", "<<", "lt", "le", "lessthan", "below", "left"}
NOT_DETECTED = {"u", "uj", "nd", "n.d.", "n/d", "undetected", "notpresent"}
ABOVE = {">", ">=", "=>", "≥", ">>", "gt", "ge", "greaterthan", "above", "right"}
EQUAL = {"=", "==", "eq", "equal", "~", "≈", "ca", "ca.", "approx", "approx.", "j", "estimated", "detected"}
ACCEPTED = {"ok", "valid", "accepted", "detect", "quantified", "detectedandquantified"}
_DIRECTIONS = {"left", "right", "below", "above"}
_ELEMENTS = {"Nd", "Ge"}
CAVEATS = {"j+", "j-", "jb", "bj", "jh", "jl", "nj", "b", "d", "e", "h"}
"""Estimated, found in the blank, diluted or held too long. Such a result is still a measurement."""
REJECTED = {"r", "rej", "rejected"}
YES, NO = {"y", "yes", "t", "true", "1"}, {"n", "no", "f", "false", "0"}

_BELOW_IN_WORDS = re.compile(
    r"(present|detected)?below[a-z-]*(limit|level|range)|notdetected(at|above)[a-z]*(limit|level)"
    r"|(present|detected),?(but)?notquantified|present<ql|between[a-z]*detect[a-z]*quant[a-z]*limits?"
)
_ABOVE_IN_WORDS = re.compile(
    r"(present|detected)?above[a-z-]*(quanti[a-z]*limit|upper[a-z]*|range)|present>ql"
)
"""With the Water Quality Portal's detection conditions."""


def meaning_of(qualifier: str, told: Mapping[str, str] | None = None) -> str | None:
    """One of ``MEANINGS``, or None for an unknown spelling. What the user has ``told`` goes first."""
    word = level_of(qualifier)
    for spelling in (word, word := word.strip("'\"*")):
        if told and spelling in told:
            return told[spelling]
    if (
        word in BELOW
        or word in NOT_DETECTED
        or BELOW_DETECTION.fullmatch(word)
        or _BELOW_IN_WORDS.fullmatch(word)
    ):
        return "below"
    if word in ABOVE or ABOVE_RANGE.fullmatch(word) or _ABOVE_IN_WORDS.fullmatch(word):
        return "above"
    if word in EQUAL or word in CAVEATS or word in ACCEPTED or word in NOT_MEASURED:
        return "value"
    # Several flags, as in "H;J".
    flags = [flag for flag in re.split(r"[\s;,|/]+", qualifier) if flag]
    meanings = {meaning_of(flag, told) for flag in flags} if len(flags) > 1 else {None}
    if None in meanings or {"below", "above"} <= meanings:
        return None
    return next(each for each in ("missing", "below", "above", "value") if each in meanings)


def has_limit_marks(texts: Sequence[str]) -> bool:
    """Whether some of a column's cells say that a result is below or above a limit, whatever its name.

    Among other short codes that are no flags, ND, LT and U are a state, initials or an element.
    """
    meanings = {level_of(text): meaning_of(text) for text in texts if text not in _ELEMENTS}
    marks = {word for word, meaning in meanings.items() if meaning in ("below", "above")} - _DIRECTIONS
    has_codes = any(len(word) <= 2 and meaning is None for word, meaning in meanings.items())
    return any(len(word) > 2 or not has_codes for word in marks)
