"""What is asked about some rows, and the answer."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats
from ssel_dask.errors import InputError, nearest
from ssel_dask.options.checks import check_probability
from ssel_dask.stack.family import Ordinal, family_of
from ssel_dask.tables import Schema
from ssel_dask.tables.cells.levels import find_level
from ssel_dask.tables.columns.names import Names

DEFAULT_LEVEL = 0.9

_OPERATOR = re.compile(r"(?=([<>=]=?|!=))")
Levels = Mapping[str, Sequence[str]]


class Term(NamedTuple):
    response: int
    operator: str
    threshold: float

    def holds(self, values: Floats) -> np.ndarray:
        compare = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
        return compare[self.operator](values, self.threshold)


class Condition(NamedTuple):
    """Such as ``YS>1000 & grade>=fair & ames=pass``."""

    text: str
    terms: tuple[Term, ...]

    @classmethod
    def of(cls, text: str, responses: Sequence[str], levels: Levels | None = None) -> "Condition":
        terms: list[Term] = []
        start = ""
        for part in str(text).split(" & "):
            # A name may hold " & " too, so a part that is no term begins the next one.
            terms += (found := _terms(start + part, responses, levels or {}))
            start = "" if found else f"{start}{part} & "
        if start:
            raise InputError(_complaint(text, start.removesuffix(" & "), responses, levels or {}))
        return cls(text, tuple(terms))


def _readings(text: str) -> list[tuple[str, str, str]]:
    """Each way to cut it into a name, an operator and a value. Names and levels may hold < > and = too."""
    return [
        (text[: found.start()].strip(), found[1], text[found.end(1) :].strip())
        for found in reversed(list(_OPERATOR.finditer(text)))
        if not (found[1] == "=" and text[: found.start()].endswith(("<", ">", "=", "!")))
    ]


def _terms(text: str, responses: Sequence[str], levels: Levels) -> list[Term]:
    for written, operator, value in _readings(text):
        for name in Names(responses).find([written]).values():
            response, threshold = responses.index(name), _number(value)
            if name not in levels:
                if operator[0] in "<>" and math.isfinite(threshold):
                    return [Term(response, operator, threshold)]
                continue
            family = Ordinal(tuple(levels[name]))
            if (level := find_level(family.names, value)) is not None:
                threshold = float(family.numbers[level])
            if operator[0] in "<>" and math.isfinite(threshold):
                return [Term(response, operator, threshold)]
            if operator == "!=":
                sides = zip("><", family.bounds, strict=True)
                return [Term(response, side, threshold) for side, end in sides if threshold == end]
            if threshold in family.numbers:
                sides = zip((">=", "<="), family.bounds, strict=True)
                return [Term(response, side, threshold) for side, end in sides if threshold != end]
    return []


def _complaint(text: str, part: str, responses: Sequence[str], levels: Levels) -> str:
    for written, operator, value in _readings(part) if "&" not in part else ():
        name = Names(responses).find([written]).get(written)
        if name is not None and name in levels:
            if operator == "!=" and find_level(levels[name], value) is not None:
                return f"{part!r} is two ranges of levels. Ask for {name}<{value} or for {name}>{value}."
            return f"{value!r} is not a level of {name!r}. Its levels are {', '.join(levels[name])}."
        if name is None and (math.isfinite(_number(value)) if operator[0] in "<>" else levels):
            problem = f"The condition {text!r} names {written!r}, which is not a response."
            return problem + nearest(written, responses)
    return f"{text!r} is not a condition. Write one such as 'Au>0.5', and join several with ' & '."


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
    responses: tuple[int, ...] | None = None
    """Only these get columns. None is all."""

    def __post_init__(self) -> None:
        check_probability("level", self.level)
        for quantile in self.quantiles:
            check_probability("A quantile", quantile)
        if self.delivery is not None:
            check_probability("delivery", self.delivery)
            if self.fill:
                raise InputError("A filled value has no delivery offset. Give fill or delivery, not both.")

    def asked(self, schema: Schema) -> Sequence[int]:
        return range(len(schema.responses)) if self.responses is None else self.responses

    def conditions_shown(self, schema: Schema) -> list[Condition]:
        """Those that need a column of their own. ``ames=fail`` already has one among its levels'."""
        named = {each.terms[0].response for each in self.chances}.intersection(self.asked(schema))
        taken = {name for response in named for name in _level_columns(schema, response)}
        return [each for each in self.chances if f"P({each.text})" not in taken]


def quantile_levels(given: Any) -> tuple[float, ...]:
    """From numbers, or from text with commas."""
    entries = [given] if isinstance(given, str | Real) else [] if given is None else list(given)
    parts: list[Any] = [
        part for entry in entries for part in (entry.split(",") if isinstance(entry, str) else [entry])
    ]
    return tuple(part if math.isnan(_number(part)) else _number(part) for part in parts)


def conditions(
    given: str | Sequence[str] | None, responses: Sequence[str], levels: Levels | None = None
) -> tuple[Condition, ...]:
    texts = dict.fromkeys([given] if isinstance(given, str) else given or ())
    return tuple(Condition.of(text, responses, levels) for text in texts)


@dataclass(frozen=True)
class Answer:
    columns: Floats
    """(columns, rows), in the order of `column_names`."""
    reasons: np.ndarray
    """Why each row is extrapolating, or ""."""
    error_ratios: Floats
    """For each response: the squared error to expect on these rows, over its out-of-fold one."""


def column_names(schema: Schema, question: Question) -> list[str]:
    names = [
        name
        for response in question.asked(schema)
        for name in _value_columns(schema.responses[response], question) + _level_columns(schema, response)
    ]
    return names + [f"P({condition.text})" for condition in question.conditions_shown(schema)]


def answer_frame(schema: Schema, question: Question, values: Floats) -> pd.DataFrame:
    """``values`` is (rows, columns). Levels that are words are given as words."""
    frame, start = pd.DataFrame(values, columns=column_names(schema, question)), 0
    for response in question.asked(schema):
        family, end = family_of(schema, response), start + 3 + len(question.quantiles)
        if isinstance(family, Ordinal) and family.worded:
            for column in range(start, end):
                frame.isetitem(column, pd.array(family.words(values[:, column]), "string"))
        start = end + len(_level_columns(schema, response))
    return frame


def _value_columns(name: str, question: Question) -> list[str]:
    quantiles = (f"{name}_q{np.format_float_positional(level, 12)}" for level in question.quantiles)
    return [name, f"{name}_lower", f"{name}_upper", *quantiles]


def _level_columns(schema: Schema, response: int) -> list[str]:
    family = family_of(schema, response)
    names = family.names if isinstance(family, Ordinal) else ()
    return [f"P({schema.responses[response]}={level})" for level in names]
