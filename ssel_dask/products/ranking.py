"""Each response's highest or lowest predictions, kept while the rows stream past."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ssel_dask.options.checks import check_number
from ssel_dask.predict.question import Answer, Question, column_names
from ssel_dask.products.keyed import beside
from ssel_dask.stack.family import Ordinal, family_of
from ssel_dask.tables import Schema

COLUMNS = ("response", "prediction", "lower", "upper")


@dataclass(frozen=True)
class Ranking:
    top: int | None
    bottom: int | None

    def __post_init__(self) -> None:
        for name in ("top", "bottom"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), int, 1)

    def of(self, schema: Schema, question: Question, names: pd.DataFrame, answer: Answer) -> pd.DataFrame:
        """``names`` holds the columns that say which row each is."""
        columns = dict(zip(column_names(schema, question), answer.columns, strict=True))
        shared = [f"P({condition.text})" for condition in question.conditions_shown(schema)]
        quantiles = [f"q{np.format_float_positional(level, 12)}" for level in question.quantiles]
        rows, parts = [], []
        for response in question.asked(schema):
            name = schema.responses[response]
            own = [columns[name], *(columns[f"{name}_{ending}"] for ending in (*COLUMNS[2:], *quantiles))]
            family = family_of(schema, response)
            if isinstance(family, Ordinal) and family.worded:
                # Thousands of rows share their likeliest level. The mean level tells them apart.
                own[0] = family.numbers @ np.array([columns[f"P({name}={each})"] for each in family.names])
            rows.append(chosen := self._chosen(own[0]))
            parts.append(np.array([each[chosen] for each in (*own, *(columns[each] for each in shared))]).T)
        responses = np.repeat(
            [schema.responses[each] for each in question.asked(schema)], list(map(len, rows))
        )
        values = pd.DataFrame(np.vstack(parts), columns=[*COLUMNS[1:], *quantiles, *shared])
        values.insert(0, COLUMNS[0], pd.array(responses, "string"))
        return beside(names.iloc[np.concatenate(rows)], values)

    def merged(self, rankings: Iterable[pd.DataFrame]) -> pd.DataFrame:
        """Of consecutive chunks of rows."""
        chunks = iter(rankings)
        kept = next(chunks)
        for chunk in chunks:
            kept = self.narrowed(pd.concat([kept, chunk]))
        return kept

    def narrowed(self, rankings: pd.DataFrame) -> pd.DataFrame:
        predictions = rankings["prediction"].to_numpy()
        groups = rankings.groupby("response", sort=False).indices
        chosen = [
            groups[name][self._chosen(predictions[groups[name]])] for name in rankings["response"].unique()
        ]
        return rankings.iloc[np.concatenate([np.empty(0, int), *chosen])]

    def _chosen(self, values: np.ndarray) -> np.ndarray:
        """The highest first, and then the lowest first. Of equal ones, the earlier row."""
        known = np.flatnonzero(~np.isnan(values))
        ends = ((self.top, -1), (self.bottom, 1))
        orders = [np.argsort(sign * values[known], kind="stable")[:count] for count, sign in ends if count]
        return known[pd.unique(np.concatenate(orders))]
