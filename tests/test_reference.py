"""The numbers that ssel 0.5.1 wrote for six synthetic cases, with only its randomness pinned."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit
from sklearn.neighbors import KNeighborsRegressor

from ssel_dask import chain_pipeline

CASES = Path(__file__).parent / "reference"
KEYS = {
    "Y": ["SampleID"],
    "Yo": ["SampleID", "response", "p"],
    "convergence": ["iter"],
    "metrics": ["method", "dataset", "response"],
    "overfit": ["method", "dataset", "response"],
    "prediction_quantiles": ["dataset", "response"],
    "residuals_oof": ["SampleID", "dataset", "response"],
    "response_long": ["SampleID", "method", "dataset", "response"],
}


@pytest.mark.parametrize("name", ["jacobi", "gauss_seidel", "bounds", "early_stop", "resume", "two_datasets"])
def test_ssel_is_matched(name, client, tmp_path):
    case = json.loads((CASES / name / "case.json").read_text())
    tables = {dataset: CASES / name / "datasets" / f"{dataset}.csv" for dataset in case["datasets"]}
    training_rows = (pd.read_csv(tables[case["datasets"][0]])["set"] == "train").sum()
    run = chain_pipeline(
        tables,
        responses=case["responses"],
        out=tmp_path,
        client=client,
        learners={"lm": LinearRegression(), "knn": KNeighborsRegressor(5)},
        folds=PredefinedSplit(np.arange(training_rows) % 5),
        ensemble="rmse",
        bounds=(case["bounds"]["min"], case["bounds"]["max"]),
        **{option: case[option] for option in ("sweep", "max_iter", "tol", "patience")},
    )
    if case["resume_iter"]:
        run.resume(max_iter=case["resume_iter"])

    for product, keys in KEYS.items():
        expected = pd.read_csv(CASES / name / "expected" / f"{product}.csv")
        actual = pd.read_csv(tmp_path / f"{product}.csv")
        assert list(actual.columns) == list(expected.columns)
        if "method" in keys:
            actual = actual[actual["method"] != "ensemble.stacked"]
        if case["sweep"] == "gauss-seidel" and product in ("overfit", "response_long"):
            # ssel loses all but the last response here.
            assert set(actual["response"]) == set(case["responses"])
            actual = actual[actual["response"].isin(expected["response"])]
        actual, expected = (table.set_index(keys).sort_index() for table in (actual, expected))
        pd.testing.assert_frame_equal(actual, expected, rtol=0, atol=1e-9, check_dtype=False, obj=product)
