"""Batch Bayesian optimisation on the run's own predictive distribution."""

from ssel_dask.decisions.campaign.batch import Batch
from ssel_dask.decisions.campaign.design import DesignSpace, Sums, Vary
from ssel_dask.decisions.campaign.goal import Goal
from ssel_dask.decisions.campaign.search import CandidateSearch

__all__ = ["Batch", "CandidateSearch", "DesignSpace", "Goal", "Sums", "Vary"]
