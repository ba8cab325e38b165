"""Explanations as the long tables that users get."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ssel_dask.explain.effects import EffectCurve
from ssel_dask.explain.explainer import Explainer
from ssel_dask.products.keyed import KEY, with_key
from ssel_dask.stack.family import Ordinal, family_of
from ssel_dask.tables import NewRows, Schema

BASELINE = "(baseline)"
CONTRIBUTION_COLUMNS = ("response", "feature", "value", "contribution")


def contribution_table(
    explainer: Explainer, schema: Schema, rows: NewRows, responses: Sequence[int]
) -> pd.DataFrame:
    """For each row and response, the baseline and then the largest contributions first."""
    variables, names = explainer.variables, [schema.responses[response] for response in responses]
    x, present = explainer.side_by_side(rows)
    found = np.zeros((len(x), len(responses), 1 + len(variables)))
    if found.size:
        found = explainer.contributions(x, present, responses)

    sizes = np.abs(found)
    sizes[:, :, 0] = np.inf
    order = np.argsort(-sizes, axis=2, kind="stable")
    # Most of a molecule's thousand substructures are absent from it and from the background alike.
    always = np.array([True, *(variable.kind != "chemical" for variable in variables)])
    listed = (always | (found != 0)) & ~np.isnan(found[:, :, :1])
    row, response, rank = np.nonzero(np.take_along_axis(listed, order, axis=2))
    term = order[row, response, rank]

    shown = (variable.shown(variable.values(x)) for variable in variables)
    values = np.column_stack([np.full(len(x), np.nan), *shown])[row, term]
    if any(meanings := [_meaning(schema, name) for name in names]):
        values = np.where(term == 0, np.array(meanings, object)[response], values)
    table = {
        KEY: np.array(rows.keys, object)[row],
        "response": pd.array(names, "string")[response],
        "feature": pd.array([BASELINE, *(variable.name for variable in variables)], "string")[term],
        "value": pd.Series(values, dtype=values.dtype),
        "contribution": found[row, response, term],
    }
    return with_key(schema, pd.DataFrame(table))


def effect_table(schema: Schema, curves: Mapping[int, Sequence[EffectCurve]]) -> pd.DataFrame:
    lines = [
        (schema.responses[response], curve.variable.name, value, effect)
        for response, own in curves.items()
        for curve in own
        for value, effect in zip(curve.variable.shown(curve.values), curve.effects, strict=True)
    ]
    table = pd.DataFrame(lines, columns=["response", "feature", "value", "effect"])
    return table.astype({"response": "string", "feature": "string", "effect": float})


def _meaning(schema: Schema, response: str) -> str | None:
    """What is explained, where the levels are words and so the response's name does not say."""
    family = family_of(schema, schema.responses.index(response))
    if not (isinstance(family, Ordinal) and family.worded):
        return None
    if len(family.names) == 2:
        return f"P({response}={family.names[1]})"
    return "mean grade: " + ", ".join(f"{name} = {place}" for place, name in enumerate(family.names))
