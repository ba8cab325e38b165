"""Categories with many levels or telling case, and features that copy a response."""

import msgspec
import numpy as np
import pandas as pd
import pytest

from ssel_dask.features import ColumnKind
from ssel_dask.tables import Encoding, make_schema
from ssel_dask.tables.columns import encoding
from tests.tables.helpers import load, matrix, new_rows, same, told


def test_each_of_many_levels_has_a_column():
    codes = np.arange(1000) % 200
    same(matrix(load(pd.DataFrame({"kind": [f"k{code}" for code in codes], "y": 1.0}))), np.eye(200)[codes])


def test_categories_share_the_memory_and_the_commonest_levels_get_it(monkeypatch):
    monkeypatch.setattr(encoding, "FURTHER_CELLS", 30 * 1200)
    frame = "k" + pd.DataFrame({"a": np.arange(1200) % 60, "b": np.arange(1200) % 200}).astype(str)
    assert matrix(load(frame.assign(y=1.0))).shape[1] == 60 + (48 + 18 + 1)


def test_case_tells_molecules_apart_in_new_rows_too():
    samples = load(pd.DataFrame({"solvent": ["c1ccccc1", "C1CCCCC1"] * 3, "y": 1.0}))
    same(matrix(samples)[:2], np.eye(2))
    same(new_rows(pd.DataFrame({"solvent": ["C1CCCCC1"]}), samples).features[0][1], [[0, 1]])


def test_an_encoding_stored_without_a_rule_for_case_ignores_it():
    stored = {"names": ["k=a"], "sources": ["k"], "one_hots": {"k": {"levels": ["a"], "pools": False}}}
    same(msgspec.convert(stored, Encoding).transform(pd.DataFrame({"k": ["A", "a", "b"]})), [[1], [1], [0]])


@pytest.mark.parametrize(
    ("feature", "is_copy"),
    [
        (lambda y, noise: (10 ** (9 - y)).round(2), True),
        (lambda y, noise: 1 / y, True),
        (lambda y, noise: np.where(noise > 0, np.exp(y), np.nan), True),
        (lambda y, noise: np.minimum(10 ** (9 - y), 100), True),
        (lambda y, noise: np.exp(y + noise / 10), False),
        (lambda y, noise: (y > 7) * 1.0, False),
    ],
    ids=["logarithm", "reciprocal", "with gaps", "with a limit", "a good predictor", "a flag"],
)
def test_a_monotone_function_of_a_response_is_a_copy(feature, is_copy):
    random = np.random.default_rng(0)
    y, noise = random.normal(7, 1, 200), random.normal(size=200)
    samples = load(pd.DataFrame({"x": noise, "Ki": feature(y, noise), "y": y.round(2)}))
    assert ("Ki (y)" in told(samples)) == is_copy


def test_a_tables_own_bits_are_a_sparse_fingerprint():
    bits = (np.random.default_rng(0).random((40, 120)) < 0.15).astype(int)
    frame = pd.DataFrame(bits).add_prefix("b").assign(pH=np.arange(40) / 7, y=np.arange(40) / 3)
    for columns, expected in ((frame.columns, [True] * 120 + [False]), (frame.columns[100:], [False] * 21)):
        samples = load(frame[columns])
        encoding = make_schema(samples).encodings[0]
        found = encoding.matrix(samples.datasets[0].features)
        same([encoding.kinds == ColumnKind.FINGERPRINT, found.is_sparse], [expected] * 2)
        same(found[:], frame[columns[:-1]])
