"""The standard error in a cell such as ``5.1 ± 0.2``."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssel_dask.arrays import Floats, Mask
from ssel_dask.tables.cells.tokens import EXPONENT, token
from ssel_dask.tables.formats.table import distinct_texts
from ssel_dask.tables.readings import Reading

PLUS_MINUS = r"(?:±|\+/?[-−])"
_ERROR = rf"(?P<error>[.,]?[0-9][0-9.,]*{EXPONENT})"
_WITH_ERROR = rf"^(?P<value>[^±]*[^±\s(])\s*\(?\s*{PLUS_MINUS}\s*{_ERROR}\)?(?P<unit>.*)$"


class StatedErrors(NamedTuple):
    text: pa.Array
    is_relative: Mask
    """Those that are percentages of their values."""
    may_be_relative: bool
    """Whether some such as ``45 ± 2%`` were read as ``45% ± 2%``."""


def split_errors(text: pa.Array, known: Reading | None) -> tuple[pa.Array, StatedErrors | None]:
    """The cells without their errors, and the errors if any cell has one."""
    if not pc.any(pc.match_substring_regex(text, PLUS_MINUS)).as_py():
        return text, None
    value, error, unit = pc.extract_regex(text, _WITH_ERROR).flatten()
    is_repeated = pc.equal(
        pc.replace_substring_regex(value, r"^.*[0-9.]\s*", ""), pc.utf8_trim_whitespace(unit)
    )
    unit = pc.if_else(is_repeated, "", unit)  # As in "45% ± 2%".
    in_percent = np.asarray(pc.match_substring_regex(unit, r"^\s*%\s*\)?$").fill_null(False))
    if known:
        is_unit = known.unit == "%"
    else:
        is_unit = bool(in_percent.any()) and _are_percentages(text, value.filter(in_percent))
    is_relative = in_percent & (not is_unit)
    unit = pc.if_else(is_relative, "", unit)
    rest = pc.binary_join_element_wise(value, unit, pa.scalar("", text.type))
    errors = StatedErrors(error, is_relative, is_unit and not known)
    return pc.coalesce(rest, text), None if error.null_count == len(text) else errors


def _are_percentages(cells: pa.Array, values: pa.Array) -> bool:
    """Not if a value before ``± 2%`` is over 100 or has a unit, or if another cell lacks the sign."""
    others = cells.filter(pc.invert(pc.match_substring(cells, "%")))
    if any(each.digits and not each.side for each in map(token, distinct_texts(others)[0])):
        return False
    return not any(each.unit or abs(each.value) > 100 for each in map(token, distinct_texts(values)[0]))


def error_sizes(errors: StatedErrors, values: Floats, reading: Reading) -> Floats:
    """In the values' unit, and NaN where a cell has none."""
    return _numbers(errors.text, reading) * np.where(errors.is_relative, np.abs(values) / 100, 1)


def _numbers(errors: pa.Array, reading: Reading) -> Floats:
    """``1,234`` is read as the column's values are."""
    if not reading.point_groups:
        with suppress(pa.ArrowInvalid):
            return pc.cast(errors, pa.float64()).to_numpy(zero_copy_only=False)
    groups = {"": False, ",": reading.comma_groups, ".": reading.point_groups}
    texts, codes = distinct_texts(errors)
    sizes = [
        each.value * (1000 if groups[each.ambiguous_mark] else 1) if each.digits else np.nan
        for each in map(token, texts)
    ]
    return np.array(sizes)[codes]
