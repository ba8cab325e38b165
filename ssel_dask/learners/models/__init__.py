"""Fitted models as plain data. Predicting needs only NumPy and SciPy.

Tags and field names are part of the stored format.
"""

from typing import TypeAlias

from ssel_dask.learners.models.linear import LinearModel
from ssel_dask.learners.models.process import ProcessModel
from ssel_dask.learners.models.trees import TreeModel

Model: TypeAlias = LinearModel | ProcessModel | TreeModel

__all__ = ["LinearModel", "Model", "ProcessModel", "TreeModel"]
