"""Runs of earlier formats, turned into today's records as they are read. Nothing else knows of them."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ssel_dask.labels import LabelRecords, Labels
from ssel_dask.stack.censoring import Marginal
from ssel_dask.stages.joint import StoredJoint
from ssel_dask.store.codec import convert, unpack_plain
from ssel_dask.store.legacy import calibration, exports, format_1, models
from ssel_dask.store.manifest import Manifest

T = TypeVar("T")

NAMES = ("label", "lower", "upper", "censored")
"""Arrays at the root that today's format lacks."""


def record(format: int, stage: str, key: str, data: bytes, kind: type[T], rows: list[Any]) -> tuple[T, int]:
    """``key`` is "result", "model" or a shared record's name, and ``rows`` are those of each dataset."""
    plain, size = unpack_plain(data)
    plain = _with_models(plain)
    if kind is StoredJoint and not isinstance(plain["model"], dict):
        return kind(**plain), size
    if stage.startswith("calibration"):
        plain = calibration.upgraded(key, plain)
    elif format == 1:
        plain = format_1.upgraded(plain, kind, rows)
    return convert(plain, kind), size


def manifest(format: int, data: bytes) -> Manifest:
    plain = unpack_plain(data)[0]
    if format == 1:
        marginals = [Marginal(False, 0.0, 1.0)] * len(plain["schema"]["responses"])
        plain |= {"marginals": marginals, "estimates_limits": False, "rounding": 0.0}
    return convert(plain | {"schema": exports.upgraded(plain["schema"])}, Manifest)


def label_records(format: int, read: Callable[[str], np.ndarray]) -> LabelRecords:
    """Both formats stored every cell, as (response, row)."""
    labels = format_1.labels(read) if format == 1 else Labels(read("lower"), read("upper"))
    return LabelRecords.from_dense(labels.T)


def _with_models(plain: Any) -> Any:
    if isinstance(plain, list):
        return [_with_models(each) for each in plain]
    if not isinstance(plain, dict):
        return plain
    plain = {key: _with_models(each) for key, each in plain.items()}
    return models.upgraded(plain) if isinstance(plain.get("type"), str) else plain
