"""Column lists, and the escape of names in products."""

import pytest

from ssel_dask.errors import InputError
from ssel_dask.tables import match_responses, spreadsheet_safe
from tests.tables.helpers import load, write

KNOWN = ["Cd_ppm", "Cu_ppm", "Co", "CO", "Fe [%]", "Fe %", "1,2-DCE", "a*", "ab", "@home", "Dry mass"]


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        ("Co, Cd_ppm,", ["Co", "Cd_ppm"]),
        (["Cu_ppm", "*_ppm"], ["Cu_ppm", "Cd_ppm"]),
        ("*_PPM", ["Cd_ppm", "Cu_ppm"]),
        ("Fe [%]", ["Fe [%]"]),
        ("a*", ["a*"]),
        ("CO,1,2-DCE,ab", ["CO", "1,2-DCE", "ab"]),
        ("@home", ["@home"]),
        ("DRY  MASS", ["Dry mass"]),
        ((), []),
    ],
)
def test_match(patterns, expected):
    assert match_responses(patterns, KNOWN, "--log") == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_list_in_a_file(tmp_path, encoding):
    path = write(tmp_path, "1,2-DCE\r\n\r\n Co \r\n", "names.txt", encoding)
    assert match_responses(f"ab,@{path}", KNOWN, "--log") == ["ab", "1,2-DCE", "Co"]


def test_refused(tmp_path):
    with pytest.raises(InputError, match=r"--log: 'Cd_pm' is not one of the --responses\. .* 'Cd_ppm'"):
        match_responses("Cd_pm", KNOWN, "--log")
    with pytest.raises(InputError, match="Cannot read the list"):
        match_responses(f"@{tmp_path}/absent", KNOWN, "--log")


def test_many_names():
    names = [f"gene {number}" for number in range(10_000)]
    assert match_responses(",".join(names).upper(), names, "--log") == names


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-", "-x", "@SUM(A1)", "-1+2", "-inf"])
def test_formulas_are_escaped(text):
    assert spreadsheet_safe(text) == f"'{text}"


@pytest.mark.parametrize("text", ["", "007", "-1.5", "+3e-2", "a=b", "'x"])
def test_other_text_is_untouched(text):
    assert spreadsheet_safe(text) == text


def test_an_escaped_header_reads_back(tmp_path):
    assert load(write(tmp_path, "x,'-log P\n1,2\n"), "-log*").responses == ["-log P"]
