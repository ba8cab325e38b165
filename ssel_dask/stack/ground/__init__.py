"""The former name of `ssel_dask.stack.domain`."""

from ssel_dask.stack.domain import Growth, Location

__all__ = ["Growth", "Location"]
