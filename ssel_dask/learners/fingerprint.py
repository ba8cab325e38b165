"""A digest of an object's state and of all the user's code and values that it can reach."""

import copyreg
import hashlib
import os
from collections.abc import Iterator
from functools import cached_property
from types import CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from ssel_dask.learners.user_code import library_of, names_in, reads_outside, used_values

# Python fills these in as it goes, or they have no effect on a result.
_BOOKKEEPING = {
    *("__annotate_func__", "__annotations__", "__annotations_cache__", "__builtins__", "__cached__"),
    *("__dataclass_fields__", "__dataclass_params__", "__dict__", "__doc__", "__file__"),
    *("__firstlineno__", "__loader__", "__path__", "__slotnames__", "__spec__", "__warningregistry__"),
    *("__weakref__", "_abc_impl"),
}


class UnknowableError(Exception):
    """The message completes "it …"."""


def fingerprint(value: Any) -> str:
    walk = _Walk()
    try:
        return walk.digest([walk.digest(value), *walk.environment()])
    except RecursionError:
        raise UnknowableError("is nested too deeply") from None


class _Walk:
    def __init__(self) -> None:
        # Each object is held, so that no other can take its id.
        self._seen: dict[int, tuple[Any, str]] = {}
        self._texts: set[str] = set()
        self._reads_environment = False

    def digest(self, value: Any) -> str:
        if type(value) in (bool, int, float, complex, str, type(None)):
            if isinstance(value, str):
                self._texts.add(value)
            return repr(value)
        if type(value) is bytes:
            return hashlib.sha256(value).hexdigest()
        if id(value) not in self._seen:
            self._seen[id(value)] = value, f"cycle to {len(self._seen)}"
            parts = ",".join(map(self.digest, self._parts(value)))
            self._seen[id(value)] = value, hashlib.sha256(parts.encode()).hexdigest()
        return self._seen[id(value)][1]

    def environment(self) -> Iterator[tuple[str, str]]:
        """The variables that the code walked so far names, in whole or by a prefix."""
        if self._reads_environment:
            prefixes = tuple(text for text in self._texts if text.isupper() and text.endswith("_"))
            for name in sorted(os.environ):
                if name in self._texts or name.startswith(prefixes):
                    yield name, os.environ[name]

    def _parts(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value).__name__, *value
        if type(value) in (dict, MappingProxyType):
            return "dict", *value.items()
        if type(value) in (set, frozenset):
            # A set's order differs between processes.
            return "set", *sorted(value, key=fingerprint)
        if type(value) is np.ndarray:
            padded_or_pointers = value.dtype.names or value.dtype.hasobject
            return str(value.dtype), value.shape, value.tolist() if padded_or_pointers else value.tobytes()
        if value is np.random.mtrand._rand:
            return ["NumPy's own generator, which every SciPy distribution holds"]
        if value is os.environ or value is os.getenv:
            self._reads_environment = True
            return ["environment"]
        if isinstance(value, ModuleType):
            return value.__name__, library_of(value.__name__) or _namespace(value)
        if isinstance(value, type):
            library = "<locals>" not in value.__qualname__ and library_of(value.__module__)
            return value.__module__, value.__qualname__, library or (value.__bases__, _namespace(value))
        if isinstance(value, FunctionType):
            return self._function(value)
        return _wrapped(value) or _pickled(value)

    def _function(self, function: FunctionType) -> Any:
        code, module = function.__code__, function.__globals__.get("__name__", "")
        given = function.__defaults__, function.__kwdefaults__, function.__closure__, vars(function)
        if library := library_of(module):
            made_for_the_user = "<locals>" in code.co_qualname and not library_of(function.__module__)
            is_local = made_for_the_user or "<locals>" in function.__qualname__
            return library, function.__module__, function.__qualname__, given if is_local else None
        if reader := reads_outside(code):
            raise UnknowableError(f"calls {reader}")
        self._reads_environment |= bool({"environ", "getenv"} & names_in(code))
        return code, given, list(used_values(function))


def _namespace(owner: Any) -> dict[str, Any]:
    return {name: value for name, value in sorted(vars(owner).items()) if name not in _BOOKKEEPING}


def _wrapped(value: Any) -> Any:
    """What Python's own holders of code hold. Pickle refuses them, or keeps only a name."""
    if isinstance(value, CodeType):
        signature = value.co_argcount, value.co_kwonlyargcount, value.co_varnames, value.co_freevars
        return value.co_code, value.co_consts, value.co_names, value.co_exceptiontable, signature
    if isinstance(value, CellType):
        return "cell", None if value == CellType() else value.cell_contents
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, cached_property):
        return type(value), value.func
    if isinstance(value, staticmethod | classmethod):
        return type(value), value.__func__
    return None


def _pickled(value: Any) -> Any:
    """What a pickle of it would hold."""
    reducer = copyreg.dispatch_table.get(type(value))
    try:
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:
        raise UnknowableError(f"uses a {type(value).__name__}") from None
    if not isinstance(reduced, str):
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]
    module = getattr(value, "__module__", None) or type(value).__module__
    if library := library_of(module):
        return library, module, reduced
    if hasattr(value, "__wrapped__"):
        return type(value), value.__wrapped__
    raise UnknowableError(f"uses the compiled or global object {reduced}")
