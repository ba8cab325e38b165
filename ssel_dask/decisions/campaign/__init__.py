"""Batch Bayesian optimisation on the run's own predictive distribution."""

from ssel_dask.decisions.campaign.batch import Batch
from ssel_dask.decisions.campaign.design import DesignSpace
from ssel_dask.decisions.campaign.goal import Goal
from ssel_dask.decisions.campaign.search import CandidateSearch
from ssel_dask.decisions.campaign.varying import Sums, Vary

__all__ = ["Batch", "CandidateSearch", "DesignSpace", "Goal", "Sums", "Vary"]
