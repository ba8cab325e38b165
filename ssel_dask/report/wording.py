"""Numbers and messages as the report's readers get them."""

import math
import re

ABSENT = "–"

# A folder's name may hold spaces, but not at its ends, nor after what looks like a file's extension.
_FOLDER = r"(?! )(?:(?!\.\w+(?:#|[,;'\")]* ))[^/\\:\n])+(?<! )[/\\]+"
_FOLDERS = re.compile(rf"(?<![^\s'\"(=])(?:\w+:/+|[A-Za-z]:\\+|(?:~|\.\.?)?[/\\]+)(?:{_FOLDER})+")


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


def without_folders(message: str) -> str:
    """Reports get mailed, and a path tells of people and clients. The file's own name stays."""
    return _FOLDERS.sub("", message)


def whole(count: int) -> str:
    return f"{count:,}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
