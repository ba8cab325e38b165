"""A stored run against newly measured rows."""

from ssel_dask.decisions.check.tally import Tally
from ssel_dask.decisions.check.verdicts import COLUMNS, FAILS, check_table, conclusion

__all__ = ["COLUMNS", "FAILS", "Tally", "check_table", "conclusion"]
