"""The benchmark of yes/no and graded responses runs, tiny, so that it cannot rot."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.classes import OURS, class_set, measure, summary


@pytest.mark.slow
def test_both_contenders_beat_the_base_rate(threads):
    results = pd.DataFrame(measure(class_set(None, "made-up:3"), 0, None, [OURS, "forest"], threads))
    table = summary(results)
    assert (table["log loss"] < np.log(3)).all() and (table["AUC"] > 0.6).all()
