"""The learner protocol, the built-in learners, and their models as plain data."""

from ssel_dask.learners.allocator import reuse_freed_memory
from ssel_dask.learners.catalogue import BUILT_IN, default_learners
from ssel_dask.learners.models import Model
from ssel_dask.learners.protocol import Fitted, Learner, Sample

__all__ = ["BUILT_IN", "Fitted", "Learner", "Model", "Sample", "default_learners"]

reuse_freed_memory()
