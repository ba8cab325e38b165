"""Keys of several columns, molecules and formulas, and what is kept of the columns that are no features."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ssel_dask.tables import make_schema, subset
from tests.tables.helpers import (
    features,
    load,
    new_rows,
    read_as_in_training,
    refusal,
    same,
    told,
    told_of_new_rows,
    write,
)

PROFILES = "profile;layer;clay;y\nP0;1;5,1;48,3\nP0;2;8,6;84,1\n\nP1;1;2,2;21,8\nP1;2;8,6;85,6\n"
MOLECULES = ["c1ccccc1", "C1CCCCC1", "CCO", "CC(=O)O", "C[C@H](N)C(=O)O", "CCN"]
ALLOYS = [f"Al0.{row}CoCrFeNi" for row in range(1, 7)]


@pytest.mark.parametrize("key", ["profile,layer", ["profile", "layer"]])
def test_a_key_of_two_columns(tmp_path, key):
    path = write(tmp_path, PROFILES)
    samples = load(path, key=key)
    frame = make_schema(samples).key_frame(samples.keys)
    assert frame.to_dict("list") == {"profile": ["P0", "P0", "P1", "P1"], "layer": ["1", "2", "1", "2"]}
    assert list(features(samples)) == ["clay"]
    assert new_rows(path, samples).keys == samples.keys
    part = subset(samples, np.array([2, 0]), np.ones(2, bool))
    same(part.lines, [5, 2])
    same([part.left_out["profile"], part.left_out["layer"]], [[1, 0], [0, 0]])


def test_a_part_of_the_key_can_be_a_group_or_a_feature(tmp_path):
    samples = load(write(tmp_path, PROFILES), key="profile,layer", group="profile", features="*,layer")
    assert (list(features(samples)), samples.groups.tolist()) == (["clay", "layer"], [0, 0, 1, 1])
    assert samples.left_out == {}


def test_a_column_named_like_two_wins():
    frame = pd.DataFrame({"a": 1.5, "b": 2.5, "a,b": ["p", "q"], "y": 1})
    assert make_schema(load(frame, key="a,b")).key_names == ["a,b"]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.text("a|\\,", max_size=3)] * 2).filter(any), min_size=1, unique=True))
def test_the_parts_of_a_key_come_back_whatever_they_hold(pairs):
    samples = load(pd.DataFrame(pairs, columns=["a", "b"]).assign(x=0.5, y=1), key="a,b")
    assert list(make_schema(samples).key_frame(samples.keys).itertuples(index=False, name=None)) == pairs


def test_new_rows_without_the_key_are_numbered(tmp_path):
    samples = load(write(tmp_path, PROFILES), key="profile,layer")
    keys = new_rows(pd.DataFrame({"clay": [1.5, 2.5]}), samples).keys
    assert make_schema(samples).key_frame(keys).to_numpy().tolist() == [["1", ""], ["2", ""]]


def test_only_repeating_text_and_whole_numbers_may_be_groups():
    frame = pd.DataFrame({"hole": ["a", "a", None, "b"], "run": [1, 1, 2, 2], "dip": [0.5, 0.5, 1, 1]})
    samples = load(frame.assign(name=list("pqrs"), x=0.5, y=1), ignore="hole,run,dip,name")
    assert {name: codes.tolist() for name, codes in samples.left_out.items()} == {
        "hole": [0, 0, -1, 1],
        "run": [0, 0, 1, 1],
    }


@pytest.mark.parametrize("more", [{}, {"key": "Mol"}, {"group": "Mol"}, {"features": "x"}])
def test_molecules_keep_their_text(more):
    samples = load(pd.DataFrame({"Mol": MOLECULES, "x": 0.5, "y": 1}), smiles="mol", **more)
    assert samples.datasets[0].notations == {"Mol": "smiles"}
    assert features(samples)["Mol"].tolist() == MOLECULES
    assert "--smiles" not in told(samples)


def test_sodium_is_no_gap():
    samples = load(pd.DataFrame({"f": ["Co", "CO", "Na", "NA", "-"], "y": 1}), formula="f")
    assert features(samples)["f"].dropna().tolist() == ["Co", "CO", "Na"]


@pytest.mark.parametrize(("cells", "flag"), [(MOLECULES, "--smiles 'a b'"), (ALLOYS, "--formula 'a b'")])
def test_the_option_for_molecules_or_formulas_is_named(cells, flag):
    frame = pd.DataFrame({"a b": cells, "y": 1})
    assert flag in refusal(frame)
    assert flag in refusal(frame, key="a b")
    assert flag in told(load(frame.assign(x=0.5)))


@pytest.mark.parametrize("label", ["S00{}", "BH{}", "CO-{}", "P{}C2"])
def test_labels_are_not_taken_for_chemistry(label):
    message = refusal(pd.DataFrame({"name": [label.format(row) for row in range(9)], "y": 1}))
    assert "Add columns to predict from" in message


def test_an_entry_that_cannot_be_parsed_is_named():
    frame = pd.DataFrame({"mol": [*MOLECULES, "C1CC"], "y": 1})
    samples = load(frame, smiles="mol")
    assert "taken as empty: 'C1CC'" in told(samples)
    assert "taken as empty: 'C1CC'" in told_of_new_rows(frame, samples)
    read_as_in_training(frame, samples)
