"""One response's fit: out-of-fold predictions, weights, offsets, bounds, importances and intervals.

An array here has a value for every row of a dataset. On training rows it is out of fold, and on prediction
rows it comes from the final model.
"""
