"""What a fit refuses, and what a damaged or foreign store does."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import zarr
from sklearn.linear_model import Ridge

from ssel_dask import FitError, InputError, StoreError, chain_pipeline, open_run
from ssel_dask.store.folders import PARTIAL
from tests.support import QUICK, RESPONSES, files, products, survey

TABLE = survey(30, 4, gaps=0.2)


class Broken(Ridge):
    def fit(self, X, y):
        raise ArithmeticError("singular on purpose")


class BrokenByCompanions(Ridge):
    def fit(self, X, y):
        return super().fit(X if X.shape[1] == 4 else X * np.nan, y)


@pytest.fixture
def fit(threads, tmp_path):
    def fit(table=TABLE, responses=RESPONSES, **options):
        return chain_pipeline(table, responses, tmp_path / "run", client=threads, **QUICK | options)

    return fit


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"responses": ["Zn", "Cuu"]}, "Cuu.*'Cu'"),
        ({"table": TABLE.assign(id=["same"] * 2 + list(TABLE["id"][2:]))}, "key is repeated"),
        (
            {
                "table": {
                    "a": TABLE.drop(columns="x1"),
                    "b": TABLE.assign(Zn=TABLE["Zn"] + 1).drop(columns="x2"),
                }
            },
            "Zn",
        ),
        ({"table": TABLE.rename(columns={"x1": "Zn.o"})}, r"Zn\.o"),
        ({"table": TABLE.assign(Zn=1.0, cd=np.nan, Cu=2.0)}, "Zn is constant"),
        ({"bounds": (3, 1)}, "wrong order"),
        ({"bounds": ["Zm=0:"]}, "'Zn'"),
        ({"log": ["Zn"], "table": TABLE.assign(Zn=-TABLE["Zn"])}, "negative"),
        ({"learners": ["rigde"]}, "'ridge'"),
        ({"learners": ["no.such:Thing"]}, "cannot be loaded"),
        ({"max_itr": 1}, "'max_iter'"),
        ({"max_iter": -1}, "0 or more"),
        ({"tol": float("nan")}, "tol"),
        ({"sweep": "gauss"}, "gauss-seidel"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(change, message, fit, tmp_path):
    with pytest.raises(ValueError, match=message):
        fit(**change)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("content", ["Y.csv", "store.zarr/notes.txt", "a Zarr store"])
def test_a_folder_that_holds_something_else_is_left_alone(content, overwrite, fit, tmp_path):
    if content == "a Zarr store":
        zarr.open_group(tmp_path / "run/store.zarr").create_array("label", data=np.arange(3))
    else:
        (tmp_path / "run" / content).parent.mkdir(parents=True)
        (tmp_path / "run" / content).write_text("mine")
    before = files(tmp_path)
    with pytest.raises(InputError, match="not a run"):
        fit(overwrite=overwrite)
    assert files(tmp_path) == before


def test_a_half_created_store_is_ours(fit, tmp_path):
    (tmp_path / "run/store.zarr/scratch/claims").mkdir(parents=True)
    (tmp_path / f"run/store.zarr/{PARTIAL}1").write_text("{")
    assert len(fit().stitch) == 3
    assert not list(tmp_path.rglob(f"{PARTIAL}*"))


def test_a_different_run_needs_overwrite_which_keeps_other_files(fit, tmp_path):
    fit()
    for name in ("notes.txt", "store.zarr/notes.txt"):
        (tmp_path / "run" / name).write_text("mine")
    before = files(tmp_path)
    for change, message in [
        ({"seed": 1}, "its seed is 0"),
        ({"table": TABLE.assign(x1=TABLE["x1"] + 1e-9)}, "data"),
        ({"learners": {"ridge": Ridge()}}, "learners"),
    ]:
        with pytest.raises(InputError, match=message):
            fit(**change)
    assert files(tmp_path) == before
    assert fit(max_iter=0, overwrite=True).convergence.empty
    assert not (tmp_path / "run/store.zarr/iterations/1").exists()
    assert [file.read_text() for file in tmp_path.rglob("notes.txt")] == ["mine", "mine"]


def test_an_estimators_parameters_are_settings(fit):
    fit(learners={"own": Ridge(alpha=1)})
    fit(learners={"own": Ridge(alpha=1)})
    with pytest.raises(InputError, match="learners"):
        fit(learners={"own": Ridge(alpha=2)})


def test_a_newer_format_is_named(fit, tmp_path):
    fit()
    header = tmp_path / "run/store.zarr/zarr.json"
    metadata = json.loads(header.read_text())
    metadata["attributes"]["ssel_dask_format"] += 1
    header.write_text(json.dumps(metadata))
    with pytest.raises(StoreError, match="newer release"):
        open_run(tmp_path / "run")


def test_damage_to_any_object_never_gives_wrong_numbers(fit, tmp_path):
    def everything():
        run = open_run(tmp_path / "run")
        return [run.predict(TABLE, fill=True), run.deliveries, run.predictions, run.stitch]

    fit(max_iter=1)
    expected, noticed = everything(), 0
    for name, data in files(tmp_path / "run/store.zarr").items():
        file, middle = tmp_path / "run/store.zarr" / name, len(data) // 2
        for damaged in (None, data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]):
            file.unlink() if damaged is None else file.write_bytes(damaged)
            try:
                assert all(map(pd.DataFrame.equals, everything(), expected)), name
            except StoreError as error:
                assert "damaged" in str(error), name
                noticed += 1
        file.write_bytes(data)
    assert noticed > 40


@pytest.mark.parametrize("lost", ["label_lower/c", "iterations/0/model/c", "iterations/1/zarr.json", "fill"])
def test_the_same_fit_repairs_damage(lost, fit, tmp_path):
    expected = fit().predict(TABLE, fill=True)
    before, target = products(tmp_path / "run"), tmp_path / "run/store.zarr" / lost
    shutil.rmtree(target) if target.is_dir() else target.unlink()
    assert fit().predict(TABLE, fill=True).equals(expected)
    assert products(tmp_path / "run") == before


@pytest.mark.parametrize("left", [b"", b"\0" * 99, b'{"attrib', None])
def test_the_remedies_for_a_damaged_header_work(left, fit, tmp_path, monkeypatch):
    def damage():
        header = tmp_path / "run/store.zarr/zarr.json"
        header.unlink() if left is None else header.write_bytes(left)

    fit(max_iter=0)
    before = files(tmp_path)
    damage()
    with pytest.raises(StoreError, match="run the same fit again"):
        open_run(tmp_path / "run")
    with monkeypatch.context() as patch:
        patch.setattr("ssel_dask.execution.tasks.fit_response", None)
        fit(max_iter=0)
    assert files(tmp_path) == before
    damage()
    with pytest.raises(StoreError, match="--overwrite"):
        fit(max_iter=0, seed=1)
    assert fit(max_iter=0, seed=1, overwrite=True).settings.seed == 1


def test_a_header_that_was_emptied_as_the_run_began_blocks_nothing(fit, tmp_path):
    (tmp_path / "run/store.zarr").mkdir(parents=True)
    (tmp_path / "run/store.zarr/zarr.json").touch()
    assert len(fit(max_iter=0).stitch) == 3


def test_what_cannot_be_fitted_is_named_and_the_rest_goes_on(fit, caplog):
    caplog.set_level("WARNING")
    table = TABLE.assign(flat=np.where(TABLE.index < 30, 7.0, np.nan), thin=[1, 2] + [np.nan] * 32)
    run = fit(table, [*RESPONSES, "flat", "thin"], learners={"ridge": "ridge", "bad": Broken()})
    assert run.stitch["response"].tolist() == RESPONSES
    assert "Learner bad failed for Zn, cd, Cu: ArithmeticError: singular on purpose" in caplog.text
    causes = run.problems[run.problems["learner"].isna()].set_index("response")["cause"]
    assert (causes["flat"][:8], causes["thin"][:8]) == ("constant", "too thin")
    predicted = run.predict(table)
    assert (predicted["flat"] == 7).all()
    assert predicted["thin"].isna().all()


def test_a_response_whose_sweep_fails_keeps_iteration_0(fit):
    run = fit(learners={"own": BrokenByCompanions()}, ensemble="rmse")
    assert run.stitch["rmse"].tolist() == run.stitch["rmse_baseline"].tolist()
    assert set(run.problems["iteration"]) == {"1", "2"}
    assert run.predict(TABLE).notna().all().all()


def test_a_run_that_fits_nothing_fails_and_harms_no_other(fit, tmp_path):
    with pytest.raises(FitError, match="singular on purpose"):
        fit(learners={"bad": Broken()})
    (tmp_path / "run/notes.txt").write_text("mine")
    assert len(fit().stitch) == 3
    before = files(tmp_path)
    with pytest.raises(FitError, match="singular on purpose"):
        fit(learners={"bad": Broken()}, overwrite=True)
    assert files(tmp_path) == before


def test_text_never_becomes_a_formula(fit, tmp_path):
    keys = ["=1+1", "007", "-5", "-x", 'a,"b"', "@home"]
    table = TABLE.assign(id=list(TABLE["id"][:-6]) + keys).rename(columns={"Zn": "=Zn"})
    table.loc[28:, ["=Zn", "cd", "Cu"]] = np.nan
    fit(table, ["=Zn", "cd", "Cu"])
    written = pd.read_csv(tmp_path / "run/predictions.csv", dtype={"id": str})
    assert written["id"].tolist()[-6:] == ["'=1+1", "007", "-5", "'-x", 'a,"b"', "'@home"]
    assert written.columns[1] == pd.read_csv(tmp_path / "run/stitch.csv")["response"][0] == "'=Zn"


def test_an_open_run_follows_a_resume_and_notices_its_replacement(fit, tmp_path):
    fit(max_iter=1)
    held = open_run(tmp_path / "run")
    resumed = fit(max_iter=1).resume(1)
    assert held.predict(TABLE, fill=True).equals(resumed.predict(TABLE, fill=True))
    fit(seed=5, overwrite=True)
    with pytest.raises(StoreError, match="Open it again"):
        held.predict(TABLE)


def test_a_product_is_not_accepted_as_its_own_runs_input(fit, tmp_path):
    fit()
    product = tmp_path / "run/X.csv"
    (tmp_path / "link.csv").symlink_to(product)
    for spelling in (product, f"file://{product}", tmp_path / "link.csv"):
        with pytest.raises(InputError, match="its own input"):
            fit(spelling, ["x1"], overwrite=True)


def test_a_key_never_repeats_a_products_column(fit):
    run = fit(TABLE.rename(columns={"id": "value"}), key="value")
    assert list(run.deliveries)[:4] == ["value_", "response", "p", "value"]
    assert run.predictions.columns[0] == "value"
