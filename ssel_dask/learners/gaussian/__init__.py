"""Gaussian-process regression: choose coordinates, tune a covariance, then solve for the mean."""
