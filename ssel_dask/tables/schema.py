"""What a run remembers of its tables, to read new rows the same way."""

from collections.abc import Iterable

import pandas as pd
from msgspec import Struct, field

from ssel_dask.tables.columns.encoding import Encoding, fit_encoding
from ssel_dask.tables.columns.keys import key_parts
from ssel_dask.tables.exports.form import ExportForm
from ssel_dask.tables.readings import Reading
from ssel_dask.tables.samples import Samples


class Schema(Struct, frozen=True):
    key_name: str
    responses: list[str]
    missing: list[str]
    datasets: list[str]
    encodings: list[Encoding]
    readings: list[dict[str, Reading]]
    """For each dataset, how its features and responses were read."""
    numbered: bool
    """Whether the keys are row numbers rather than a column."""
    key_columns: list[str] = field(default_factory=list)
    """Empty if ``key_name`` says it all."""
    form: ExportForm = field(default_factory=ExportForm)
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Of each yes/no or graded response, lowest first."""
    group: str | None = None
    """The column whose levels the folds kept whole."""
    known_levels: dict[str, list[str]] = field(default_factory=dict)
    """For a response, the features for whose new levels its scores do not hold."""

    @property
    def key_names(self) -> list[str]:
        return self.key_columns or [self.key_name]

    @property
    def units(self) -> dict[str, str]:
        """Of the responses whose unit is known."""
        units = {
            name: each.unit for readings in self.readings for name, each in readings.items() if each.unit
        }
        return {name: units[name] for name in self.responses if name in units}

    def key_frame(self, keys: Iterable[str]) -> pd.DataFrame:
        """The key's columns under their own names."""
        names = self.key_names
        if len(names) == 1:
            return pd.DataFrame({names[0]: pd.array(list(keys), "string")})
        return pd.DataFrame([key_parts(key, len(names)) for key in keys], columns=names, dtype="string")


def make_schema(samples: Samples) -> Schema:
    return Schema(
        key_name=samples.key_name,
        responses=list(samples.responses),
        missing=list(samples.missing),
        datasets=[dataset.name for dataset in samples.datasets],
        encodings=[fit_encoding(dataset, samples.training) for dataset in samples.datasets],
        readings=[dataset.readings for dataset in samples.datasets],
        numbered=not samples.key_columns,
        key_columns=samples.key_columns,
        form=samples.form,
        levels={
            name: reading.levels
            for dataset in samples.datasets
            for name, reading in dataset.readings.items()
            if reading.levels
        },
        group=samples.group_column,
        known_levels=samples.known_levels,
    )
