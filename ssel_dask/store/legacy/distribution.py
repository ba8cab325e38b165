"""A calibration of format 2, as today's."""

from typing import Any


def upgraded(calibration: dict[str, Any] | None) -> dict[str, Any] | None:
    return calibration and {"type": "Calibration", **calibration}
