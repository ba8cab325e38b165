"""What a campaign is for: responses to raise or lower, and conditions on responses and features."""

import operator
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ssel_dask.arrays import Ints, Mask
from ssel_dask.decisions.recipes import BOOLEAN, CATEGORY, DATE, STRUCTURE, Feature, features_of
from ssel_dask.errors import InputError, nearest, some
from ssel_dask.predict.question import Condition
from ssel_dask.store import Store
from ssel_dask.tables.columns.names import Names

_OBJECTIVE = re.compile(r"\s*(max|min)(?:imi[sz]e)?\s+(.+?)\s*", re.IGNORECASE | re.DOTALL)
_OPERATOR = re.compile(r"[<>=!]=|[<>=]")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
}


class Objective(NamedTuple):
    response: int
    sign: int
    """1 to raise it, and -1 to lower it."""


class FeatureTerm(NamedTuple):
    name: str
    feature: Feature
    operator: str
    value: Any
    """As the feature reads it."""

    def holds(self, cells: Iterable[Any]) -> Mask:
        """A sample that lacks the feature does not meet it."""
        values = self.feature.read(cells)
        return (_COMPARISONS[self.operator](values, self.value) & values.notna()).to_numpy(
            bool, na_value=False
        )


class Goal(NamedTuple):
    """Such as ``max YS & min density & El>25 & route=cast``."""

    text: str
    objectives: tuple[Objective, ...]
    condition: Condition
    """On the responses. It may have no terms."""
    features: tuple[FeatureTerm, ...]

    @classmethod
    def of(cls, text: str, store: Store) -> "Goal":
        schema = store.inputs.schema
        known, names = features_of(store), Names(schema.responses)
        objectives, features, conditions, pending = [], [], [], []
        for part in text.split(" & "):
            # A name may hold " & " too, so a part that is no term begins the next one.
            pending.append(part)
            whole = " & ".join(pending)
            if (match := _OBJECTIVE.fullmatch(whole)) and (name := names.find([match[2]]).get(match[2])):
                objectives.append(
                    Objective(schema.responses.index(name), 1 if match[1].lower() == "max" else -1)
                )
            elif term := _feature_term(whole, known, names):
                features.append(term)
            elif _is_condition(whole, store):
                conditions.append(whole)
            else:
                continue
            pending = []
        if pending and (match := _OBJECTIVE.fullmatch(pending[0])) and not _OPERATOR.search(pending[0]):
            raise InputError(
                f"The goal {text!r} asks for the {match[1]} of {match[2]!r}, which is not a response."
                + nearest(match[2], schema.responses)
            )
        on_responses = " & ".join([*conditions, *pending])
        condition = _condition(on_responses, store) if on_responses else Condition("", ())
        goal = cls(text, tuple(dict.fromkeys(objectives)), condition, tuple(features))
        goal._check(store)
        return goal

    @property
    def responses(self) -> Ints:
        """The objectives come first."""
        named = [each.response for each in self.objectives] + [term.response for term in self.condition.terms]
        return np.array(list(dict.fromkeys(named)), int)

    def allows(self, recipes: pd.DataFrame) -> Mask:
        met = (term.holds(recipes[term.name]) for term in self.features)
        return np.all([np.ones(len(recipes), bool), *met], axis=0)

    def _check(self, store: Store) -> None:
        names, raised = store.inputs.responses, [each.response for each in self.objectives]
        if not len(self.responses):
            raise InputError(
                f"The goal {self.text!r} names no response. Add a term such as 'max {names[0]}'."
            )
        if len(set(raised)) < len(raised):
            raise InputError(
                f"The goal {self.text!r} asks for the max and the min of one response. Keep one."
            )
        for response in set(self.responses.tolist()) - set(store.fitted):
            if response in raised or np.isnan(store.inputs.constant(response)):
                raise InputError(
                    f"{names[response]} has no model, so no sample has a chance to go by. "
                    "Leave it out of the goal, or mend what problems.csv says and fit again."
                )


def _condition(text: str, store: Store) -> Condition:
    return Condition.of(text, store.inputs.responses, store.inputs.schema.levels)


def _is_condition(text: str, store: Store) -> bool:
    try:
        _condition(text, store)
    except InputError:
        return False
    return True


def _feature_term(text: str, features: dict[str, Feature], responses: Names) -> FeatureTerm | None:
    for found in _OPERATOR.finditer(text):
        written, value = text[: found.start()].strip(), text[found.end() :].strip()
        name = Names([*features, *responses.known]).find([written]).get(written)
        if name not in features:
            continue
        kind = features[name].kind
        term = FeatureTerm(name, features[name], found[0], features[name].read([value])[0])
        if kind == STRUCTURE:
            raise InputError(
                f"A goal cannot set a condition on {name}. Give only the candidates that you want."
            )
        if kind == CATEGORY and term.operator[0] in "<>":
            raise InputError(
                f"{name} is a category, and has no order. Write {name}={value} or {name}!={value}."
            )
        levels = [level for level in term.feature.levels if level]
        # A level that was pooled has lost its name, and so may be any.
        if kind == CATEGORY and not term.feature.pools and term.value not in list(term.feature.read(levels)):
            raise InputError(f"In the goal's {text!r}: the run knows {some(levels)}, and not {value!r}.")
        if pd.isna(term.value):
            example = {DATE: "a date such as 2024-01-31", BOOLEAN: "true or false"}.get(kind, "a number")
            raise InputError(f"In the goal's {text!r}, compare {name} with {example}. Join terms with ' & '.")
        return term
    return None
