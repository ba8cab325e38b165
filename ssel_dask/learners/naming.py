"""From the ``learners`` option to learners, and to their descriptions."""

import inspect
import pkgutil
from collections.abc import Mapping
from typing import Any

from ssel_dask.errors import InputError, nearest
from ssel_dask.learners.catalogue import BUILT_IN
from ssel_dask.learners.foreign import EstimatorLearner, has_parameters
from ssel_dask.learners.protocol import Learner

Choices = dict[str, Any]
"""Each learner's name, and its built-in's name or its estimator."""
Named = Mapping[str, Learner | None]
"""The learners that the user named. `DEFAULT` has None."""

DEFAULT = "default"


def uses_default_mix(learners: Mapping[str, Any] | None) -> bool:
    """Whether a run has the default members, joint models and pilots. Takes choices, built or described."""
    return not learners or DEFAULT in learners


def choose_learners(given: Any) -> Choices | None:
    """None is the default mix."""
    if given is None:
        return None
    given = [given] if isinstance(given, str) else given
    if isinstance(given, Mapping):
        pairs = [(str(name), choice) for name, choice in given.items()]
    elif isinstance(given, list | tuple):
        pairs = [(_own_name(choice), choice) for entry in given for choice in _split(entry)]
    else:
        raise InputError("learners must be a list of built-in names, or a dict of name to regressor.")
    if not pairs:
        raise InputError("learners is empty. Name at least one, or leave it out for the default mix.")
    chosen: Choices = {}
    for name, choice in pairs:
        if isinstance(choice, str) and choice == DEFAULT:
            chosen[DEFAULT] = DEFAULT
            continue
        if name == DEFAULT:
            raise InputError(f"The learner name {DEFAULT!r} stands for the default mix. Rename your learner.")
        if name in chosen:
            raise InputError(f"Two learners are named {name!r}. Give each once, or pass a dict of names.")
        if name.startswith("ensemble.") or name.endswith("@0"):
            raise InputError(f"The learner name {name!r} would be mistaken for an ensemble's. Rename it.")
        chosen[name] = _resolve(name, choice)
    return None if list(chosen) == [DEFAULT] else chosen


def build_learners(chosen: Choices) -> Named:
    return {
        name: BUILT_IN.get(choice) if isinstance(choice, str) else EstimatorLearner(choice)
        for name, choice in chosen.items()
    }


def has_estimators(chosen: Choices | None) -> bool:
    return any(not isinstance(choice, str) for choice in (chosen or {}).values())


def describe_learners(chosen: Choices | None) -> dict[str, str] | None:
    if chosen is None:
        return None
    return {name: choice if isinstance(choice, str) else describe(choice) for name, choice in chosen.items()}


def describe(value: Any) -> str:
    """An estimator's class and parameters, for the reader. Its code may change while this stays the same."""
    if isinstance(value, bool | int | float | str | None):
        return repr(value)
    if inspect.isclass(value) or inspect.isfunction(value):
        return f"{value.__module__}.{value.__qualname__}"
    if isinstance(value, Mapping):
        return describe(list(value.items()))
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(describe, value))}]"
    parameters = value.get_params(deep=False) if has_parameters(value) else {}
    listed = ", ".join(f"{name}={describe(parameters[name])}" for name in sorted(parameters))
    return f"{describe(type(value))}({listed})"


def _split(entry: Any) -> list[Any]:
    return [name.strip() for name in entry.split(",") if name.strip()] if isinstance(entry, str) else [entry]


def _own_name(choice: Any) -> str:
    return choice.rpartition(":")[2] if isinstance(choice, str) else type(choice).__name__


def _resolve(name: str, choice: Any) -> Any:
    if isinstance(choice, str) and ":" not in choice:
        if choice not in BUILT_IN:
            raise InputError(
                f"There is no built-in learner {choice!r}.{nearest(choice, BUILT_IN)} "
                f"Choose from {DEFAULT}, {', '.join(BUILT_IN)}, or give package.module:Class."
            )
        return choice
    if isinstance(choice, str):
        try:
            choice = pkgutil.resolve_name(choice)
            choice = choice() if _is_regressor(choice) and inspect.isclass(choice) else choice
        except (ImportError, AttributeError, TypeError, ValueError) as error:
            raise InputError(f"The learner {name!r} cannot be loaded: {error}.") from error
    if inspect.isclass(choice) or not _is_regressor(choice):
        raise InputError(f"The learner {name!r} is not a regressor. Give an object with fit and predict.")
    return choice


def _is_regressor(thing: Any) -> bool:
    # A meta-estimator may hide predict until it is fitted.
    return all(hasattr(thing, method) or hasattr(type(thing), method) for method in ("fit", "predict"))
