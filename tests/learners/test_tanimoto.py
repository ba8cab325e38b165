"""The Tanimoto similarity, and the Gaussian processes on it."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse import csr_array

from ssel_dask.features import ColumnKind, FeatureMatrix
from ssel_dask.learners import BUILT_IN, Model, default_learners
from ssel_dask.learners.models.tanimoto import Similarities, as_counts
from ssel_dask.store.codec import pack, unpack
from tests.learners.support import molecules, relative_error, sample_of


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(arrays(int, (40, 6), elements=st.integers(0, 5), fill=st.just(0)))
def test_similarity_is_the_sum_of_minima_over_the_sum_of_maxima(counts):
    low, high = (each(counts[:, None], counts[:30]).sum(axis=2) for each in (np.minimum, np.maximum))
    sparse = as_counts(csr_array(counts))
    expected = np.where(high, low / np.maximum(high, 1), 1)
    np.testing.assert_allclose(Similarities(sparse[:30])(sparse), expected, rtol=1e-6)


@pytest.mark.parametrize("exact_rows", [4_000, 200])
@pytest.mark.parametrize(("name", "error"), [("gp_min_max", 0.25), ("gp_tanimoto", 0.65)])
def test_it_learns_from_a_fingerprint(name, error, exact_rows):
    x, y, kinds = molecules(400)
    sample = sample_of(x[:300], y[:300], np.arange(300) // 2, kinds=kinds)
    model = replace(BUILT_IN[name], exact_rows=exact_rows).fit(sample).stored()
    assert (len(model.weights) == 300) == (exact_rows > 300)
    assert relative_error(model.predict(x[300:]), y[300:]) < error


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_stored_model_reads_sparse_rows_in_any_batch_and_bears_an_empty_one(name):
    x, y, kinds = molecules(200)
    x[-1] = np.nan
    fitted = BUILT_IN[name].fit(sample_of(x[:100], y[:100], kinds=kinds))
    model, sparse = (
        unpack(pack(fitted.stored()), Model)[0],
        FeatureMatrix.of(x, kinds == ColumnKind.FINGERPRINT),
    )
    pieces = np.concatenate(
        [model.predict(sparse.take(rows)) for rows in np.split(np.arange(200), [0, 1, 70])]
    )
    np.testing.assert_allclose(pieces, fitted.predict(x), rtol=0, atol=1e-12)
    assert y.min() < pieces[-1] < y.max()


def test_the_mix_follows_the_kinds_of_columns():
    kinds = molecules(1)[2]
    assert "gp_min_max" in default_learners(80, 202, kinds)
    assert "gp_min_max" not in default_learners(80, 202)
    assert list(default_learners(80, 202, kinds, large=True)) == ["gp_tanimoto"]
