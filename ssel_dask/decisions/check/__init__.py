"""A stored run against newly measured rows."""

from ssel_dask.decisions.check.scores import NewScores
from ssel_dask.decisions.check.verdicts import COLUMNS, FAILS, check_table, conclusion

__all__ = ["COLUMNS", "FAILS", "NewScores", "check_table", "conclusion"]
