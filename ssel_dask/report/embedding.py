"""Data for the page's scripts, in little space."""

import base64
import zlib
from typing import Any

import msgspec
import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.labels import Labels

MEASURED_DIGITS = 7

_QUICK_COMPRESSION = 3
_LARGEST_POWER = 300


def embedded(data: Any) -> str:
    """Deflated JSON in base 64, so no name in it can end its element. NaN and infinity become null."""
    encoded = msgspec.json.encode(data, enc_hook=lambda array: array.tolist())
    return base64.b64encode(zlib.compress(encoded, _QUICK_COMPRESSION)).decode()


def rounded(values: Floats, digits: int) -> Floats:
    """To significant digits."""
    sizes = np.where(np.isfinite(values) & (values != 0), np.abs(values), 1)
    places = np.minimum(digits - 1 - np.floor(np.log10(sizes)), _LARGEST_POWER)
    # Negative powers of ten are inexact, and would leave a tail of digits.
    up, down = 10 ** np.maximum(places, 0), 10 ** np.maximum(-places, 0)
    return np.rint(values * up / down) * down / up


def sides(labels: Labels) -> Ints:
    """-1 for a value below its limit, 1 for one above it, and else 0."""
    return np.isinf(labels.upper).astype(int) - np.isinf(labels.lower)


def evenly(count: int, most: int) -> Ints:
    """Positions at even steps, from the first to the last."""
    return np.arange(count) if count <= most else np.linspace(0, count - 1, most).round().astype(int)
