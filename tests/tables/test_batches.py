"""Tables with the same columns and different samples."""

import pandas as pd
import pytest

from ssel_dask.errors import InputError
from ssel_dask.tables import make_schema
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

WHOLE = pd.DataFrame(
    {"id": list("abcdef"), "x": [1, 2, 3, 1.234, 5.5, 6], "rock": list("pqpqpq"), "y": [1.5, 2, 3, 4, 5, 6]}
)


@pytest.mark.parametrize("whole", [WHOLE, WHOLE.drop(columns="id")])
@pytest.mark.parametrize("cut", [2, 3])
def test_they_read_as_one_table(whole, cut):
    batches = [whole[:cut], whole[cut:].iloc[:, ::-1].rename(columns=str.upper)]
    samples = load(batches)
    same_samples(samples, load(whole))
    assert f"Pooled as batches: Table '1' ({cut} rows), Table '2' ({6 - cut} rows)." in told(samples)
    read_as_in_training(batches, samples)


def test_files_of_one_name_and_two_decimal_marks(tmp_path):
    (tmp_path / "later").mkdir()
    first = write(tmp_path, WHOLE[:3].to_csv(index=False))
    second = write(tmp_path / "later", WHOLE[3:].to_csv(index=False, sep=";", decimal=","))
    for batches in ([first, second], [WHOLE[:3], second]):
        same_samples(load(batches), load(WHOLE))
    same(load([first, second]).lines, [2, 3, 4, 2, 3, 4])


def test_a_batch_may_lack_responses():
    samples = load({"old": WHOLE[:3].assign(z=1), "new": WHOLE[3:].drop(columns="y")}, "y,z")
    same(samples.labels.stated[:, 1], [1, 1, 1, NAN, NAN, NAN])
    assert [dataset.name for dataset in samples.datasets] == ["old"]


def test_errors_name_the_batch():
    assert "Table '2', row 2, column 'y'" in refusal([WHOLE[:3], WHOLE[3:].assign(y=[1, "lots", 2])])


def test_batches_that_number_their_samples_afresh():
    batches = {"one": WHOLE[:3], "two": WHOLE[3:].assign(id=list("abc"))}
    assert "add --key row" in refusal(batches)
    same(load(batches, key="row").labels.stated[:, 0], WHOLE["y"])


@pytest.mark.parametrize("whole", [WHOLE, WHOLE.drop(columns="id")])
def test_two_views_of_the_same_samples_stay_datasets(whole):
    assert len(load({"field": whole, "lab": whole.assign(x=whole["x"] / 2)}).datasets) == 2


def test_keys_that_a_dataset_lacks_are_shown():
    assert "Keys that Table 'scan' lacks (2): e, f." in told(
        load({"field": WHOLE, "scan": WHOLE[["id", "x"]][:4]})
    )


def test_one_more_column_is_pointed_out():
    batches = {"one": WHOLE[:3], "two": WHOLE[3:].assign(note=list("uvu"))}
    same_samples(load(batches), load(WHOLE))
    assert "keeps one): note (Table 'two')" in told(load(batches))
    assert features(load(batches, features="*,note"))["note"].tolist()[3:] == list("uvu")
    assert "Modelled apart" in told(load(batches | {"two": WHOLE[3:].rename(columns={"x": "w"})}))
    assert list(features(load(batches, ignore="note"))) == ["x", "rock"]
    assert len(load(batches, features="x").datasets) == 1


def test_what_is_converted_in_any_batch_of_new_rows_is_reported():
    said = told_of_new_rows([WHOLE.assign(x="<1"), WHOLE.assign(x="n/a")], load(WHOLE))
    assert "Below a detection limit" in said and "'n/a'" in said


def test_units_rows_must_agree(tmp_path):
    first = write(tmp_path, "id,x,y\n,ppm,%\na,1.5,2\nb,2.5,3\n", "first.csv")
    alike = write(tmp_path, "id,x,y\n,mg/kg,%\nc,1.5,2\nd,2.5,3\n", "alike.csv")
    other = write(tmp_path, "id,x,y\n,ppb,%\nc,1500,2\nd,2500,3\n", "other.csv")
    samples = load([first, alike])
    assert make_schema(samples).units == {"y": "%"}
    assert "has 'x' in ppb, but an earlier batch has it in ppm" in refusal([first, other])
    with pytest.raises(InputError, match="in ppb, but training had it in ppm"):
        new_rows(other, samples)
