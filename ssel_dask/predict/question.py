"""What is asked about some rows, and the answer."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.errors import InputError, nearest
from ssel_dask.options.checks import check_probability
from ssel_dask.tables.columns.names import Names

DEFAULT_LEVEL = 0.9

_TERM = re.compile(r"(.*)([<>]=?)([^<>]*)", re.DOTALL)


class Term(NamedTuple):
    response: int
    operator: str
    threshold: float

    def holds(self, values: Floats) -> np.ndarray:
        compare = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
        return compare[self.operator](values, self.threshold)


class Condition(NamedTuple):
    """Such as ``YS>1000 & Elongation>10``."""

    text: str
    terms: tuple[Term, ...]

    @classmethod
    def of(cls, text: str, responses: Sequence[str]) -> "Condition":
        terms, start = [], ""
        for part in str(text).split(" & "):
            # A name may hold " & " too, so a part that is no term begins the next one.
            if term := _term(start + part, responses):
                terms.append(term)
            start = "" if term else f"{start}{part} & "
        if start:
            match = _TERM.fullmatch(rest := start.removesuffix(" & "))
            if match and math.isfinite(_number(match[3])) and "&" not in rest:
                name = match[1].strip()
                raise InputError(
                    f"The condition {text!r} names {name!r}, which is not a response."
                    + nearest(name, responses)
                )
            raise InputError(
                f"{text!r} is not a condition. Write one such as 'Au>0.5', and join several with ' & '."
            )
        return cls(text, tuple(terms))


def _term(text: str, responses: Sequence[str]) -> Term | None:
    if (match := _TERM.fullmatch(text)) and math.isfinite(threshold := _number(match[3])):
        for name in Names(list(responses)).find([match[1].strip()]).values():
            return Term(responses.index(name), match[2], threshold)
    return None


def _number(text: Any) -> float:
    try:
        return float(text)
    except (TypeError, ValueError):
        return math.nan


@dataclass(frozen=True)
class Question:
    level: float = DEFAULT_LEVEL
    delivery: float | None = None
    fill: bool = False
    hide_each: bool = False
    """Predict measured cells too. With ``fill``, each comes from the row's other values."""
    quantiles: tuple[float, ...] = ()
    chances: tuple[Condition, ...] = ()

    def __post_init__(self) -> None:
        check_probability("level", self.level)
        for quantile in self.quantiles:
            check_probability("A quantile", quantile)
        if self.delivery is not None:
            check_probability("delivery", self.delivery)
            if self.fill:
                raise InputError("A filled value has no delivery offset. Give fill or delivery, not both.")


def quantile_levels(given: Any) -> tuple[float, ...]:
    """From numbers, or from text with commas."""
    entries = [given] if isinstance(given, str | Real) else [] if given is None else list(given)
    parts: list[Any] = [
        part for entry in entries for part in (entry.split(",") if isinstance(entry, str) else [entry])
    ]
    return tuple(part if math.isnan(_number(part)) else _number(part) for part in parts)


def conditions(given: str | Sequence[str] | None, responses: Sequence[str]) -> tuple[Condition, ...]:
    texts = dict.fromkeys([given] if isinstance(given, str) else given or ())
    return tuple(Condition.of(text, responses) for text in texts)


@dataclass(frozen=True)
class Answer:
    columns: Floats
    """(columns, rows), in the order of `column_names`."""
    reasons: np.ndarray
    """Why each row is extrapolating, or ""."""
    error_ratios: Floats
    """For each response: the squared error to expect on these rows, over its out-of-fold one."""


def column_names(responses: Sequence[str], question: Question) -> list[str]:
    endings = [
        "",
        "_lower",
        "_upper",
        *(f"_q{np.format_float_positional(level, 12)}" for level in question.quantiles),
    ]
    names = [name + ending for name in responses for ending in endings]
    return names + [f"P({condition.text})" for condition in question.chances]
