"""Two long batches and a collar table, through the command, against their one clean table."""

import numpy as np
import pandas as pd

from ssel_dask import open_run

FIT = "--responses Cu,Zn --key hole,top --group hole --learners ridge --max-iter 0 --no-fill -q"


def test_an_export_gives_the_numbers_of_its_wide_table(command):
    rng = np.random.default_rng(0)
    collars = pd.DataFrame({"hole": [f"H{row}" for row in range(10)], "east": rng.uniform(1, 9, 10).round(2)})
    wide = pd.DataFrame({"hole": collars["hole"].repeat(4), "top": [0, 1, 2, 3] * 10}).merge(collars)
    wide = wide.assign(
        **{name: (wide["east"] + rng.uniform(size=40)).round(2) for name in ("Fe", "Cu", "Zn")}
    )
    long = wide.drop(columns="east").melt(["hole", "top"], var_name="analyte")
    is_low = (long["analyte"] == "Cu") & (long["value"] < 3)
    long = long.assign(value=long["value"].mask(is_low, 3), mark=np.where(is_low, "<", "="), u="ppm")
    wide = wide.assign(Cu=np.where(wide["Cu"] < 3, "<3", wide["Cu"]))[
        ["hole", "top", "Fe", "Cu", "Zn", "east"]
    ]
    for name, table in {"wide": wide, "one": long[:70], "two": long[70:], "collars": collars}.items():
        table.to_csv(f"{name}.csv", index=False)

    export = (
        "one.csv two.csv --long analyte,value --qualifier mark --unit-column u --join collars.csv --on hole"
    )
    for name, tables in {"a": "wide.csv", "b": export}.items():
        command(f"fit {tables} --out {name} {FIT}")
    expected = open_run("a").predict("wide.csv")
    pd.testing.assert_frame_equal(open_run("b").predict("wide.csv"), expected)
    joined = open_run("b").predict([long[:70].merge(collars), long[70:].merge(collars)])
    pd.testing.assert_frame_equal(joined, expected)
