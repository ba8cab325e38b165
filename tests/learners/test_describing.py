"""Two estimators get one description only when they are known to be the same."""

import importlib
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.stats import loguniform
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import RandomizedSearchCV
from sklearn.preprocessing import FunctionTransformer

from ssel_dask.learners.describing import describe

SETTINGS = """
import pandas
DEPTH = 11
LATE = 12
UNUSED = 99
def table(): return pandas.read_csv("table.csv")
"""

LEARNER = """
import dataclasses, enum, functools, logging, os, re
import numpy as np
import own_settings
from lightgbm import LGBMRegressor
from scipy.special import expit
from scipy.stats import loguniform
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.model_selection import KFold, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

log = logging.getLogger(__name__)
ALPHA = 13
GRID = {"alpha": [14], "names": {"a", "b", "c", "d"}, "pattern": re.compile("x")}
WEIGHTS = np.array([15.0])
INNER = 16

class Kind(enum.Enum):
    ONE = 17

@dataclasses.dataclass
class Options:
    rate: float = 18

@functools.cache
def helper(depth, *, scale=19):
    return helper(depth - 1) if depth else [INNER for _ in range(scale)]

class Shift(TransformerMixin, BaseEstimator):
    def fit(self, X, y): return self
    def transform(self, X): return expit(X) + 20

class Own(RegressorMixin, BaseEstimator):
    LIMIT = 21
    def __init__(self, inner): self.inner = inner
    @property
    def size(self): return 22
    @staticmethod
    def other(): return 23
    def fit(self, X, y, sample_weight=None):
        from own_settings import LATE
        log.info("fitting")
        super().get_params()
        return ALPHA, GRID, WEIGHTS, Kind.ONE, Options(), helper(own_settings.DEPTH), os.getenv("OWN_RATE")

search = RandomizedSearchCV(LGBMRegressor(), {"reg_alpha": loguniform(1, 24)}, cv=KFold(25))
process = GaussianProcessRegressor(kernels.RBF(26))
learner = make_pipeline(Shift(), FunctionTransformer(np.log1p), Own([search, process]))
"""


@pytest.fixture
def described(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def described(old="", new=""):
        for name, source in (("own_settings", SETTINGS), ("own_learner", LEARNER)):
            (tmp_path / f"{name}.py").write_text(source.replace(old, new))
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        return describe(importlib.import_module("own_learner").learner)

    return described


@pytest.mark.parametrize("number", range(11, 27))
def test_any_value_that_it_uses_is_part_of_it(described, number):
    assert described() == described() != described(str(number), "77")


def test_what_it_does_not_use_is_not(described):
    assert described() == described("99", "77") == described("ALPHA = ", "# A remark.\nALPHA = ")


def test_an_environment_variable_that_it_reads_is_part_of_it(described, monkeypatch):
    before = described()
    monkeypatch.setenv("UNRELATED", "1")
    assert described() == before
    monkeypatch.setenv("OWN_RATE", "1")
    assert described() != before


def test_a_new_process_gives_the_same_description(described, tmp_path):
    here = described()
    code = "import own_learner, ssel_dask.learners.describing as d; print(d.describe(own_learner.learner))"
    environment = os.environ | {"PYTHONHASHSEED": "5", "PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip() == here


@pytest.mark.parametrize(
    "unseen", ["own_settings.table()", "np.load('w.npy')", "list(open('weights'))", "globals()['ALPHA']"]
)
def test_one_that_reads_what_cannot_be_seen_is_never_the_same(described, unseen):
    first, second = (described('log.info("fitting")', unseen) for _ in range(2))
    assert first != second
    assert first.startswith("never reused")


@pytest.mark.parametrize(
    "make",
    [
        lambda n: RandomizedSearchCV(Ridge(), {"alpha": loguniform(1, 1 + n)}),
        lambda n: FrozenEstimator(Ridge().fit([[0], [1]], [0, n])),
        lambda n: Ridge(random_state=np.random.RandomState(n)),
        lambda n: FunctionTransformer(kw_args={"by": pd.Series(np.arange(999) == 500 + n)}),
    ],
    ids=["distribution", "fitted state", "generator", "long series"],
)
def test_state_that_a_repr_hides_is_part_of_it(make):
    assert describe(make(1)) == describe(make(1)) != describe(make(2))
