"""Numbers as people read them."""

import math

ABSENT = "–"


def number(value: float, digits: int = 3) -> str:
    """Significant digits, with an exponent only for very large and very small values."""
    if not math.isfinite(value):
        return ABSENT
    if value == 0:
        return "0"
    mantissa, _, power = f"{value:.{digits - 1}e}".partition("e")
    if not -4 <= int(power) < 6:
        return f"{mantissa}e{int(power)}"
    return f"{float(f'{mantissa}e{power}'):,.{max(digits - 1 - int(power), 0)}f}"


def percent(share: float) -> str:
    return f"{round(100 * share):,}%" if math.isfinite(share) else ABSENT


def whole(count: int) -> str:
    return f"{count:,}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
