"""The applicability domain: how far a row lies from what was measured, and what that adds to its error."""

from ssel_dask.stack.domain.growth import Growth, Measured, fit_growth
from ssel_dask.stack.domain.location import Domain, Location, fit_domain
from ssel_dask.stack.domain.selection import Selection, find_selection
from ssel_dask.stack.domain.sources import Sources

__all__ = [
    "Domain",
    "Growth",
    "Location",
    "Measured",
    "Selection",
    "Sources",
    "find_selection",
    "fit_domain",
    "fit_growth",
]
