"""Stated errors and row weights reach the learners, the stack's weights and the scores."""

import numpy as np
import pandas as pd
import pytest

from ssel_dask import chain_pipeline
from ssel_dask.stack.precision import precisions


def truth(table):
    return np.sin(table["a"]) + table["b"] / 2


def assay(seed, noise, rows=120):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 2)), columns=["a", "b"])
    table["error"] = np.resize(noise, rows)
    return table.assign(y=truth(table) + table["error"] * random.normal(size=rows))


@pytest.fixture
def error(threads, tmp_path_factory):
    def error(table, **options):
        run = chain_pipeline(
            table, "y", tmp_path_factory.mktemp("run"), client=threads, features=["a", "b"], **options
        )
        new = assay(99, 0.0, 400).clip(-2, 2)
        return np.sqrt(np.mean((run.predict(new)["y"] - truth(new)) ** 2)), run.verdicts["verdict"][0]

    return error


def test_labels_that_say_they_are_noisy_do_little_harm(error):
    table = assay(0, [0.05, 2.0])
    good_half, _ = error(table[::2])
    stated, verdict = error(table, sd="y=error")
    assert stated < 1.2 * good_half and verdict == "good"
    weighted, _ = error(table.assign(weight=table["error"] ** -2), weight="weight")
    assert weighted < 1.3 * good_half


def test_errors_that_explain_nothing_change_no_prediction(error):
    table = assay(1, 0.3).assign(error=np.resize([0.05, 2.0], 120))
    assert error(table, sd="y=error")[0] == pytest.approx(error(table)[0])


def test_errors_that_only_follow_the_size_of_the_value_give_no_weights():
    random = np.random.default_rng(0)
    y = np.exp(random.normal(size=300))
    assert precisions(y, (y / 10) ** 2, y / 10 * random.normal(size=300)) is None


@pytest.mark.parametrize("unstated", [slice(0, None, 2), slice(1, None, 2), slice(1, 2)])
@pytest.mark.parametrize("written", [np.nan, 0])
def test_labels_that_state_no_error_or_zero_get_the_weight_that_their_misses_show(unstated, written):
    random, noise = np.random.default_rng(0), np.resize([0.05, 2.0], 100)
    variance = noise**2
    variance[unstated] = written
    weights = precisions(random.normal(size=100), variance, noise * random.normal(size=100))
    assert weights[::2].min() > 100 * weights[1::2].max()


@pytest.mark.parametrize("log", [False, True])
def test_fill_trusts_a_new_rows_value_no_more_than_its_error_allows(log, threads, tmp_path):
    random = np.random.default_rng(0)

    def pair(rows, error):
        a = random.normal(size=rows)
        hidden = 20 + a + 2 * random.normal(size=rows)
        x = [f"{value:.2f} ± {error}" for value in hidden + error * random.normal(size=rows)]
        return pd.DataFrame({"a": a, "x": x, "y": hidden + 0.2 * random.normal(size=rows)})

    options = {"learners": ["ridge"], "max_iter": 0, "fill": True, "log": ["x"] * log}
    run, new = chain_pipeline(pair(150, 0.1), ["x", "y"], tmp_path, client=threads, **options), pair(300, 3)
    filled, alone = run.predict(new.assign(y=np.nan), fill=True), run.predict(new[["a"]])
    assert new["y"].between(filled["y_lower"], filled["y_upper"]).mean() > 0.82
    assert (filled["y"] - new["y"]).std() < 0.92 * (alone["y"] - new["y"]).std()
