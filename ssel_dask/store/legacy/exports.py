"""How formats 1 and 2 recorded the reading of their tables."""

from typing import Any

from ssel_dask.tables.cells.codes import TYPED_CODES, is_far_outside


def upgraded(schema: dict[str, Any]) -> dict[str, Any]:
    form = schema.get("form", {})
    sides = [{"role": "qualifier", "of": of, "column": column} for of, column in form.get("qualifiers", [])]
    steps = {
        "side_columns": {"sides": sides, "ignored": form.get("ignored", [])},
        "widening": {
            "columns": form.get("long", []),
            "unit_column": form.get("unit_column"),
            "analytes": form.get("analytes", []),
        },
        "joining": {"on": form.get("joins", [])},
        "negative_limits": form.get("negative_limits"),
    }
    readings = [{name: _with_codes(each) for name, each in own.items()} for own in schema["readings"]]
    return schema | {"form": steps, "readings": readings}


def _with_codes(reading: dict[str, Any]) -> dict[str, Any]:
    """Format 1 took every code that lay far outside the training values for a gap."""
    if reading.get("codes") is not None:
        return reading
    return reading | {"codes": [code for code in TYPED_CODES if is_far_outside(code, reading.get("span"))]}
