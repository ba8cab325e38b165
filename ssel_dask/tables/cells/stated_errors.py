"""The standard error in a cell such as ``5.1 ± 0.2``."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssel_dask.arrays import Floats
from ssel_dask.tables.cells.tokens import EXPONENT, token
from ssel_dask.tables.formats.table import distinct_texts
from ssel_dask.tables.readings import Reading

PLUS_MINUS = r"(?:±|\+/?[-−])"
_ERROR = rf"(?P<error>[.,]?[0-9][0-9.,]*{EXPONENT})"
_WITH_ERROR = rf"^(?P<value>[^±]*[^±\s(])\s*\(?\s*{PLUS_MINUS}\s*{_ERROR}\)?(?P<unit>.*)$"


def split_errors(text: pa.Array) -> tuple[pa.Array, pa.Array | None]:
    """The cells without their errors, and the errors if any cell has one."""
    if not pc.any(pc.match_substring_regex(text, PLUS_MINUS)).as_py():
        return text, None
    value, error, unit = pc.extract_regex(text, _WITH_ERROR).flatten()
    is_repeated = pc.equal(
        pc.replace_substring_regex(value, r"^.*[0-9.]\s*", ""), pc.utf8_trim_whitespace(unit)
    )
    unit = pc.if_else(is_repeated, "", unit)  # As in "45% ± 2%".
    rest = pc.binary_join_element_wise(value, unit, pa.scalar("", text.type))
    return pc.coalesce(rest, text), None if error.null_count == len(text) else error


def error_sizes(errors: pa.Array, reading: Reading) -> Floats:
    """NaN where a cell has none. ``1,234`` is read as the column's values are."""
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
