"""A response that was measured only on chosen samples, such as those that a cheaper test found promising.

Its models have seen no sample like the gaps, and would fill them as if they had been chosen too.
"""

from ssel_dask.predict.selection.correction import Correction, Selection
from ssel_dask.predict.selection.detection import Screens

__all__ = ["Correction", "Screens", "Selection"]
