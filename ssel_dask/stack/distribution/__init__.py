"""The predictive distribution: of one response, how it is calibrated, and how responses err together."""

from ssel_dask.stack.distribution.calibration import Calibration, calibrate
from ssel_dask.stack.distribution.dependence import Dependence, fit_dependence, joint_chance
from ssel_dask.stack.distribution.noise import calibrate_by_part
from ssel_dask.stack.distribution.quantiles import LEVELS, Distribution

__all__ = [
    "LEVELS",
    "Calibration",
    "Dependence",
    "Distribution",
    "calibrate",
    "calibrate_by_part",
    "fit_dependence",
    "joint_chance",
]
