"""Every option, declared once.

The command line, the config file, ``chain_pipeline`` and ``ChainRegressor`` all read these classes. They hold
what the user gave, unchecked, as scikit-learn requires. ``checks.py`` checks them.
"""

from ssel_dask.options.declared import ChainOptions, ClusterOptions, Options
from ssel_dask.options.field import Columns, Range
from ssel_dask.options.table import TableOptions

__all__ = ["ChainOptions", "ClusterOptions", "Columns", "Options", "Range", "TableOptions"]
