"""Suspects, and checks against new rows."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks.suspects import found_first, with_slips
from ssel_dask import chain_pipeline, open_run
from ssel_dask.decisions.suspects import listing
from ssel_dask.decisions.suspects.hints import SuspectFinder
from ssel_dask.decisions.suspects.screen import Cells
from ssel_dask.errors import InputError
from ssel_dask.events import Caution
from ssel_dask.labels import Labels
from ssel_dask.predict.replay import Replay
from tests.support import files

NAMES = list("ABCD")


def assays(rows, seed, start=0, logged=True):
    """Four responses whose errors are mostly shared."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3))
    y = x @ [[0.5, 0.4, 0.3, 0.5], [0.3, -0.3, 0.2, 0], [0, 0.2, -0.3, 0.3]]
    y += random.normal(0, 0.3, (rows, 1)) + random.normal(0, 0.08, y.shape)
    table = pd.DataFrame(np.hstack([x, np.exp(y + 2) if logged else y + 10]), columns=["x", "y", "z", *NAMES])
    return table.assign(id=[f"s{row}" for row in range(start, start + rows)])


def fit(table, folder, threads, **options):
    quick = {"learners": ["ridge"], "max_iter": 1, "key": "id"}
    return chain_pipeline(table, NAMES, folder, client=threads, **quick | options)


@pytest.fixture(scope="module")
def run(tmp_path_factory, threads):
    return fit(assays(300, 0), tmp_path_factory.mktemp("checked") / "run", threads, log=NAMES)


def screened(values, predicted, features=None, variance=None):
    """Arrays are (responses, rows). The predictions say nothing of their own width."""
    rows, features = np.arange(values.shape[1]), predicted.T if features is None else features
    labels = Labels(values.T, values.T, None if variance is None else variance.T)
    cells = Cells(labels, values.T, np.array([predicted.T] * 3), rows % 5)
    found = SuspectFinder(cells).findings(cells, rows.astype(str), features.__getitem__)
    return found._make(each.T for each in found)


def suspects_of(run, table, folder):
    run.check(table, out=folder)
    return pd.read_csv(folder / "suspects.csv", keep_default_na=False).set_index(["id", "response"])


def test_a_fit_lists_slips_first_and_says_what_would_fit(tmp_path, threads):
    table, planted = with_slips(clean := assays(300, 1), NAMES)
    found = fit(table, tmp_path, threads).suspects
    assert list(found) == ["id", "response", "measured", "expected", "p_value", "hint"]
    assert found["p_value"].is_monotonic_increasing
    assert found_first(found, planted, 1200) == 1
    first = found.iloc[0]
    assert (
        first["hint"]
        == f"decimal slip: {clean.set_index('id').at[first['id'], first['response']]:.6g} would fit"
    )
    assert pd.read_csv(tmp_path / "suspects.csv")["id"].tolist() == found["id"].tolist()


@pytest.mark.parametrize("rows", [15, 60, 600])
@pytest.mark.parametrize("shape", ["normal", "heavy", "skewed", "counts", "zeros"])
def test_clean_values_seldom_have_a_small_p(rows, shape):
    random, small = np.random.default_rng(rows), []
    for _ in range(2):
        signal, size = random.normal(size=(3000 // rows, rows)), (3000 // rows, rows)
        y = signal + 0.5 * (random.standard_t(3, size) if shape == "heavy" else random.normal(size=size))
        y += 0.5 * random.normal(size=rows)
        y, signal = {
            "skewed": (np.exp(y), np.exp(signal)),
            "counts": (random.poisson(np.exp(y)).astype(float), np.exp(signal)),
            "zeros": (np.maximum(y, 0), np.maximum(signal, 0.1)),
        }.get(shape, (y, signal))
        small.append(screened(y, signal).p_values < 0.01)
    assert (0.001 if rows == 600 else 0) <= np.mean(small) <= 0.015


def test_a_tenth_of_a_response_in_other_units_does_not_hide_itself():
    predicted = np.random.default_rng(0).lognormal(size=(2, 200))
    values = predicted * np.random.default_rng(1).lognormal(0, 0.3, predicted.shape)
    values[0, :20] *= 1000
    found = screened(values, predicted)
    assert found.p_values[0, :20].max() < 1e-4
    assert all(hint.startswith("another unit: 1,000 times too high") for hint in found.hints[0, :20])


def lognormal(seed=0):
    random = np.random.default_rng(seed)
    predicted = random.lognormal(size=(1, 200))
    predicted[0, :2] = 5
    return predicted * random.lognormal(0, 0.3, predicted.shape), predicted


@pytest.mark.parametrize(("on_floor", "is_hinted"), [(1, True), (8, False)])
def test_a_common_value_is_not_called_a_slip(on_floor, is_hinted):
    values, predicted = lognormal()
    values[0, :on_floor] = 0.005
    found = screened(values, predicted, np.eye(200))
    assert found.p_values[0, 0] < 0.01
    assert bool(found.hints[0, 0]) == is_hinted


def test_a_value_may_miss_by_its_stated_error():
    values, predicted = lognormal()
    values[0, :2], variance = 25, np.full(values.shape, np.nan)
    variance[0, 0] = 20**2
    vague, precise = screened(values, predicted, np.eye(200), variance).p_values[0, :2]
    assert precise < 0.01 < 0.05 < vague


def test_duplicates_that_confirm_each_other_are_no_slips(tmp_path, threads):
    table = assays(100, 1)
    table.loc[[0, 1], "A"] *= 10
    duplicate = table[:1].assign(id="again", x=table["x"][0] + 0.01, A=table["A"][0] * 1.03)
    found = fit(pd.concat([table, duplicate]), tmp_path, threads, max_iter=0, fill=False).suspects
    found = found[found["response"] == "A"].set_index("id")
    assert found["hint"][["s0", "again"]].tolist() == ["", ""] and found["p_value"]["s0"] > 0.1
    assert found["hint"]["s1"].startswith("decimal slip")


def test_a_fraction_among_grades_is_suspect():
    values = np.random.default_rng(0).choice([0.0, 0, 1, 3, 5], (1, 400))
    values[0, :2] = 0.3, 30
    found = screened(values, np.full(values.shape, 1.8))
    assert set(found.p_values[0].argsort()[:2]) == {0, 1}
    assert found.hints[0, :2].tolist() == ["decimal slip: 3 would fit"] * 2


@given(
    arrays(float, (3, 9), elements=st.sampled_from([np.nan, 0, 1, 1, -2.5, 1e-9, 1e12])), st.integers(0, 9)
)
def test_any_table_gets_chances(values, seed):
    values[:, :2] = [3, 4]
    predicted = np.random.default_rng(seed).normal(size=values.shape).round(seed % 2)
    found = screened(values, predicted)
    assert np.array_equal((found.p_values >= 0) & (found.p_values <= 1), ~np.isnan(values))


def test_the_row_shows_what_the_features_cannot_and_is_not_smeared(run, tmp_path):
    table = assays(60, 2, 1000)
    table.loc[0, "A"] *= 1.8
    table.loc[1, ["A", "B"]] *= 10
    table.loc[2, "C"] /= 1000
    found = suspects_of(run, table, tmp_path)
    bad = [("s1000", "A"), ("s1001", "A"), ("s1001", "B"), ("s1002", "C")]
    assert set(found.index[:4]) == set(bad)
    assert found.loc[bad, "p_value"].max() < 0.005
    assert found.drop(bad).loc[["s1000", "s1001", "s1002"], "p_value"].min() > 0.01
    assert found.at[("s1002", "C"), "hint"].startswith("another unit: 1,000 times too low")


def test_swapped_samples_and_values_name_each_other(run, tmp_path):
    table = assays(60, 3, 1000)
    ends, next_ends = table["A"].argsort().to_numpy()[[[0, -1], [8, -9]]]
    table.loc[ends, NAMES] = table.loc[ends[::-1], NAMES].to_numpy()
    table.loc[next_ends, "A"] = table.loc[next_ends[::-1], "A"].to_numpy()
    hints = suspects_of(run, table, tmp_path)["hint"]
    for one, other in (table["id"][pair] for pair in (ends, ends[::-1], next_ends, next_ends[::-1])):
        assert f"swapped with {other}:" in hints[one, "A"]
    assert hints.str.contains("swapped").sum() == 10


def test_a_long_list_keeps_its_most_suspect_twentieth(run, monkeypatch):
    whole = run.suspects
    monkeypatch.setattr(listing, "_FEWEST_LISTED", 10)
    monkeypatch.setattr(listing, "_MOST_LISTED", 100)
    pd.testing.assert_frame_equal(open_run(run.location).suspects, whole.head(60))


def test_a_check_reports_the_errors_of_predict(run, monkeypatch):
    table, said = assays(250, 4, 1000), []
    found, predicted = run.check(table, level=0.8, listener=said.append), run.predict(table, level=0.8)
    errors = predicted[NAMES] - table[NAMES]
    assert np.allclose(found["bias"], errors.mean())
    assert np.allclose(found["rmse"], np.sqrt((errors**2).mean()))
    assert found["coverage"][0] == table["A"].between(predicted["A_lower"], predicted["A_upper"]).mean()
    assert (found["rmse"] / found["rmse_expected"]).between(0.6, 1.6).all()
    assert set(found["verdict"]) == {"holds"}
    assert "still holds" in str(said[-1])
    monkeypatch.setattr(Replay, "chunk_rows", 100)
    pd.testing.assert_frame_equal(run.check(table, level=0.8), found)


def test_a_drift_or_more_noise_fails_and_one_wild_value_does_not(run):
    table, said = assays(60, 5, 1000).drop(columns="D"), []
    table["A"] *= 1.4
    table["B"] *= np.tile([2, 0.5], 30)
    table.loc[0, "C"] *= 1000
    found = run.check(table, listener=said.append)
    assert found["verdict"].tolist() == ["does not hold", "does not hold", "holds", "not measured"]
    assert [text.split()[2] for text in found["reason"][:3]] == ["higher", "larger", "large"]
    assert isinstance(said[-1], Caution)


def test_responses_that_no_longer_go_together_fail(tmp_path, threads):
    run = fit(assays(150, 0, logged=False), tmp_path, threads, max_iter=0, fill=True)
    table = assays(100, 5, 1000, logged=False)
    assert set(run.check(table)["verdict"]) == {"holds"}
    signal = table[["x", "y"]] @ [0.5, 0.3]
    table["A"] = signal + np.roll(table["A"] - signal, 1)
    found = run.check(table).iloc[0]
    assert found["coverage"] > 0.8 > 0.5 > found["coverage_fill"]
    assert (found["verdict"], found["reason"][:13]) == ("does not hold", "fills are off")


def test_other_samples_under_the_training_keys_are_checked(run):
    table = assays(60, 5).assign(A=lambda table: table["A"] * 2)
    found = run.check(table)
    assert found["n"].tolist() == [60] * 4 and found["verdict"][0] == "does not hold"


def test_chance_alone_seldom_fails_a_run(run):
    verdicts = [set(run.check(assays(10, seed, 1000))["verdict"]) for seed in range(10, 30)]
    assert sum("does not hold" in each for each in verdicts) <= 1
    assert set(run.check(assays(2, 6, 1000))["verdict"]) == {"too few rows"}


def test_a_limit_is_only_wrong_on_its_wrong_side(run, tmp_path):
    table = assays(80, 7, 1000)
    limited = table.assign(A=table["A"].where(table["A"] > 8, "<8"), B="<1000")
    found = run.check(limited)
    assert (found["rmse"][1], found["coverage"][1], found["verdict"][0]) == (0, 1, "holds")
    assert found["rmse"][0] < run.check(table)["rmse"][0]
    limited.loc[top := table["A"].idxmax(), "A"] = "<0.5"
    assert suspects_of(run, limited, tmp_path).index[0] == (table["id"][top], "A")


def test_training_values_cannot_flatter_a_check(run):
    old, new = assays(300, 0), assays(40, 8, 1000)
    pd.testing.assert_frame_equal(run.check(pd.concat([old, new])), run.check(new))
    with pytest.raises(InputError, match="fitted on every value"):
        run.check(old.drop(columns="id")[::-2])
    with pytest.raises(InputError, match="no measured value"):
        run.check(new.drop(columns=NAMES))


def test_the_command_replaces_only_its_own_files(run, command):
    assays(30, 9, 1000).to_csv("new.csv", index=False)
    line, before = f"check {run.location} new.csv --out", files(run.location)
    assert "holds" in command(f"{line} checked").out
    command(f"{line} checked")
    assert "run's own" in command(f"{line} {run.location} --overwrite", 2).err
    assert "not a folder" in command(f"{line} new.csv", 2).err
    assert files(run.location) == before
    Path("kept").mkdir()
    shutil.copy(f"{run.location}/suspects.csv", "kept")
    assert "--overwrite" in command(f"{line} kept", 2).err
    assert files("kept") == {"suspects.csv": before["suspects.csv"]}
    command(f"{line} kept --overwrite")
    assert files("kept") == files("checked")


def test_a_run_of_the_first_release_is_checked_too(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "stored_runs/format-1.zip", tmp_path)
    run, table = open_run(tmp_path), pd.read_csv(tmp_path / "table.csv")
    found = run.check(table.assign(id="new " + table["id"], cd=table["cd"] + 20)).set_index("response")
    assert found.at["cd", "verdict"] == "does not hold"
    assert found["rmse_fill"].notna().all()
    assert len(run.suspects) == run.verdicts["n"].sum()


def test_a_run_of_few_groups_cannot_hold_for_want_of_power(tmp_path, threads):
    def holes(count, size, noise, seed):
        random, hole = np.random.default_rng(seed), np.repeat(np.arange(count), size)
        x, errors = (
            random.normal(size=len(hole)),
            random.normal(size=count)[hole] + random.normal(0, 0.6, len(hole)),
        )
        return pd.DataFrame({"x": x, "hole": hole, "y": 20 + 2 * x + noise * errors})

    run = chain_pipeline(holes(6, 40, 1, 0), "y", tmp_path, group="hole", learners="ridge", client=threads)
    found = [run.check(holes(30, 10, noise, 1))["verdict"].item() for noise in (1, 3, 50)]
    assert found[0] == "holds" != found[1] and found[2] == "does not hold"
    shifted = holes(60, 1, 1, 2).assign(y=lambda table: table["y"] + 4)
    assert run.check(shifted)["verdict"].item() == "does not hold"
    assert run.check(shifted.assign(hole=0))["verdict"].item() == "unclear"


def test_a_yes_no_response_is_checked_and_screened(tmp_path, threads):
    def tests(rows, seed, start=0):
        random = np.random.default_rng(seed)
        x = random.normal(size=rows)
        ames = np.where(x + random.normal(0, 0.3, rows) > 0, "fail", "pass")
        return pd.DataFrame({"id": np.arange(rows) + start, "x": x, "ames": ames})

    table = tests(300, 0)
    table.loc[wrong := table["x"].idxmax(), "ames"] = "pass"
    run = chain_pipeline(table, "ames", tmp_path, key="id", learners="ridge", max_iter=0, client=threads)
    assert run.suspects.iloc[0][["id", "hint"]].tolist() == [str(wrong), "pass, where fail is likelier"]
    new = tests(100, 1, 1000)
    assert run.check(new)["verdict"].item() == "holds"
    assert run.check(new.assign(ames=np.roll(new["ames"], 1)))["verdict"].item() == "does not hold"


def test_a_large_table_is_screened_checked_and_planned_for(tmp_path, threads, monkeypatch):
    table, planted = with_slips(assays(200, 1), NAMES)
    table.loc[::3, "D"] = np.nan
    monkeypatch.setattr("ssel_dask.store.new_inputs.is_large", lambda *_: True)
    monkeypatch.setattr("ssel_dask.store.manifest._PROBED_ROWS", 20)
    run = fit(table, tmp_path, threads, max_iter=0, fill=True)
    planted -= {(key, "D") for key in table["id"][::3]}
    assert run.store.inputs.is_large and found_first(run.suspects, planted, 733) == 1
    assert len(run.panel()) == 4 and run.check(assays(20, 2, 1000))["n"].tolist() == [20] * 4
    assert set(run.suggest(budget=3)["response"]) == {"D"}
    assert set(run.suggest(budget=999, goal="max D")["id"]) == set(table["id"][::3])


def test_a_rare_level_is_checked_by_its_count_and_its_score(tmp_path, threads):
    def hits(rows, seed):
        table = assays(rows, seed, 1000 * seed).drop(columns=NAMES)
        return table.assign(
            hit=(table["x"] + np.random.default_rng(seed + 99).normal(0, 0.5, rows) > 1.5) * 1
        )

    run = chain_pipeline(hits(300, 0), "hit", tmp_path, client=threads, learners="ridge", max_iter=0)
    for seed in range(1, 5):
        assert run.check(hits(600, seed))["verdict"][0] == "holds"
    new = hits(600, 1)
    for results, reason in [(0, "lower"), (new["x"] > 0.5, "higher")]:
        found = run.check(new.assign(hit=results * 1)).iloc[0]
        assert found["verdict"] == "does not hold" and reason in found["reason"]
    shuffled = run.check(new.assign(hit=new["hit"].values[::-1])).iloc[0]
    assert shuffled["verdict"] != "holds" and "larger" in shuffled["reason"]


@pytest.mark.parametrize("trained", [[0.2, 3], [0.2], None])
def test_a_new_value_may_miss_by_its_stated_error_and_no_more(tmp_path, threads, trained):
    def results(seed, errors, stated):
        random, table = np.random.default_rng(seed), assays(200, seed, 1000 * seed).drop(columns=NAMES)
        sizes = random.choice(errors, len(table))
        values = 20 + 3 * table["x"] + random.normal(0, sizes)
        cells = [f"{value:.2f} ± {stated * size:g}" for value, size in zip(values, sizes, strict=True)]
        return table.assign(El=cells if stated else values)

    table = results(0, trained or [0.2], 1 if trained else 0)
    run = chain_pipeline(table, "El", tmp_path, client=threads, learners="ridge", max_iter=0)
    sound = run.check(results(1, [0.2, 3], 1)).iloc[0]
    assert sound["verdict"] == "holds" and 0.8 < sound["rmse"] / sound["rmse_expected"] < 1.25
    for understated in (results(2, [6], 0.5), results(3, [0.4], 0.5)):
        assert run.check(understated)["verdict"][0] == "does not hold"
