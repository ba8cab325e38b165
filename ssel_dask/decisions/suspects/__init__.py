"""Measured values that the features and the rest of their row contradict."""

from ssel_dask.decisions.suspects.listing import COLUMNS, Listing, Suspects

__all__ = ["COLUMNS", "Listing", "Suspects"]
