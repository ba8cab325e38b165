"""Parquet files, as DataFrames."""

from collections.abc import Iterator
from typing import IO

import pandas as pd
import pyarrow as pa

from ssel_dask.tables.formats import limits

BLOCK_CELLS = 1_000_000
NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def read_parquet(stream: IO[bytes], source: str, whole: bool) -> Iterator[pd.DataFrame]:
    import pyarrow.parquet as pq  # Most runs never pay for this import.

    file = pq.ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
    rows, columns = file.metadata.num_rows, file.metadata.num_columns
    limits.check_shape(source, rows if whole else 0, columns)
    blocks = [file.read()] if whole or not rows else file.iter_batches(max(1, BLOCK_CELLS // columns))
    # pandas stores an evenly spaced index as three numbers, which no single block can restore.
    indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    spaced = next((index for index in indexes if isinstance(index, dict)), None)
    done = 0
    for block in blocks:
        # An index of whole numbers with a gap would become floats, and lose digits.
        has_gaps = any(block[name].null_count for name in indexes if isinstance(name, str))
        frame = block.to_pandas(integer_object_nulls=True, types_mapper=NULLABLE.get if has_gaps else None)
        if spaced:
            index = pd.RangeIndex(spaced["start"], spaced["stop"], spaced["step"], name=spaced["name"])
            if len(index) == rows:
                frame.index = index[done : done + len(frame)]
        done += len(frame)
        yield frame
