"""Outliers: measured values that the features and the rest of their row contradict."""

from ssel_dask.decisions.suspects.listing import (
    COLUMNS,
    NewSuspects,
    block_suspects,
    most_suspect,
    suspect_blocks,
    suspects_table,
)

__all__ = ["COLUMNS", "NewSuspects", "block_suspects", "most_suspect", "suspect_blocks", "suspects_table"]
