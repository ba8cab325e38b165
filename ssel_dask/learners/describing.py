"""Like repr, but complete and the same in every process. It tells whether two fits had the same learners."""

import hashlib
import inspect
import re
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numpy as np

_CONSTANT = bool | int | float | str | bytes | tuple


def describe(value: Any) -> str:
    if inspect.isclass(value) or inspect.isfunction(value):
        own_code = [describe(part) for part in _own_code(value)]
        return f"{value.__module__}.{value.__qualname__}" + (f"#{_digest(own_code)}" if own_code else "")
    if hasattr(value, "get_params") or hasattr(value, "fit"):
        parameters = value.get_params(deep=False) if hasattr(value, "get_params") else vars(value)
        listed = ", ".join(f"{name}={describe(parameters[name])}" for name in sorted(parameters))
        return f"{describe(type(value))}({listed})"
    if isinstance(value, CodeType):
        return _digest([value.co_code, value.co_names, describe(value.co_consts)])
    if isinstance(value, partial):
        return f"partial({describe([value.func, value.args, value.keywords])})"
    if isinstance(value, Mapping):
        return describe(list(value.items()))
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(describe, value))}]"
    if isinstance(value, set | frozenset):
        return describe(sorted(value, key=describe))
    if isinstance(value, np.ndarray):
        return f"array({_digest(value.tolist())})"
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def _own_code(value: type | FunctionType) -> Iterator[Any]:
    """The user's code changes under the same name. An installed library's has a version instead."""
    if isinstance(value, type):
        for base in filter(_is_users, value.__mro__):
            yield from (method.__code__ for method in vars(base).values() if inspect.isfunction(method))
    elif _is_users(value):
        used = inspect.getclosurevars(value)
        values = {**used.globals, **used.nonlocals}
        yield value.__code__, value.__defaults__
        yield {name: values[name] for name in sorted(values) if isinstance(values[name], _CONSTANT)}


def _is_users(value: Any) -> bool:
    file = getattr(sys.modules.get(value.__module__), "__file__", None) or ""
    return not {"site-packages", "dist-packages"} & set(Path(file).parts)


def _digest(value: Any) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]
