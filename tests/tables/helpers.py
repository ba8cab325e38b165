"""Short ways to write a file, load it and look at the result."""

import numpy as np
import pytest

from ssel_dask.errors import InputError
from ssel_dask.options import TableOptions
from ssel_dask.tables import load_samples, make_schema, read_new_rows

NAN = float("nan")


def write(folder, text, name="t.csv", encoding="utf-8"):
    path = folder / name
    path.write_bytes(text.encode(encoding))
    return path


def load(tables, responses="y", fold_columns=(), as_given=False, **options):
    return load_samples(tables, TableOptions(responses=responses, **options), fold_columns, as_given=as_given)


def refusal(tables, responses="y", **options):
    with pytest.raises(InputError) as caught:
        load(tables, responses, **options)
    return str(caught.value)


def one_column(folder, cells, name="x", separator=","):
    """A file with these cells beside a key and a response of whole numbers."""
    rows = [("id", name, "y"), *((f"s{row}", f'"{cell}"', str(row * row)) for row, cell in enumerate(cells))]
    return write(folder, "".join(separator.join(row) + "\n" for row in rows))


def features(samples):
    return samples.datasets[0].features


def matrix(samples):
    return make_schema(samples).encodings[0].transform(features(samples))


def new_rows(tables, samples, measured=False, **more):
    (rows,) = read_new_rows(tables, make_schema(samples), measured=measured, chunk_rows=10**6, **more)
    return rows


def same(actual, expected):
    np.testing.assert_array_equal(np.asarray(actual), np.asarray(expected))


def told(samples):
    return "\n".join([*samples.summary.lines, *samples.summary.warnings])
