"""Judging one response: out of fold, and on a sample of the rows where it is to be predicted."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ssel_dask.arrays import Floats, Ints, evenly_spaced, positions
from ssel_dask.errors import some
from ssel_dask.predict.out_of_fold import OutOfFold
from ssel_dask.stack.datasets import first_available
from ssel_dask.stack.domain import Domain, Location
from ssel_dask.stack.verdict import GOOD, LIMITED, NO_BETTER, NO_CAVEAT, RANKS, ROUGH, WEAK, Verdict, grade
from ssel_dask.stages.calibration import Assessment, ResponseCalibration
from ssel_dask.store import Store

EXTRAPOLATION = 1.05
"""Below this ratio of errors, the rows to be predicted are like the training rows."""
FAR = 1.5
"""From this ratio, a ranking seen out of fold does not speak for them."""
VERY_FAR = 2.0
"""From this ratio, gaps get a caveat. Most of a sparse table's lie somewhat far."""

_FEWEST_ROWS = 5
"""Fewer, such as a lost sample, have their own intervals and decide no verdict."""
_FEWEST_SAMPLED, _MOST_SAMPLED_CELLS = 256, 2**21
_CELLS_A_DISTANCE = 10


class _Outlook(NamedTuple):
    """On some rows that lack the response."""

    ratio: float = np.nan
    """The error to expect there, over that out of fold."""
    growth: float = np.nan
    """The same for the error relative to guessing the mean. At least 1."""


class Assessor:
    def __init__(self, store: Store, last_iteration: int, domains: list[Domain]) -> None:
        self._store, self._inputs, self._last, self._domains = store, store.inputs, last_iteration, domains
        self._located: dict[tuple[int, bool], tuple[Ints, Location]] = {}

    def assess(self, response: int, calibration: ResponseCalibration) -> Assessment:
        store, oof = self._store, OutOfFold(self._store, self._last, response)
        new, gaps = (self._outlook(oof, calibration, training) for training in (False, True))
        hidden, selection = oof.hidden_error(calibration), calibration.selection
        hidden *= hidden > oof.rmse**2  # Limits just above a floor hide nothing that matters.
        word = _word(oof, new if goes_by_new_rows(store) else _Outlook(), hidden)

        caveats, limited = [], selection is not None
        if selection:
            caveats.append(
                f"Measured only on selected samples, judging by {self._inputs.responses[selection.by]}."
            )
        if gaps.ratio > VERY_FAR:
            caveats.append(
                f"Its gaps lie far from its labels: expect {gaps.ratio:.1f} times the error there."
            )
            limited |= _word(oof, gaps, hidden) not in (GOOD, word)
        if columns := self._inputs.schema.known_levels.get(self._inputs.responses[response]):
            caveats.append(
                f"Its scores hold only for known levels of {some(columns)}. --group tests new ones."
            )
            limited = True
        if hidden:
            share = oof.labels.censored.mean()
            caveats.append(
                f"{share:.0%} of its values are only limits. rmse leaves out the error beyond them, which "
                f"may be {float(f'{np.sqrt(hidden / share):.2g}'):g} or more."
            )

        filled = store.fill(self._last).outcomes[response].rmse if store.settings.fill else None
        verdict = Verdict(
            verdict=LIMITED if limited and word in (GOOD, ROUGH, WEAK) else word,
            n=len(oof.rows),
            rmse=oof.rmse,
            rrmse=oof.found.ratio,
            margin=oof.found.margin,
            rrmse_fill=np.nan if filled is None or not oof.mean_rmse else filled / oof.mean_rmse,
            rmse_new=float(np.sqrt((new.ratio * oof.rmse) ** 2 + hidden)),
            spearman=oof.spearman,
            rrmse_new=oof.found.ratio * new.growth,
            auc=oof.auc,
            log_loss=oof.log_loss,
            caveat=" ".join(caveats) or NO_CAVEAT,
        )
        return Assessment(verdict, gaps.ratio, selection.by if selection else None)

    def _outlook(self, oof: OutOfFold, calibration: ResponseCalibration, training: bool) -> _Outlook:
        """On the response's gaps among the training rows, or else on the prediction rows."""
        places = positions(self._samples[training], oof.view.rows, ascending=True)
        wanted = (places < 0) | ~oof.view.target.measured[places]
        if wanted.sum() < (_FEWEST_ROWS if training else 1):
            return _Outlook()
        predicted = np.where(places < 0, np.nan, oof.predicted[places])
        expected = self._squared_errors(calibration, training, predicted)
        if not (wanted := wanted & ~np.isnan(expected)).any():
            return _Outlook()
        if not (oof.rmse and oof.mean_rmse):
            return _Outlook(1.0, 1.0)
        rmse = float(np.sqrt(max(expected[wanted].mean() + oof.link_loss, 0)))
        # The mean misses these rows by their predictions' distance from it, even if all that error is noise.
        lead = np.mean(np.nan_to_num(predicted[wanted] - oof.view.target.mean()) ** 2) * oof.proven
        harder = max(float(lead - rmse**2) / oof.mean_rmse**2, 1) ** 0.5
        return _Outlook(rmse / oof.rmse, max(rmse / oof.rmse / harder, 1))

    def _squared_errors(self, calibration: ResponseCalibration, training: bool, predicted: Floats) -> Floats:
        parts = []
        for index, own in calibration.datasets.items():
            rows, location = self._locate(index, training)
            parts.append(
                (rows, own.growth.squared_error + own.growth.added_variance(location, predicted[rows]))
            )
        return first_available(len(predicted), parts)

    def _locate(self, index: int, training: bool) -> tuple[Ints, Location]:
        """A dataset's part of a sample."""
        if (index, training) not in self._located:
            own = self._inputs.datasets[index].on(self._samples[training])
            self._located[index, training] = own.rows, self._domains[index].locate(own.features, own.folds)
        return self._located[index, training]

    @cached_property
    def _samples(self) -> dict[bool, Ints]:
        """Some training rows, and some prediction rows. The wider the table, the fewer."""
        inputs = self._inputs
        columns = sum(len(encoding.names) for encoding in inputs.schema.encodings)
        most = max(
            _MOST_SAMPLED_CELLS // (columns + _CELLS_A_DISTANCE * len(inputs.responses)), _FEWEST_SAMPLED
        )
        trained = inputs.training[inputs.probe]
        new = (
            inputs.probe[~trained]
            if (~trained).sum() >= _FEWEST_SAMPLED
            else np.flatnonzero(~inputs.training)
        )
        return {True: evenly_spaced(inputs.probe[trained], most), False: evenly_spaced(new, most)}


def goes_by_new_rows(store: Store) -> bool:
    return bool(store.inputs.rows - np.count_nonzero(store.inputs.training) >= _FEWEST_ROWS)


def _word(oof: OutOfFold, outlook: _Outlook, hidden: float) -> str:
    growth = outlook.growth if outlook.ratio > EXTRAPOLATION else 1.0
    if not (oof.proven and round(growth * oof.found.ratio, 2) < 1):
        return RANKS if not outlook.ratio > FAR and oof.ranks_well else NO_BETTER
    if hidden:  # Guessing the mean makes that error too.
        growth *= np.sqrt((1 + hidden / (oof.rmse**2 or np.inf)) / (1 + hidden / oof.mean_rmse**2))
    word = grade(oof.found, oof.independent_rows, growth)
    # Where only a trend beats the mean, it may not go on.
    return ROUGH if word == GOOD and outlook.ratio * oof.found.ratio > 1 else word
