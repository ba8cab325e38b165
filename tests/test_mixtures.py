"""Drawn recipes for a run whose features are a mixture that no option names."""

import numpy as np
import pandas as pd
import pytest

from ssel_dask import chain_pipeline
from ssel_dask.decisions.campaign.mixtures import evident_mixtures
from ssel_dask.errors import InputError
from ssel_dask.predict.question import Condition

RANDOM = np.random.default_rng(0)
PARTS = pd.DataFrame(100 * RANDOM.dirichlet([5, 3, 2], 40), columns=list("abc")).round(1)
FEATURES = PARTS.assign(cure=RANDOM.uniform(90, 150, 40), steady=RANDOM.normal(1000, 0.1, 40))


@pytest.fixture(scope="module")
def run(threads, tmp_path_factory):
    y = FEATURES["a"] + FEATURES["cure"] / 10 + RANDOM.normal(size=40)
    table = FEATURES.drop(columns="steady").assign(y=y, flame=np.where(y > 62, "pass", "fail"))
    folder = tmp_path_factory.mktemp("mixture")
    return chain_pipeline(table, "y,flame", folder, client=threads, learners="ridge", max_iter=0)


def test_only_parts_of_a_total_are_a_mixture():
    assert evident_mixtures(FEATURES) == [(["a", "b", "c"], 100)]
    assert evident_mixtures(FEATURES.drop(columns="c")) == []


@pytest.mark.parametrize("vary", ["cure=90:150", "a=30:120"])
def test_the_parts_that_are_not_varied_make_up_the_total(run, vary):
    picks = run.suggest(goal="max y", budget=3, vary=vary)[list("abc")]
    assert len(picks) and (picks >= 0).all(axis=None)
    np.testing.assert_allclose(picks.sum(axis=1), 100)


def test_a_best_level_that_was_already_reached_is_asked_for_by_name(run):
    events = []
    run.suggest(goal="max flame", budget=2, vary="cure=90:150", listener=events.append)
    assert "--goal flame=pass" in str(events)
    assert run.suggest(goal="flame=pass", budget=2, vary="a=30:80")["chance"].max() > 0.5


def test_a_condition_may_rule_out_a_level_at_either_end():
    levels = {"finish": ["poor", "fair", "fine"]}
    assert Condition.of("finish!=poor", ["finish"], levels).terms == ((0, ">", 0),)
    assert Condition.of("finish != fine", ["finish"], levels).terms == ((0, "<", 2),)
    with pytest.raises(InputError, match="finish<fair or for finish>fair"):
        Condition.of("finish!=fair", ["finish"], levels)
