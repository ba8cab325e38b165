"""New ground: how far a row lies from what was measured, and what that adds to its error."""

from ssel_dask.stack.ground.growth import Growth, fit_growths
from ssel_dask.stack.ground.locating import Ground, Location, fit_ground

__all__ = ["Ground", "Growth", "Location", "fit_ground", "fit_growths"]
