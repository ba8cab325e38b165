"""Keeping text from becoming a formula when a CSV product is opened in a spreadsheet."""

import re

FORMULA_STARTS = ("=", "+", "-", "@")
SIGNED_NUMBER = re.compile(r"[+-]([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


def spreadsheet_safe(text: str) -> str:
    """Put an apostrophe before non-numeric text that starts with ``=``, ``+``, ``-`` or ``@``."""
    return f"'{text}" if text.startswith(FORMULA_STARTS) and not SIGNED_NUMBER.fullmatch(text) else text


def unescaped(text: str) -> str:
    """Undo ``spreadsheet_safe``."""
    return text[1:] if text.startswith("'") and spreadsheet_safe(text[1:]) == text else text
