"""Fitted models as plain data. Predicting needs only NumPy.

Tags and field names are part of the stored format.
"""

from typing import TypeAlias

from ssel_dask.learners.models.linear import LinearModel
from ssel_dask.learners.models.min_max import MinMaxModel
from ssel_dask.learners.models.process import ProcessModel
from ssel_dask.learners.models.trees import TreeModel

Model: TypeAlias = LinearModel | MinMaxModel | ProcessModel | TreeModel

__all__ = ["LinearModel", "MinMaxModel", "Model", "ProcessModel", "TreeModel"]
