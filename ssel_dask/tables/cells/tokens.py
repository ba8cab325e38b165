"""What one cell of a numeric column says."""

import re
from collections.abc import Collection
from typing import Literal, NamedTuple

from ssel_dask.tables.cells.vocabulary import (
    BELOW_DETECTION,
    NOT_DETECTED_OR_DETERMINED,
    NOT_MEASURED,
    UNIT,
    folded,
)
from ssel_dask.tables.readings import ABOVE_LIMIT, BELOW_LIMIT

POINT_DECIMAL = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
COMMA_DECIMAL = r"(?:[0-9]+(?:,[0-9]+)?|,[0-9]+)"
COMMA_GROUPS = r"[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]*)?"
POINT_GROUPS = r"[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]+)?"
OTHER_GROUPS = r"[1-9][0-9]{0,2}(?:['\u2019][0-9]{3})+(?:[.,][0-9]+)?"
EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
EITHER_WAY = r"[1-9][0-9]{0,2}[.,][0-9]{3}"
"""``1,234`` and ``1.234``: a little over one, or over a thousand."""

NUMBER = re.compile(
    rf"(?P<side>[<>]=?|[≤≥])?(?P<sign>[+-]?)"
    rf"(?P<digits>{POINT_DECIMAL}|{COMMA_DECIMAL}|{COMMA_GROUPS}|{POINT_GROUPS}|{OTHER_GROUPS}|inf(?:inity)?|∞)"
    rf"(?P<exponent>{EXPONENT})(?P<unit>{UNIT})?"
)
TWO_NUMBERS = re.compile(
    r"\d\s+(?!\d{3}(?!\d))\d|\d{4}\s+\d|[.,]\d+\s+\d|\d,\s+\d|[\u00b2\u00b3\u00b9\u2070-\u2079]"
)
"""Folding would turn ``12 15``, ``1, 2`` and a ten with a raised 3 into single numbers."""


class Token(NamedTuple):
    kind: Literal["missing", "number", "below detection", "nd", "word"]
    sign: str = ""
    digits: str = ""
    exponent: str = ""
    side: int = 0
    unit: str = ""

    @property
    def ambiguous_mark(self) -> str:
        return self.digits[-4] if not self.exponent and re.fullmatch(EITHER_WAY, self.digits) else ""

    def value(self, ambiguous_mark_groups: bool) -> float:
        digits = self.digits.replace("'", "").replace("\u2019", "").replace("∞", "inf")
        marks = re.findall("[.,]", digits)
        if marks and (marks.count(marks[-1]) > 1 or (ambiguous_mark_groups and self.ambiguous_mark)):
            digits = digits.replace(marks[0], "")
        elif marks:
            digits = digits.replace("," if marks[-1] == "." else ".", "").replace(",", ".")
        return float(self.sign + digits + self.exponent)


def token(text: str, missing: Collection[str] = ()) -> Token:
    word = folded(text)
    if word in NOT_MEASURED or word in missing:
        return Token("missing")
    match = NUMBER.fullmatch(word)
    if match and not TWO_NUMBERS.search(text if match["unit"] is None else text[:-1]):
        if match["exponent"] and match["digits"][0] in "i∞":
            return Token("word")
        side = 0 if not match["side"] else BELOW_LIMIT if match["side"][0] in "<≤" else ABOVE_LIMIT
        return Token("number", match["sign"], match["digits"], match["exponent"], side, match["unit"] or "")
    if BELOW_DETECTION.fullmatch(word):
        return Token("below detection")
    return Token("nd" if NOT_DETECTED_OR_DETERMINED.fullmatch(word) else "word")


def is_value(text: str) -> bool:
    """Whether the text is a result, as opposed to a heading, a unit or a blank."""
    return token(text).kind not in ("missing", "word")
