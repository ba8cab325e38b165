"""A text that is the same in every process for the same estimator, and differs for any other."""

import inspect
import uuid
from collections.abc import Mapping
from typing import Any

from ssel_dask.learners.fingerprint import UnknowableError, fingerprint
from ssel_dask.learners.foreign import has_parameters


def describe(estimator: Any) -> str:
    """Where sameness cannot be known, no two descriptions agree."""
    try:
        return f"{_in_words(estimator)} #{fingerprint(estimator)[:16]}"
    except UnknowableError as error:
        return f"never reused, as it {error}: {_in_words(estimator)} #{uuid.uuid4().hex[:16]}"


def _in_words(value: Any) -> str:
    """For the reader. The fingerprint covers what this leaves out."""
    if isinstance(value, bool | int | float | str | None):
        return repr(value)
    if inspect.isclass(value) or inspect.isfunction(value):
        return f"{value.__module__}.{value.__qualname__}"
    if isinstance(value, Mapping):
        return _in_words(list(value.items()))
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_in_words, value))}]"
    parameters = value.get_params(deep=False) if has_parameters(value) else {}
    listed = ", ".join(f"{name}={_in_words(parameters[name])}" for name in sorted(parameters))
    return f"{_in_words(type(value))}({listed})"
