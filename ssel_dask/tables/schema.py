"""What a run remembers of its tables, to read new rows the same way."""

from msgspec import Struct

from ssel_dask.tables.columns.encoding import Encoding, fit_encoding
from ssel_dask.tables.samples import Reading, Samples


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


def make_schema(samples: Samples) -> Schema:
    return Schema(
        key_name=samples.key_name,
        responses=list(samples.responses),
        missing=list(samples.missing),
        datasets=[dataset.name for dataset in samples.datasets],
        encodings=[fit_encoding(dataset, samples.training) for dataset in samples.datasets],
        readings=[dataset.readings for dataset in samples.datasets],
        numbered=samples.numbered,
    )
