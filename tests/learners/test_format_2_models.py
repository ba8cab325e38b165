"""Models that the stored runs lack, as 0.2.0 wrote them, with its predictions. Never regenerate the file."""

from pathlib import Path

import numpy as np
import pytest

from ssel_dask.learners import Model
from ssel_dask.store.codec import convert, unpack_plain
from ssel_dask.store.legacy import _with_models


@pytest.mark.parametrize("name", ["gp_min_max", "joint_process", "joint_forest", "joint_network"])
def test_it_predicts_what_it_did(name):
    with np.load(Path(__file__).with_name("format_2_models.npz")) as kept:
        model = _with_models(unpack_plain(kept[name].tobytes())[0])
        model = convert(model, Model) if isinstance(model, dict) else model
        np.testing.assert_allclose(model.predict(kept["x"]), kept[f"{name} predictions"], atol=1e-5)
