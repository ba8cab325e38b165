"""One response's fit in iteration 0 or a sweep.

An array here has a value for every row of a dataset. On training rows it is out of fold, and on prediction
rows it comes from the final model.
"""
