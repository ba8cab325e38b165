"""Which responses can be trusted. The calibration stage judges each, and this gathers its verdicts."""

import pandas as pd
from msgspec.structs import astuple, fields

from ssel_dask.frames import frame
from ssel_dask.predict.assessing import EXTRAPOLATION, goes_by_new_rows
from ssel_dask.predict.calibrations import Calibrations
from ssel_dask.stack.verdict import (
    GOOD,
    LIMITED,
    MEANINGS,
    NO_BETTER,
    NOT_FITTED,
    RANKS,
    ROUGH,
    WEAK,
    Verdict,
)
from ssel_dask.store import Store
from ssel_dask.threads import one_blas_thread

__all__ = [
    "EXTRAPOLATION",
    "GOOD",
    "LIMITED",
    "MEANINGS",
    "NOT_FITTED",
    "NO_BETTER",
    "RANKS",
    "ROUGH",
    "WEAK",
    "goes_by_new_rows",
    "verdict_table",
]

_COLUMNS = (("response", str), *((field.name, field.type) for field in fields(Verdict)))


@one_blas_thread()
def verdict_table(store: Store) -> pd.DataFrame:
    inputs, calibrations, fitted = store.inputs, store.derived(Calibrations), store.stitch()
    verdicts = (
        calibrations.assessment(response).verdict if response in fitted else Verdict(NOT_FITTED, count)
        for response, count in enumerate(inputs.label_counts.tolist())
    )
    return frame(
        _COLUMNS, [(name, *astuple(own)) for name, own in zip(inputs.responses, verdicts, strict=True)]
    )
