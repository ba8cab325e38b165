"""Adding a learner to the default mix."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator

from ssel_dask import InputError, chain_pipeline
from ssel_dask.learners.naming import choose_learners


class Knowing(BaseEstimator):
    """Knows a wave that is too fine to learn from few rows."""

    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.sin(40 * X[:, 0])


def test_default_alone_is_the_default_mix_and_no_other_learners_name():
    assert choose_learners("default") is None
    with pytest.raises(InputError, match="Rename"):
        choose_learners({"default": Knowing()})


def test_an_added_learner_joins_the_default_members_and_the_joint_process(threads, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (60, 2)), columns=["a", "b"])
    table = table.assign(wave=np.sin(40 * table["a"]), line=table["b"].where(table.index < 20))
    run = chain_pipeline(
        table, ["wave", "line"], tmp_path, client=threads, learners=["default", Knowing()], fill=False
    )
    assert (run.stitch.set_index("response")["rmse"] < 0.1).all()
    assert {"Knowing", "gp_rough", "joint_process"} <= set(run.metrics["method"].str.removesuffix("@0"))
