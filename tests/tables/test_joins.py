"""A second table's columns, added many to one."""

import pandas as pd
import pytest

from ssel_dask.errors import InputError
from ssel_dask.tables.formats import delimited
from tests.tables.helpers import (
    NAN,
    features,
    load,
    new_rows,
    read_as_in_training,
    refusal,
    same,
    same_samples,
    told,
    told_of_new_rows,
    write,
)

ASSAYS = pd.DataFrame({"hole": list("bbaacc"), "top": [0, 1.5] * 3, "y": [1, 2, 3, 4, 5, NAN]})
COLLARS = pd.DataFrame({"hole": list("dabc"), "east": [9.5, 1.5, 2.5, 3.5], "rig": ["z", "p", "q", "p"]})


@pytest.mark.parametrize(
    "roles", [{}, {"key": "hole,top", "group": "hole"}, {"features": "east"}, {"group": "rig"}]
)
def test_it_reads_as_the_merged_table(roles):
    samples = load(ASSAYS, join=COLLARS, **roles)
    same_samples(samples, load(ASSAYS.merge(COLLARS), **roles))
    assert "on hole (6 of 6 rows matched)" in told(samples)
    assert "that no row has (1): d." in told(samples)
    read_as_in_training(ASSAYS, samples, join=COLLARS)
    read_as_in_training(ASSAYS.merge(COLLARS), samples)


def test_each_file_keeps_its_decimal_mark_and_its_lines(tmp_path):
    path = write(tmp_path, "hole;east;dip\na;1,234;0,5\nb;2,345;1\nc;3,456;1\n")
    same(features(load(ASSAYS, join=path))["east"], [2.345, 2.345, 1.234, 1.234, 3.456, 3.456])
    assert "t.csv, line 3, column 'east'" in refusal(
        ASSAYS, join=write(tmp_path, "hole,east\na,1.5\nb,far\nc,2\n")
    )


def test_rows_without_a_match_are_kept_and_shown():
    samples = load(ASSAYS.replace({"a": "A "}), join=COLLARS[:3])
    same(features(samples)["east"], [2.5, 2.5, 1.5, 1.5, NAN, NAN])
    assert "(2), so that its columns are empty for: c." in told(samples)
    assert "regardless of case, spaces and trailing zeros: A." in told(samples)


def test_molecules_match_only_in_their_own_case():
    rows = pd.DataFrame({"mol": ["c1ccccc1", "C1CCCCC1"], "y": 1})
    same(features(load(rows, join=rows[:1][["mol"]].assign(x=0.5)))["x"], [0.5, NAN])


def test_several_joins_and_other_names():
    rigs = pd.DataFrame({"rig": ["p", "q"], "power": [1.5, 2.5]})
    joins = [COLLARS.rename(columns={"hole": "BHID"}), rigs]
    samples = load(ASSAYS, join=joins, on=["hole=BHID", "rig"])
    same_samples(samples, load(ASSAYS.merge(COLLARS).merge(rigs)))
    read_as_in_training(ASSAYS, samples, join=joins)
    assert " ".join(samples.form.flags()) == "--join JOINED1 --on hole=BHID --join JOINED2 --on rig"


def test_a_shared_column_that_is_no_key():
    collars = COLLARS.assign(top=[0, 0, 7, 8])
    assert "Add --on hole, or --on hole,top." in refusal(ASSAYS, join=collars)
    samples = load(ASSAYS, join=collars.assign(y=[1, 1, 1, NAN]), on="hole")
    assert list(features(samples)) == ["hole", "top", "east", "rig", "top.1"]
    read_as_in_training(ASSAYS, samples, join=collars)


def test_the_key_of_a_join_may_be_a_forgotten_group():
    numbers = {"a": 1, "b": 2, "c": 3, "d": 4}
    samples = load(ASSAYS.replace(numbers), join=COLLARS.replace(numbers))
    same(samples.left_out["hole"], [0, 0, 1, 1, 2, 2])


def test_a_row_written_twice_is_one():
    same_samples(load(ASSAYS, join=pd.concat([COLLARS, COLLARS])), load(ASSAYS, join=COLLARS))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"join": COLLARS.replace({"d": "b"})}, "row 3, column 'hole': 'b' is repeated from row 1"),
        ({"join": COLLARS.assign(hole=list("pqrs"))}, "The one has b, a, c, and the other p, q, r"),
        ({"join": COLLARS.add_prefix("c_")}, "shares no column"),
        ({"join": COLLARS, "on": "east"}, "lacks east"),
        ({"join": COLLARS, "on": "hol"}, "--on: no column matches 'hol'"),
        ({"join": [COLLARS] * 3, "on": ["hole"] * 2}, "2 times for 3 joins"),
        ({"on": "hole"}, "Add --join FILE"),
    ],
)
def test_refused(options, message):
    assert message in refusal(ASSAYS, **options)


@pytest.mark.parametrize("key", [None, "hole", "hole,top"])
def test_the_option_is_named(tmp_path, key):
    paths = [write(tmp_path, frame.to_csv(index=False), f"{len(frame)}.csv") for frame in (ASSAYS, COLLARS)]
    assert f"give it as --join {paths[1]} instead" in refusal(paths, key=key)


def test_a_repeated_key_names_the_column_that_completes_it():
    assert "unique with --key hole,top --features" in refusal(ASSAYS.assign(x=range(6)), key="hole")


def test_new_rows_are_counted_over_all_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 50)
    samples, path = load(ASSAYS, join=COLLARS), write(tmp_path, "hole,top\n" + "a,1\nx,2\n" * 50)
    assert "(50), so that its columns are empty for: x." in told_of_new_rows(path, samples, join=COLLARS)
    with pytest.raises(InputError, match="with --join FILE"):
        new_rows(path, samples)


def test_long_second_tables_are_pooled_in_training_and_in_new_rows():
    sites = pd.DataFrame({"id": list("abcd"), "x": [1.5, 2.5, 4.0, 3.5]})
    long = pd.DataFrame({"id": list("abcd"), "analyte": "y", "value": [1.0, 2, 3, 4]})
    batches = [long[:2], long[2:]]
    samples = load(sites, join=batches, long="analyte,value")
    same(samples.labels.stated[:, 0], long["value"])
    same(new_rows(sites, samples, measured=True, join=batches).labels.stated[:, 0], long["value"])


def test_a_joined_response_value_is_never_dropped():
    table = pd.DataFrame({"id": list("abc"), "x": [1.5, 2.5, 4.0], "y": [1, 2, NAN]})
    assert "would be lost" in refusal(table, join=pd.DataFrame({"id": ["c"], "y": [3.0]}), on="id")


def test_depths_match_whatever_their_trailing_zeros():
    rows = pd.DataFrame({"top": ["1.5", "3", "10"], "y": [1, 2, 4]})
    second = pd.DataFrame({"top": ["10.00", "1.00", "3.0", "1.50"], "east": [7, 0, 6, 5]})
    same(features(load(rows, join=second))["east"], [5, 6, 7])
    assert "No row" in refusal(
        rows[:1].rename(columns={"top": "plot"}), join=second.rename(columns={"top": "plot"})
    )
