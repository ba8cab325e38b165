"""The calibration stage of format 2, as today's."""

from typing import Any


def upgraded(key: str, plain: Any) -> Any:
    """``key`` is "model" for one response's record, or else a shared record's name."""
    return plain
