"""What ``predict`` says about a batch of new rows, once it has seen them all."""

from dataclasses import dataclass

import numpy as np

from ssel_dask.api.tally import RowTally
from ssel_dask.errors import some
from ssel_dask.events import Caution, Listener, Notice
from ssel_dask.predict.flags import PARTLY
from ssel_dask.tables import Summary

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

    def conclude(self, tally: RowTally) -> None:
        if self.fill and not tally.measured:
            self.emit(
                Caution(f"Fill found no measured value. Check that the table has {some(self.responses)}.")
            )
        if tally.counts.any():
            self.emit(self._expectation(tally))
        reasons = tally.reasons.copy()
        partly = reasons.pop(PARTLY, 0)
        for reason, count in reasons.most_common(1):
            self.emit(
                Caution(
                    f"Rows that extrapolate: {reasons.total():,}. The commonest reason ({count:,}): {reason}."
                )
            )
        if partly:
            self.emit(
                Notice(
                    f"Rows that extrapolate for only some responses: {partly:,}. extrapolating_reason names "
                    "those, and with --responses the flag is for just the ones that you choose."
                )
            )

    def _expectation(self, tally: RowTally) -> Notice:
        responses = np.flatnonzero(tally.counts)
        ratios = np.sqrt(tally.sums[responses] / tally.counts[responses])
        typical = f"Expect {np.median(ratios):.2f} times the run's usual error on these rows"
        if ratios.max() < _NOTABLE:
            return Notice(f"{typical}." if tally.reasons else f"{typical}: they resemble the training rows.")
        if len(ratios) > 1:
            typical += f" ({ratios.max():.2f} times for {self.responses[responses[ratios.argmax()]]})"
        return Caution(f"{typical}: they are less like the measured rows than those are like each other.")
