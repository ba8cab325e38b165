"""What a whole column showed about its cells, so that a single new cell is read the same way."""

from typing import Literal

from msgspec import Struct

BELOW_LIMIT, ABOVE_LIMIT = -1, 1


class Reading(Struct, frozen=True, omit_defaults=True):
    kind: Literal["number", "boolean", "date", "category"] = "number"
    span: tuple[float, float] | None = None
    """The lowest and highest value, codes such as -999 aside."""
    limit: float | None = None
    """The detection limit, if the column states exactly one."""
    unit: str = ""
    unit_is_apart: bool = False
    """Whether only a row or a column of units gave the unit. Otherwise it is written in the cells."""
    comma_groups: bool | None = None
    """Whether ``1,234`` is over a thousand. None if nothing showed it."""
    point_groups: bool = False
    """Whether ``1.234`` is over a thousand."""
    day_first: bool | None = None
    codes: tuple[float, ...] = ()
    """The codes that formats 1 and 2 took for "not measured", though they could be values."""
    negative_limits: bool = False
    """Whether -5 means ``<5``."""
    keeps_case: bool = False
    """Whether categories that differ only by case are distinct."""
    levels: tuple[str, ...] = ()
    """A yes/no or graded response's, lowest first. Its label is a level's number, or else its position."""
