"""The fill stage: one response from the chain's predictions and the row's other measured values."""

from ssel_dask.stages.fill.bands import Filled
from ssel_dask.stages.fill.evidence import Evidence
from ssel_dask.stages.fill.stage import FillModel, fit_fill

__all__ = ["Evidence", "FillModel", "Filled", "fit_fill"]
