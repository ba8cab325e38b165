"""Warnings about gaps that are unlike the rows where their response was measured."""

from ssel_dask.errors import some
from ssel_dask.predict.assessing import VERY_FAR
from ssel_dask.predict.calibrations import Calibrations
from ssel_dask.store import Store
from ssel_dask.threads import one_blas_thread


@one_blas_thread()
def far_gap_warnings(store: Store) -> list[str]:
    names, calibrations = store.inputs.responses, store.derived(Calibrations)
    found = {names[response]: calibrations.assessment(response) for response in store.fitted}
    warnings = []
    if selected := [
        f"{name} (judging by {names[own.selected_by]})"
        for name, own in found.items()
        if own.selected_by is not None
    ]:
        warnings.append(
            f"Measured only on selected samples, it seems: {some(selected)}. The others may be alike or "
            "very different, so their fills have wide intervals, and predictions from features alone may be "
            "biased. Measure a few of them at random."
        )
    if far := sorted((-own.at_gaps, name) for name, own in found.items() if own.at_gaps > VERY_FAR):
        worst = some(f"{name} ({-ratio:.1f} times)" for ratio, name in far)
        warnings.append(
            "The gaps lie far from the measured rows, so from features alone expect more error there than "
            f"the verdict says: {worst}. Go by their intervals, and measure a few."
        )
    return warnings
