"""ssel-dask."""
