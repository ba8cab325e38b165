"""Reading tables: files, column roles, encoding and folds."""

from ssel_dask.tables.chemistry.toolkits import describing_on
from ssel_dask.tables.columns.encoding import Encoding, fit_encoding
from ssel_dask.tables.columns.names import match_responses
from ssel_dask.tables.folds.assignment import assign_folds
from ssel_dask.tables.folds.found_groups import with_found_groups
from ssel_dask.tables.formats.sources import Tables
from ssel_dask.tables.formats.spreadsheet import spreadsheet_safe
from ssel_dask.tables.loading import load_samples
from ssel_dask.tables.new_rows import encoded, read_new_rows
from ssel_dask.tables.readings import ABOVE_LIMIT, BELOW_LIMIT
from ssel_dask.tables.samples import Dataset, NewRows, Samples, Summary, subset
from ssel_dask.tables.schema import Schema, make_schema

__all__ = [
    "ABOVE_LIMIT",
    "BELOW_LIMIT",
    "Dataset",
    "Encoding",
    "NewRows",
    "Samples",
    "Schema",
    "Summary",
    "Tables",
    "assign_folds",
    "describing_on",
    "encoded",
    "fit_encoding",
    "load_samples",
    "make_schema",
    "match_responses",
    "read_new_rows",
    "spreadsheet_safe",
    "subset",
    "with_found_groups",
]
