"""Keywords and config files, checked and sorted into the option classes."""

import math
import os
import tomllib
from dataclasses import fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeVar

from ssel_dask.errors import InputError, nearest
from ssel_dask.options import ClusterOptions, Options

T = TypeVar("T", Options, ClusterOptions)


def read_config(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A TOML file of options, spelt with hyphens or underscores."""
    try:
        given = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"The config file {path} cannot be read: {error}") from error
    return {name.replace("-", "_"): value for name, value in given.items()}


def split_options(given: dict[str, Any]) -> tuple[Options, ClusterOptions]:
    _refuse_unknown(given, Options, ClusterOptions)
    return _pick(Options, given), _pick(ClusterOptions, given)


def cluster_options(given: dict[str, Any]) -> ClusterOptions:
    _refuse_unknown(given, ClusterOptions)
    return _pick(ClusterOptions, given)


def _refuse_unknown(given: dict[str, Any], *kinds: type[Options | ClusterOptions]) -> None:
    known = [declared.name for kind in kinds for declared in fields(kind)]
    for name in given:
        if name not in known:
            raise InputError(f"There is no option {name!r}.{nearest(name, known)}")


def _pick(kind: type[T], given: dict[str, Any]) -> T:
    options = kind(**{f.name: given[f.name] for f in fields(kind) if f.name in given})
    _check_options(options)
    return options


def _check_options(options: Any) -> None:
    """Hold each option to the type, choices and minimum that it was declared with."""
    for declared in fields(options):
        name, rules, value = declared.name, declared.metadata, getattr(options, declared.name)
        if value is None and declared.default is None:
            continue
        if "choices" in rules and value not in rules["choices"]:
            raise InputError(f"{name} is {value!r}. Choose one of {', '.join(rules['choices'])}.")
        if rules.get("kind") is bool and value not in (True, False):
            raise InputError(f"{name} is {value!r}. Give true or false.")
        if "minimum" in rules:
            check_number(name, value, rules["kind"], rules["minimum"])


def check_number(name: str, value: Any, kind: type, minimum: int) -> None:
    accepted, wanted = (Integral, "a whole number") if kind is int else (Real, "a number")
    if isinstance(value, bool) or not isinstance(value, accepted) or not minimum <= float(value) < math.inf:
        raise InputError(f"{name} is {value!r}. Give {wanted} that is {minimum} or more.")


def check_probability(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} is {value!r}. Give a number between 0 and 1, such as 0.9.")
