"""How an option is declared."""

from collections.abc import Sequence
from dataclasses import field
from typing import Any, TypeAlias

Columns: TypeAlias = str | Sequence[str]
Range: TypeAlias = tuple[float | None, float | None]


def option(default: Any, metavar: str, text: str, **more: Any) -> Any:
    """A field with its help. ``more`` may give ``choices``, ``minimum``, ``kind`` and ``repeatable``."""
    return field(default=default, metadata={"metavar": metavar, "help": text, **more})
