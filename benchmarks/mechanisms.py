"""How `benchmarks.ablation` switches each mechanism off. The product itself has no such switches."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch

Switch = Callable[[], AbstractContextManager[Any]]


def _replaced(name: str, by: Any) -> Switch:
    return lambda: patch(f"ssel_dask.{name}", by)


MECHANISMS: dict[str, Switch] = {
    "pilots": _replaced("execution.graphs.pilot_count", lambda *_: 0),
    "weights-by-level": _replaced("stages.iteration.ensemble.has_peaks", lambda _: False),
}
