"""Short ways to write a file, load it and look at the result."""

import numpy as np
import pytest

from ssel_dask.errors import InputError
from ssel_dask.options import TableOptions
from ssel_dask.tables import Samples, load_samples, make_schema, read_new_rows
from ssel_dask.tables.formats.sources import read_table
from ssel_dask.tables.loading import table_samples

NAN = float("nan")


def write(folder, text, name="t.csv", encoding="utf-8"):
    path = folder / name
    path.write_bytes(text.encode(encoding))
    return path


class Loaded(Samples):
    @property
    def labels(self):
        return self.records.dense()


def load(tables, responses="y", fold_columns=(), as_given=False, **options):
    options = TableOptions(responses=responses, **options)
    if as_given:
        return Loaded(
            **vars(table_samples(read_table("t", tables, lambda _: [], True), options, fold_columns))
        )
    return Loaded(**vars(load_samples(tables, options, fold_columns)))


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
    return make_schema(samples).encodings[0].transform(features(samples), samples.datasets[0].descriptions)


def new_rows(tables, samples, measured=False, **more):
    (rows,) = read_new_rows(tables, make_schema(samples), measured=measured, chunk_rows=10**6, **more)
    return rows


def same(actual, expected):
    np.testing.assert_array_equal(np.asarray(actual), np.asarray(expected))


def told(samples):
    return "\n".join([*samples.summary.lines, *samples.summary.warnings])


def same_samples(actual, expected):
    """Everything that decides a fit's numbers."""
    assert (actual.keys, actual.responses) == (expected.keys, expected.responses)
    same(actual.training, expected.training)
    same([actual.labels.lower, actual.labels.upper], [expected.labels.lower, expected.labels.upper])
    same(actual.groups, expected.groups)
    assert make_schema(actual).encodings == make_schema(expected).encodings
    same(matrix(actual), matrix(expected))


def read_as_in_training(tables, samples, **more):
    rows = new_rows(tables, samples, measured=True, **more)
    assert rows.keys == samples.keys
    same(rows.features[0][1], matrix(samples))
    same([rows.labels.lower, rows.labels.upper], [samples.labels.lower, samples.labels.upper])


def told_of_new_rows(tables, samples, **more):
    summaries = []
    new_rows(tables, samples, report=summaries.append, **more)
    (summary,) = summaries
    return "\n".join([*summary.lines, *summary.warnings])
