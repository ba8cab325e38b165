"""Which new rows are the run's own samples, or each other's."""

import numpy as np
import pandas as pd
import pytest

from ssel_dask import chain_pipeline
from ssel_dask.errors import InputError
from ssel_dask.predict.replay import Replay
from tests.support import RESPONSES, survey

OLD = survey(30, 0)
OLD.iloc[1:4, 1:] = OLD.iloc[[0] * 3, 1:].to_numpy()
OLD.loc[9, "Cu"] = np.nan
NEW = survey(10, 0, seed=1).assign(id=list("abcdefghij"))


@pytest.fixture(scope="module")
def run(tmp_path_factory, threads):
    folder = tmp_path_factory.mktemp("known") / "run"
    return chain_pipeline(OLD, RESPONSES, folder, client=threads, learners=["ridge"], max_iter=0)


def told(method, *tables, **options):
    said = []
    return method(pd.concat(tables), listener=said.append, **options), "\n".join(map(str, said))


def test_training_rows_that_look_alike_are_all_left_out(run):
    with pytest.raises(InputError, match=r"fitted on every value.*samples\.$"):
        run.check(OLD)


def test_a_new_key_is_a_new_sample_unless_it_is_a_very_copy(run):
    copies = OLD[10:20].assign(id=list(NEW["id"].str.upper() + "?"))
    assert run.check(copies.assign(x1=copies["x1"] + 1e-3))["n"].tolist() == [10, 10, 10]
    assert told(run.check, copies, NEW[:4])[0]["n"].tolist() == [4, 4, 4]


def test_a_key_is_known_however_it_is_spelt(threads, tmp_path):
    old = OLD.assign(hole="dh1", top=np.arange(30) * 1.5).drop(columns="id")
    run = chain_pipeline(
        old, RESPONSES, tmp_path, key="hole,top", client=threads, learners="ridge", max_iter=0
    )
    respelt = old.round(1).assign(hole="DH1", top=old["top"].map("{:.2f}".format))
    assert told(run.check, respelt, NEW.assign(hole="dh2", top=NEW.index))[0]["n"].tolist() == [10, 10, 10]


def test_what_the_run_was_trained_on_is_not_bought_again(run):
    sites = OLD.drop(columns=RESPONSES)
    assert run.suggest(sites, budget=5)[["id", "response"]].to_numpy().tolist() == [["s009", "Cu"]]
    assert len(run.suggest(sites.assign(x1=sites["x1"] + 1), budget=5)) == 5


def test_of_a_known_sample_only_a_newly_measured_response_counts(run):
    table = OLD.copy()
    table.loc[9, ["Zn", "Cu"]] = 20, 10
    found, said = told(run.check, table)
    assert found["n"].tolist() == [0, 0, 1]
    assert "Left out 89 of" in said
    assert "another value under the same key for 1 of them" in said


@pytest.mark.parametrize(
    "keyless", [lambda table: table.drop(columns="id"), lambda table: table.assign(id="")]
)
def test_rows_without_keys_are_known_by_their_features_and_repeat_nothing(run, keyless):
    found, said = told(run.check, keyless(OLD[10:]), keyless(NEW))
    assert found["n"].tolist() == [10, 10, 10]
    assert "Repeated" not in said


@pytest.mark.parametrize("chunk_rows", [7, 100])
def test_a_check_counts_each_value_of_a_repeated_sample_once(run, monkeypatch, chunk_rows):
    monkeypatch.setattr(Replay, "chunk_rows", chunk_rows)
    found, said = told(run.check, NEW.assign(Cu=np.nan), NEW)
    pd.testing.assert_frame_equal(found.loc[:, :"reason"], run.check(NEW).loc[:, :"reason"])
    assert "Repeated keys count once, as first given (10): a, b" in said


@pytest.mark.parametrize("goal", [None, "Cu>10"])
def test_nothing_is_suggested_twice_or_when_another_row_has_it(run, goal):
    gaps = NEW.assign(Cu=np.nan)
    found, said = told(run.suggest, gaps, gaps, budget=4, goal=goal)
    pd.testing.assert_frame_equal(found, run.suggest(gaps, budget=4, goal=goal))
    assert "Repeated keys" in said
    with pytest.raises(InputError, match="'a' is repeated, with values"):
        told(run.suggest, gaps, NEW, budget=4, goal=goal)


def test_no_suggestion_says_why(run):
    gaps = NEW.assign(Cu=np.nan)
    assert "there is no gap." in told(run.suggest, NEW, budget=0.5)[1]
    assert "a budget of 0.5 pays for no gap." in told(run.suggest, gaps, budget=0.5)[1]
    assert "there is no sample" in told(run.suggest, NEW, budget=0.5, goal="Cu>10")[1]
    assert "0.5 pays for no sample" in told(run.suggest, gaps, budget=0.5, goal="Cu>10")[1]
