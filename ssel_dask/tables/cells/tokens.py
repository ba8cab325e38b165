"""What one cell of a numeric column says."""

import re
from collections.abc import Collection
from typing import Literal, NamedTuple

from ssel_dask.tables.cells.vocabulary import (
    ABOVE_RANGE,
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

_WRITTEN_NUMBER = re.compile(
    rf"(?P<side>[<>]=?|[≤≥])?(?P<about>[~≈])?(?P<sign>[+-]?)"
    rf"(?P<digits>{POINT_DECIMAL}|{COMMA_DECIMAL}|{COMMA_GROUPS}|{POINT_GROUPS}|{OTHER_GROUPS}|inf(?:inity)?|∞)"
    rf"(?P<exponent>{EXPONENT})(?P<unit>(?:[^\W\d_]|[%‰°]).{{0,15}})?"
)
UNCERTAINTY = re.compile(rf"(?<=.)\(?(?:±|\+/?-)[0-9][0-9.,]*{EXPONENT}\)?|(?<=[0-9])\([0-9][0-9.,]*\)")
"""As in ``85.6 ± 4`` and ``85.6(4)``."""
WORD_AND_LIMIT = re.compile(
    rf"(?:{BELOW_DETECTION.pattern}|{NOT_DETECTED_OR_DETERMINED.pattern})(?:\(<?|<)(?P<limit>[^()]+)\)?"
)
"""As in ``ND (0.5)`` and ``ND<0.5``."""
TWO_NUMBERS = re.compile(
    r"\d\s+(?!\d{3}(?!\d))\d|\d{4}\s+\d|[.,]\d+\s+\d|\d,\s+\d|[\u00b2\u00b3\u00b9\u2070-\u2079]"
)
"""Folding would turn ``12 15``, ``1, 2`` and a ten with a raised 3 into single numbers."""
UNIT_START = re.compile("[a-df-z]", re.IGNORECASE)
SURE_UNIT = re.compile(UNIT)


class Token(NamedTuple):
    kind: Literal["missing", "number", "below detection", "above range", "nd", "word"]
    sign: str = ""
    digits: str = ""
    exponent: str = ""
    side: int = 0
    unit: str = ""
    is_approximate: bool = False

    @property
    def ambiguous_mark(self) -> str:
        return self.digits[-4] if not self.exponent and re.fullmatch(EITHER_WAY, self.digits) else ""

    @property
    def value(self) -> float:
        """With an ambiguous mark as the decimal one."""
        digits = self.digits.replace("'", "").replace("\u2019", "").replace("∞", "inf")
        marks = re.findall("[.,]", digits)
        if marks and marks.count(marks[-1]) > 1:
            digits = digits.replace(marks[0], "")
        elif marks:
            digits = digits.replace("," if marks[-1] == "." else ".", "").replace(",", ".")
        return float(self.sign + digits + self.exponent)


def token(text: str, missing: Collection[str] = ()) -> Token:
    """A number before letters that may be no unit, such as ``12A``, is a word that has digits and a unit."""
    word = folded(text)
    if word in missing or (word in NOT_MEASURED and text != "nM"):
        return Token("missing")
    if worded := WORD_AND_LIMIT.fullmatch(word):
        word = f"<{worded['limit']}"
    number = UNCERTAINTY.sub("", word, count=1)
    match = _WRITTEN_NUMBER.fullmatch(number)
    if match and not TWO_NUMBERS.search(UNIT_START.split(text, maxsplit=1)[0]):
        unit = match["unit"] or ""
        if match["digits"][0] in "i∞" and (match["exponent"] or unit):
            return Token("word")
        side = 0 if not match["side"] else BELOW_LIMIT if match["side"][0] in "<≤" else ABOVE_LIMIT
        return Token(
            "number" if not unit or SURE_UNIT.fullmatch(unit) else "word",
            match["sign"],
            match["digits"],
            match["exponent"],
            side,
            unit,
            is_approximate=bool(match["about"]) or number != word,
        )
    if BELOW_DETECTION.fullmatch(word):
        return Token("below detection")
    if ABOVE_RANGE.fullmatch(word):
        return Token("above range")
    return Token("nd" if NOT_DETECTED_OR_DETERMINED.fullmatch(word) else "word")


def plain_number(text: str) -> float | None:
    """The number, if the text is nothing else."""
    return float(text) if re.fullmatch(rf"[+-]?{POINT_DECIMAL}{EXPONENT}", text) else None


def is_value(text: str) -> bool:
    """Whether the text is a result, as opposed to a heading, a unit or a blank."""
    return token(text).kind not in ("missing", "word")
