"""Iteration 0, the sweep and fill: which members read which columns."""
