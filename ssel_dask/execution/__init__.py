"""Runs the work on a Dask cluster. The only code that knows about futures and clusters."""
