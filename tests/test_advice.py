"""Options that name responses."""

import pandas as pd
import pytest

from ssel_dask import chain_pipeline
from ssel_dask.decisions.prices import read_prices
from ssel_dask.errors import InputError
from tests.support import survey


@pytest.mark.parametrize(("option", "value"), [("total", "Zn,cd,Cu=30"), ("log", "Cu"), ("bounds", "Cu=0:")])
def test_a_column_that_is_no_response_is_not_called_absent(tmp_path, threads, option, value):
    with pytest.raises(InputError, match=f"--{option}: 'Cu' is not one of the --responses"):
        chain_pipeline(survey(), ["Zn", "cd"], tmp_path, client=threads, **{option: value})


def test_prices_may_be_a_series():
    assert read_prices(pd.Series({"Cd": 3.0}), ["Cu", "Cd"]).tolist() == [1, 3]
