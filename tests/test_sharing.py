"""What responses take from each other must not harm them."""

import numpy as np
import pandas as pd
import pytest

from ssel_dask import chain_pipeline


def base(rows, seed=0):
    random = np.random.default_rng(seed)
    return random, pd.DataFrame(random.normal(size=(rows, 2)).round(3), columns=["a", "b"])


def error(run, rows, name, truth):
    return float(np.sqrt(np.mean(np.square(run.predict(rows)[name].to_numpy() - np.asarray(truth)))))


def test_a_response_unlike_the_pilots_keeps_its_best_members(threads, tmp_path):
    random, table = base(400)
    table[["c", "d", "e"]] = random.normal(size=(400, 3))
    linear = [f"y{index:02}" for index in range(15)]
    table[linear] = table[["a", "b", "c"]] @ random.normal(size=(3, 15)) + random.normal(0, 0.5, (400, 15))
    table["odd"] = np.sin(3 * table["a"]) + table["b"] * table["c"] + random.normal(0, 0.1, 400)
    options = {"client": threads, "features": list("abcde"), "max_iter": 0}
    alone, together = (
        error(
            chain_pipeline(table[:150], [*others, "odd"], tmp_path / str(len(others)), **options),
            table[150:],
            "odd",
            table["odd"][150:],
        )
        for others in ([], linear)
    )
    assert together < 1.1 * alone


@pytest.mark.parametrize("seed", [4, 5])
def test_a_companion_that_differs_where_the_response_was_not_measured_adds_no_bias(threads, tmp_path, seed):
    random, table = base(300, seed)
    north = np.arange(300) < 150
    table["site"] = np.where(north, "north", "south")
    table["Fe"] = 10 + table["a"] + random.normal(size=300) + 3 * north
    truth = 20 + 2 * table["a"] + random.normal(size=300)
    table["Au"] = truth.where(north)
    independent, chained = (
        error(
            chain_pipeline(
                table, ["Fe", "Au"], tmp_path / str(sweeps), client=threads, max_iter=sweeps, fill=False
            ),
            *(table[~north], "Au", truth[~north]),
        )
        for sweeps in (0, 1)
    )
    assert chained < 1.03 * independent


@pytest.mark.parametrize("limits_in_training", [False, True])
def test_fill_does_not_read_a_limit_as_an_exact_value(threads, tmp_path, limits_in_training):
    random, table = base(500)
    copper = (50 + 5 * table["a"] + random.normal(0, 10, 500)).round(1)
    table["Zn"], limited = (
        2 * copper + random.normal(size=500),
        copper.astype(object).mask(copper < 45, "<45"),
    )
    table["Cu"] = limited if limits_in_training else copper
    run = chain_pipeline(
        table[:150], ["Cu", "Zn"], tmp_path, client=threads, fill=True, learners="ridge", max_iter=0
    )
    filled = run.predict(table.assign(Cu=limited, Zn=np.nan)[150:], fill=True).set_index(table.index[150:])
    covered, below = table["Zn"][150:].between(filled["Zn_lower"], filled["Zn_upper"]), copper[150:] < 45
    assert covered[below].mean() > 0.8
    widths = (filled["Zn_upper"] - filled["Zn_lower"]).groupby(below).mean()
    assert widths[True] > 1.5 * widths[False]
