"""Users' text on a terminal."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: object) -> str:
    """A name from a file must not move the cursor or retitle the window."""
    return _CONTROL.sub("\ufffd", str(text))
