"""A new cell is read as training says, whatever its neighbours hold, and every conversion is told."""

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ssel_dask.errors import InputError
from ssel_dask.store.legacy.exports import upgraded
from ssel_dask.tables.cells.column import Column, Missing
from ssel_dask.tables.cells.values import read_values
from ssel_dask.tables.exports.form import ExportForm
from ssel_dask.tables.findings import sentences
from ssel_dask.tables.formats.sources import read_table
from ssel_dask.tables.readings import Reading
from tests.tables.helpers import NAN, load, new_rows, one_column, same, write


def read(folder, cells, known=None, missing=()):
    table = read_table("t", one_column(folder, cells), lambda _: ["x"], as_given=False)
    values = read_values(Column(table, "x", Missing(missing)), known, as_given=False)
    return values, " ".join(sentences(table.findings.notes) + sentences(table.findings.warnings))


def predicted(folder, training, cells):
    samples = load(one_column(folder, training), features="x")
    return new_rows(one_column(folder, cells), samples).features[0][1]


@pytest.mark.parametrize(
    ("training", "cells", "expected"),
    [
        (["0", "120", "300"], ["998", "999", "9999"], [998, 999, 9999]),
        (["0.1", "0.9"], ["-9", "-99", "-999"], [-9, NAN, NAN]),
        (["-60", "-10"], ["-99", "-9999"], [-99, NAN]),
        (["01/20/2024", "01/21/2024"], ["01.05.2024"], [45296]),
        (["01/20/2024", "01/21/2024"], ["01.05.2024", "01.20.2024"], [45296, 45311]),
        (["2024-01-20", "2024-01-21"], ["01.05.2024", "01/20/2024", "20/01/2024"], [45413, 45311, 45311]),
        (["true", "false"], ["TRUE", "0", "NA"], [1, 0, NAN]),
        (["1.5 m", "20 m"], ["3m", "4"], [3, 4]),
    ],
)
def test_new_cells_follow_training(tmp_path, training, cells, expected):
    same(predicted(tmp_path, training, cells)[:, 0], expected)


@pytest.mark.parametrize(
    ("training", "cells", "message"),
    [
        (["1", "2"], ["BDL", "<0.2"], "gives no detection limit. Write the limit"),
        (["2024-01-20", "2024-01-21"], ["01/05/2024", "01/20/2024"], "day or the month first"),
        (["01/20/2024", "01/21/2024"], ["01/05/2024", "20/01/2024"], "not a date with the month first"),
        (["1.5", "2000"], ["1.234", "2,5"], "write numbers differently"),
        (["1.5", "2000"], ["1,234", "2,5"], "decimal comma or a thousands separator"),
        (["1.5 m", "20 m"], ["3 ft"], "Write it in m"),
    ],
)
def test_neighbours_settle_nothing(tmp_path, training, cells, message):
    with pytest.raises(InputError, match=message):
        predicted(tmp_path, training, cells)


def test_a_row_shows_its_own_decimal_mark(tmp_path):
    samples = load(write(tmp_path, "a,b,y\n0.5,1.5,1\n700,2.5,2\n"))
    same(new_rows(write(tmp_path, "a;b\n1,234;0,5\n"), samples).features[0][1], [[1.234, 0.5]])
    same(new_rows(write(tmp_path, "a;b\n1,234;0.5\n"), samples).features[0][1], [[1234, 0.5]])


def test_a_lone_minus_is_the_category_of_training(tmp_path):
    same(predicted(tmp_path, ["+", "-", ""] * 2, ["-"]), [[0, 1, 0]])
    same(predicted(tmp_path, ["a", "-"] * 2, ["-", "+"]), [[0, 1], [0, 0]])


def test_a_reading_of_format_1_goes_by_its_range(tmp_path):
    stored = msgspec.convert(upgraded({"readings": [{"x": {"span": [0, 300]}}]})["readings"][0]["x"], Reading)
    values, told = read(tmp_path, ["998", "999"], stored)
    same(values.values, [998, NAN])
    assert "read as not measured: x (999)" in told


def test_a_stored_reading_keeps_its_codes_and_its_power_of_ten(tmp_path):
    same(read(tmp_path, ["999", "9999"], Reading(span=(0, 300), codes=(9999,)))[0].values, [999, NAN])
    same(read(tmp_path, ["1.5x10^6"], Reading(unit="x10^6"))[0].values, [1.5])


def test_format_2_keeps_its_steps():
    form = {
        "long": ["analyte", "value"],
        "qualifiers": [["value", "q"]],
        "joins": [["hole"]],
        "ignored": ["RL"],
    }
    steps = msgspec.convert(upgraded({"form": form, "readings": []})["form"], ExportForm)
    assert (
        " ".join(steps.flags())
        == "--long analyte,value --qualifier value=q --ignore RL --join JOINED1 --on hole"
    )


@pytest.mark.parametrize(
    ("known", "cell", "message"),
    [
        (Reading(span=(0, 9), codes=()), "-999", "read as not measured: x (-999)"),
        (Reading(), "77", "Read as not measured: '77'"),
        (Reading(), "n.a.", "Read as not measured: 'n.a.'"),
        (Reading(), "<4", "read as half of it"),
        (Reading(), ">4", "Above a limit"),
        (Reading(), "4 ± 1", "Uncertainties"),
        (Reading(), "4,5", "written with commas"),
        (Reading(limit=2), "BDL", "below the column's limit: x (2)"),
        (Reading(unit="m"), "4 m", "Units taken off the numbers: x (m)"),
        (Reading(comma_groups=True), "1,234", "read as thousands"),
        (Reading(negative_limits=True), "-4", "read as detection limits"),
        (Reading("boolean"), "true", "read as 1 and 0"),
        (Reading("date"), "2024-01-31", "count of days"),
        (Reading("category"), "n/a", "Read as not measured: 'n/a'"),
    ],
)
def test_conversions_are_told(tmp_path, known, cell, message):
    values, told = read(tmp_path, [cell], known, missing=["77"])
    assert message in told
    assert values.reading == known


CELLS = ["1,234", "1.234", "2,5", "2.5", "1.234,5", "<2", "BDL", "999", "-999", "-5", "true", "7", "3 m"]
DATES = ["01.05.2024", "01.20.2024", "01/05/2024", "20/01/2024", "2024-01-05", "45000"]
CASES = [
    *((Reading(span=(0, 300), codes=(), comma_groups=each), CELLS) for each in (None, True, False)),
    (Reading(comma_groups=False, point_groups=True, negative_limits=True, limit=2), CELLS),
    *((Reading("date", day_first=each), DATES) for each in (None, True, False)),
]


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.sampled_from(CASES), st.data())
def test_rows_that_are_read_together_read_the_same_alone(tmp_path_factory, case, data):
    (known, pool), folder = case, tmp_path_factory.mktemp("cells")
    cells = data.draw(st.lists(st.sampled_from(pool), min_size=2, max_size=3))
    try:
        together = read(folder, cells, known)[0].values
    except InputError:
        return
    same(together, np.concatenate([read(folder, [cell], known)[0].values for cell in cells]))
