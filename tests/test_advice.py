"""Options that name responses, and hints about values."""

import numpy as np
import pandas as pd
import pytest

from ssel_dask import chain_pipeline
from ssel_dask.decisions.prices import read_prices
from ssel_dask.decisions.suspects.screen import Cells, Screen
from ssel_dask.errors import InputError
from ssel_dask.labels import Labels
from tests.support import survey


@pytest.mark.parametrize(("option", "value"), [("total", "Zn,cd,Cu=30"), ("log", "Cu"), ("bounds", "Cu=0:")])
def test_a_column_that_is_no_response_is_not_called_absent(tmp_path, threads, option, value):
    with pytest.raises(InputError, match=f"--{option}: 'Cu' is not one of the --responses"):
        chain_pipeline(survey(), ["Zn", "cd"], tmp_path, client=threads, **{option: value})


def test_prices_may_be_a_series():
    assert read_prices(pd.Series({"Cd": 3.0}), ["Cu", "Cd"]).tolist() == [1, 3]


@pytest.mark.parametrize(("on_floor", "is_hinted"), [(1, True), (8, False)])
def test_a_common_value_is_not_called_a_slip(on_floor, is_hinted):
    random = np.random.default_rng(0)
    predicted = random.lognormal(size=(1, 200))
    predicted[0, 0] = 5
    values = predicted * random.lognormal(0, 0.3, predicted.shape)
    values[0, :on_floor] = 0.005
    cells = Cells(Labels.exactly(values), values, predicted, np.arange(200).astype(str))
    found = Screen(cells).findings(cells)
    assert found.p_values[0, 0] < 0.01
    assert bool(found.hints[0, 0]) == is_hinted
