"""What ``predict`` says about a batch of new rows, once it has seen them all."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ssel_dask.errors import some
from ssel_dask.events import Caution, Listener, Notice
from ssel_dask.predict.question import Answer
from ssel_dask.tables import NewRows, Summary

_NOTABLE = 1.15
"""A batch may be a few rows, so it takes this ratio of errors to earn a warning."""


@dataclass(frozen=True)
class Remarks:
    responses: list[str]
    fill: bool
    emit: Listener

    def read(self, summary: Summary) -> None:
        for line in summary.lines:
            self.emit(Notice(line))
        for line in summary.warnings:
            self.emit(Caution(line))

    def following(self, answers: Iterator[tuple[NewRows, Answer]]) -> Iterator[tuple[NewRows, Answer]]:
        sums, counts = np.zeros((2, len(self.responses)))
        reasons: Counter[str] = Counter()
        measured = False
        for rows, answer in answers:
            sums += np.nan_to_num(answer.error_ratios) * len(rows.keys)
            counts += ~np.isnan(answer.error_ratios) * len(rows.keys)
            reasons.update(answer.reasons[answer.reasons != ""])
            measured = measured or (rows.labels is not None and bool(rows.labels.measured.any()))
            yield rows, answer
        if self.fill and not measured:
            self.emit(
                Caution(f"Fill found no measured value. Check that the table has {some(self.responses)}.")
            )
        if counts.any():
            self.emit(
                self._expectation(np.sqrt(sums[counts > 0] / counts[counts > 0]), np.flatnonzero(counts))
            )
        for reason, count in reasons.most_common(1):
            self.emit(
                Caution(
                    f"Rows that extrapolate: {reasons.total():,}. The commonest reason ({count:,}): {reason}."
                )
            )

    def _expectation(self, ratios: np.ndarray, responses: np.ndarray) -> Notice:
        typical = f"Expect {np.median(ratios):.2f} times the run's out-of-fold error on these rows"
        if ratios.max() < _NOTABLE:
            return Notice(f"{typical}: they resemble the training rows.")
        worst = f" ({ratios.max():.2f} times for {self.responses[responses[ratios.argmax()]]})" * (
            len(ratios) > 1
        )
        return Caution(
            f"{typical}{worst}: they are less like the measured rows than those are like each other."
        )
