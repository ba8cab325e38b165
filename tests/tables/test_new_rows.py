"""Encoding, and reading rows for a stored run."""

import msgspec
import numpy as np
import pandas as pd
import pytest

from ssel_dask.errors import InputError
from ssel_dask.tables import Schema, fit_encoding, make_schema, read_new_rows
from ssel_dask.tables import encoded as encode_rows
from ssel_dask.tables.formats import delimited, parquet
from tests.tables.helpers import NAN, load, matrix, new_rows, same, write

TRAINING = """\
id,depth,rock,day,Fe,y
a,1.5,granite,13/01/2024,"1,200",<0.2
b,2.5,shale,14/01/2024,800,2
c,3.5,granite,15/01/2024,950,3
d,4.5,shale,16/01/2024,"1,500",4
e,5.5,chalk,17/01/2024,700,5
"""


@pytest.fixture
def samples(tmp_path):
    return load(write(tmp_path, TRAINING, "training.csv"))


def test_encoding(samples):
    encoding = make_schema(samples).encodings[0]
    assert encoding.names == ["depth", "rock=granite", "rock=shale", "rock=(other)", "day", "Fe"]
    assert encoding.sources == ["depth", "rock", "rock", "rock", "day", "Fe"]
    encoded = encoding.transform(samples.datasets[0].features)
    assert (encoded.dtype, encoded.flags.c_contiguous) == (np.float64, True)
    same(encoded[-1], [5.5, 0, 0, 1, 45308, 700])


def test_encoding_learns_from_training_rows_only(samples):
    encoding = fit_encoding(samples.datasets[0], np.array([True, False, True, False, False]))
    assert encoding.names == ["depth", "rock=granite", "day", "Fe"]
    same(encoding.transform(samples.datasets[0].features)[:, 1], [1, 0, 1, 0, 0])


def test_a_gap_is_a_level_however_it_is_spelt():
    samples = load(pd.DataFrame({"kind": ["a", None] * 2, "y": 1.0}))
    same(
        new_rows(pd.DataFrame({"kind": ["NA", "", "A", "b"]}), samples).features[0][1],
        [[0, 1], [0, 1], [1, 0], [0, 0]],
    )


def test_schema_is_plain_data(samples):
    schema = make_schema(samples)
    assert msgspec.json.decode(msgspec.json.encode(schema), type=Schema) == schema


def test_one_row_is_read_as_training_was(samples, tmp_path):
    path = write(tmp_path, 'FE,extra,Day,y,ROCK,depth\n"1,100",?,01/02/2024,BDL,Basalt,-999\n')
    rows = new_rows(path, samples, measured=True)
    assert rows.keys == ["1"]
    same(rows.features[0][1], [[NAN, 0, 0, 1, 45323, 1100]])
    same([rows.labels.lower, rows.labels.upper], [[[-np.inf]], [[0.2]]])


def test_a_code_within_the_training_range_is_a_value(samples):
    frame = pd.DataFrame({"depth": [999], "rock": [None], "day": [None], "Fe": [999]})
    same(new_rows(frame, samples).features[0][1][0, [0, 4, 5]], [999, NAN, 999])
    same(new_rows(frame, samples, as_given=True).features[0][1][0, 0], 999)


def test_responses_are_read_only_when_asked(samples, tmp_path):
    path = write(tmp_path, "id,depth,rock,day,Fe,y\nk,1,shale,,1,lost\nk,2,shale,,1,\n")
    rows = new_rows(path, samples)
    assert (rows.keys, rows.labels) == (["k", "k"], None)
    with pytest.raises(InputError, match="line 2, column 'y'"):
        new_rows(path, samples, measured=True)
    same(new_rows(pd.read_csv(path).drop(columns="y"), samples, measured=True).labels.stated, [[NAN], [NAN]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dept,rock,day,Fe\n1,a,,1\n", "lacks the feature column 'depth'.* The nearest is 'dept'"),
        ("depth,rock,day,Fe\n1,a,,deep\n", "line 2, column 'Fe': 'deep' is not a number"),
        ("depth,rock,day,Fe,Fe\n1,a,,1,2\n", "both named 'Fe'"),
    ],
)
def test_refused(samples, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        new_rows(write(tmp_path, text), samples)


def test_a_response_never_stands_in_for_a_feature():
    samples = load(pd.DataFrame({"CO": [0.5, 2], "Co": [3, 4]}), "Co")
    with pytest.raises(InputError, match="lacks the feature column 'CO'"):
        new_rows(pd.DataFrame({"Co": [1]}), samples)


def test_no_rows_give_one_empty_chunk(samples, tmp_path):
    path = write(tmp_path, "id,depth,rock,day,Fe\n")
    pd.read_csv(path).to_parquet(tmp_path / "t.parquet")
    for table in (path, pd.read_csv(path), tmp_path / "t.parquet"):
        rows = new_rows(table, samples, measured=True)
        assert (rows.keys, rows.features[0][1].shape, rows.labels.shape) == ([], (0, 6), (0, 1))


@pytest.mark.parametrize("chunk_rows", [1, 7, 100, 1000])
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_chunks(tmp_path, monkeypatch, chunk_rows, kind):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 500)
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 60)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["x", "y"])
    path = tmp_path / f"t.{kind}"
    getattr(frame, f"to_{kind}")(path, index=False)
    chunks = list(read_new_rows(path, make_schema(load(path)), measured=True, chunk_rows=chunk_rows))
    assert [len(chunk.keys) for chunk in chunks[:-1]] == [chunk_rows] * (-(-100 // chunk_rows) - 1)
    assert [key for chunk in chunks for key in chunk.keys] == [str(row) for row in range(1, 101)]
    for chunk in chunks:
        same(chunk.features[0][0], range(len(chunk.keys)))
    same(np.vstack([np.hstack([chunk.features[0][1], chunk.labels.stated]) for chunk in chunks]), frame)


def test_a_file_is_streamed(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 100)
    schema = make_schema(load(pd.DataFrame({"x": [0.5], "y": 1})))
    chunks = read_new_rows(
        write(tmp_path, "x\n" + "1\n" * 500 + "oops\n"), schema, measured=False, chunk_rows=10
    )
    assert len(next(chunks).keys) == 10
    with pytest.raises(InputError, match="line 502"):
        list(chunks)


def test_parquet_keeps_an_evenly_spaced_key(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 4)
    frame = pd.DataFrame({"x": 0.5, "y": 1}, index=pd.RangeIndex(10, 20, 2, name="id"))
    frame.to_parquet(tmp_path / "t.parquet")
    assert new_rows(tmp_path / "t.parquet", load(frame)).keys == ["10", "12", "14", "16", "18"]


def test_several_datasets():
    classes = {"id": ["p", "q", "p"], "set": ["train", "train", "predict"]}
    field = pd.DataFrame({**classes, "a": [1, 2, 3], "y": [5, 6, None]})
    scan = pd.DataFrame({**classes, "b": [7, 8, 9]}).iloc[[2, 1]]
    samples = load({"field": field, "scan": scan})

    rows = new_rows({"field": field, "SCAN": scan}, samples, measured=True)
    assert rows.keys == ["p", "q", "p"]
    assert [each.tolist() for each in rows.features[1]] == [[1, 2], [[8], [9]]]
    same(rows.labels.stated, samples.labels.stated)

    alone = new_rows({"scan": scan}, samples)
    assert (alone.features[0][1].shape, alone.features[1][1].tolist()) == ((0, 1), [[9], [8]])
    with pytest.raises(InputError, match="not one of the run's datasets, field, scan"):
        new_rows(scan, samples)
    with pytest.raises(InputError, match="the key"):
        new_rows({"field": field, "scan": scan[["b"]]}, samples)


def test_typed_numbers_are_read_as_their_text_is(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (20, 5)), columns=list("abcdy"))
    samples = load(frame, missing=[5])
    new = frame[:2].assign(a=[5, 4], b=[-999, 4], c=[NAN, 50])
    typed, text = new_rows(new, samples), new_rows(write(tmp_path, new.to_csv(index=False)), samples)
    same(typed.features[0][1], text.features[0][1])
    same(typed.features[0][1][:, :3], [[NAN, NAN, NAN], [4, 4, 50]])


def test_columns_are_carried_through_chunks_that_are_encoded_later():
    table = pd.DataFrame({"x": np.arange(7) / 2, "rock": list("pqpqpqp"), "hole": list("aabbccd"), "y": 1.5})
    samples = load(table, group="hole")
    schema, batches = make_schema(samples), [table[:2], table[2:]]
    chunks = list(
        read_new_rows(batches, schema, measured=True, chunk_rows=3, keep=["hole", "x"], encode=False)
    )
    same(np.vstack([encode_rows(rows, schema).features[0][1] for rows in chunks]), matrix(samples))
    assert pd.concat(rows.kept for rows in chunks).to_dict("list") == table[["hole", "x"]].to_dict("list")
    assert pd.concat(rows.given for rows in chunks).to_dict("list") == table[["x", "rock"]].to_dict("list")
    assert [rows.groups for rows in chunks] == [list("aab"), list("bcc"), ["d"]]
