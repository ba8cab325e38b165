"""What is counted about new rows as they are predicted, wherever that happens."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.predict.flags import count_reasons
from ssel_dask.predict.question import Answer
from ssel_dask.tables import NewRows, Summary


@dataclass
class RowTally:
    sums: Floats
    """For each response, the sum over the rows of the expected squared error, over the usual one."""
    counts: Floats
    rows: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    """Why rows extrapolate."""
    measured: bool = False
    """Whether any row has a measured response."""
    summaries: list[Summary] = field(default_factory=list)
    """What reading the rows converted."""

    @classmethod
    def empty(cls, responses: int) -> "RowTally":
        return cls(np.zeros(responses), np.zeros(responses))

    def count(self, rows: NewRows, answer: Answer) -> None:
        self.sums += np.nan_to_num(answer.error_ratios) * len(rows.keys)
        self.counts += ~np.isnan(answer.error_ratios) * len(rows.keys)
        self.rows += len(rows.keys)
        self.reasons += count_reasons(answer.reasons)
        self.measured |= rows.labels is not None and bool(rows.labels.measured.any())

    def add(self, other: "RowTally") -> None:
        self.sums += other.sums
        self.counts += other.counts
        self.rows += other.rows
        self.reasons += other.reasons
        self.measured |= other.measured
        self.summaries += [each for each in other.summaries if each not in self.summaries]

    @property
    def summary(self) -> Summary:
        """The first sentence under each heading, since every part of a table may repeat it."""

        def first(lines: list[str]) -> list[str]:
            by_heading: dict[str, str] = {}
            for line in lines:
                by_heading.setdefault(line.partition(": ")[0], line)
            return list(by_heading.values())

        return Summary(
            first([line for each in self.summaries for line in each.lines]),
            first([line for each in self.summaries for line in each.warnings]),
        )
