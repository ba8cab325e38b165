"""``python -m ssel_dask``."""

from ssel_dask.cli import main

main()
