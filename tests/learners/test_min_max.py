"""The min-max similarity, and the Gaussian process on it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ssel_dask.learners import min_max
from ssel_dask.learners.min_max import MinMaxProcess
from ssel_dask.learners.models.min_max import MinMax, MinMaxModel, count_columns
from ssel_dask.store.codec import pack, unpack
from tests.learners.support import relative_error, sample_of


def molecules(rows):
    """Analogues in 15 series, and two descriptors. The label follows the series and the first descriptor."""
    random = np.random.default_rng(0)
    series = random.integers(15, size=rows)
    counts = random.poisson(0.15, (15, 200))[series] + random.poisson(0.03, (rows, 200))
    descriptors = random.normal(size=(rows, 2))
    y = random.normal(size=15)[series] + np.tanh(descriptors[:, 0]) + random.normal(0, 0.1, rows)
    return np.hstack([descriptors, counts]), y


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(arrays(int, (40, 6), elements=st.integers(0, 5), fill=st.just(0)))
def test_similarity_is_the_sum_of_minima_over_the_sum_of_maxima(counts):
    low, high = (each(counts[:, None], counts[:30]).sum(axis=2) for each in (np.minimum, np.maximum))
    np.testing.assert_array_equal(MinMax(counts[:30])(counts), np.where(high, low / np.maximum(high, 1), 1))


def test_only_a_fingerprint_is_taken_for_one():
    x, random = molecules(300)[0], np.random.default_rng(1)
    x[:5] = np.nan
    assert count_columns(x).tolist() == [False] * 2 + [True] * 200
    assert not count_columns(x[:, :40]).any()
    assert not count_columns(np.eye(200)[random.integers(200, size=900)]).any()
    assert not count_columns(random.integers(0, 9, (100, 200)).astype(float)).any()


@pytest.mark.parametrize("exact_rows", [4_000, 100])
def test_it_learns_from_fingerprint_and_descriptors(monkeypatch, exact_rows):
    monkeypatch.setattr(min_max, "_EXACT_ROWS", exact_rows)
    monkeypatch.setattr(min_max, "_SOLVING_WORK", 0)
    monkeypatch.setattr(min_max, "_FEWEST_CENTRES", 100)
    x, y = molecules(400)
    model = MinMaxProcess().fit(sample_of(x[:300], y[:300], np.arange(300) // 2)).stored()
    assert len(model.weights) == min(exact_rows, 300)
    assert relative_error(model.predict(x[300:]), y[300:]) < 0.25


def test_a_stored_model_predicts_the_same_in_any_batch_and_bears_an_empty_row():
    x, y = molecules(200)
    x[-1] = np.nan
    fitted = MinMaxProcess().fit(sample_of(x[:100], y[:100]))
    model = unpack(pack(fitted.stored()), MinMaxModel)[0]
    pieces = np.concatenate([model.predict(piece) for piece in np.split(x, [0, 1, 70])])
    np.testing.assert_allclose(pieces, fitted.predict(x), rtol=0, atol=1e-12)
    assert y.min() < pieces[-1] < y.max()
