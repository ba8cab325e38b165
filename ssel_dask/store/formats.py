"""The store formats that this release reads."""

FORMAT = 3
READABLE = range(1, FORMAT + 1)
