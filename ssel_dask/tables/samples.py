"""What the tables layer hands to the rest of the package."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.labels import LabelRecords, Labels
from ssel_dask.tables.chemistry.toolkits import Descriptions, Kind
from ssel_dask.tables.exports.form import ExportForm
from ssel_dask.tables.findings import Findings
from ssel_dask.tables.readings import Reading


class Summary(Struct):
    """What was understood, for the user to check before the fit."""

    lines: list[str]
    """Rows, roles, conversions and how often responses are measured. Short at any table size."""
    warnings: list[str]
    """What a careful analyst would point out."""


@dataclass
class Dataset:
    """One table of features."""

    name: str
    rows: Ints
    """Each of its rows' position in ``Samples``, ascending."""
    features: pd.DataFrame
    """One line per entry of ``rows``. Columns are float64 or categorical."""
    readings: dict[str, Reading] = field(default_factory=dict)
    """How its features and responses were read."""
    notations: dict[str, Kind] = field(default_factory=dict)
    """The categorical features that hold molecules or formulas, with their text as it was written."""
    descriptions: dict[str, Descriptions] = field(default_factory=dict)
    """Of those features' entries."""
    identifiers: list[str] = field(default_factory=list)
    """The columns that were left out because they name the rows."""


@dataclass
class Samples:
    """The keyed rows of all datasets, in order of first appearance."""

    key_name: str
    keys: list[str]
    lines: Ints
    """Each row's line in the first file that has it."""
    training: Mask
    responses: list[str]
    records: LabelRecords
    datasets: list[Dataset]
    groups: Ints | None
    summary: Summary
    missing: list[str]
    """The user's extra spellings of "not measured"."""
    fold_columns: dict[str, Ints] = field(default_factory=dict)
    """Each fold column's codes from 0. Prediction rows may hold -1."""
    key_columns: list[str] = field(default_factory=list)
    """Empty if the keys are row numbers."""
    left_out: dict[str, Ints] = field(default_factory=dict)
    """Codes of the columns that are no features, but whose values repeat as a group's do. A gap is -1."""
    form: ExportForm = field(default_factory=ExportForm)
    weights: Floats | None = None
    """How much each row counts. It is positive on training rows, and may be NaN on others."""
    aliases: dict[str, list[str]] = field(default_factory=dict)
    """Other columns that name the rows: identifiers, molecules and formulas."""
    join_texts: dict[str, list[str]] = field(default_factory=dict)
    """The joins' keys and the text that they added. Encoded features keep no rare level's name."""
    group_column: str | None = None
    """The one that ``groups`` keeps whole, whether it was named or found."""
    known_levels: dict[str, list[str]] = field(default_factory=dict)
    """For a response, the columns whose levels give most of its skill, and lie across the folds."""
    searched: bool = False
    """Whether replicates and groups have been looked for."""

    @property
    def training_records(self) -> LabelRecords:
        """With the training rows numbered from 0."""
        return self.records if self.training.all() else self.records.take(np.flatnonzero(self.training))


@dataclass
class NewRows:
    """A chunk of rows to predict."""

    keys: list[str]
    features: list[tuple[Ints, Floats]]
    """For each dataset of the run: which of these rows it has, and their encoded features.
    Empty until the rows are encoded."""
    labels: Labels | None = None
    """(rows, responses), if they were asked for."""
    keyed: Mask | None = None
    """The rows whose key names a sample. A row number does not, nor a key that lacks one of its columns."""
    frames: list[tuple[Ints, pd.DataFrame]] = field(default_factory=list)
    """Like ``features``, before they are encoded."""
    given: pd.DataFrame | None = None
    """With ``labels``: each feature, in a form that reads back the same from a CSV file."""
    groups: list[str] | None = None
    """With ``labels``: each row's text in the run's group column, if the table has that."""
    kept: pd.DataFrame | None = None
    """The input columns that were asked for, uninterpreted."""
    findings: Findings = field(default_factory=Findings)
    """What encoding noticed."""

    @property
    def keyed_rows(self) -> Ints:
        return np.empty(0, int) if self.keyed is None else np.flatnonzero(self.keyed)


def subset(samples: Samples, rows: Ints, training: Mask) -> Samples:
    """These distinct rows, in this order. ``training`` gives the new class of each."""
    rows = np.asarray(rows)
    return replace(
        samples,
        keys=[samples.keys[row] for row in rows],
        lines=samples.lines[rows],
        training=np.array(training, dtype=bool),
        records=samples.records.take(rows),
        weights=None if samples.weights is None else samples.weights[rows],
        aliases={name: [texts[row] for row in rows] for name, texts in samples.aliases.items()},
        join_texts={name: [texts[row] for row in rows] for name, texts in samples.join_texts.items()},
        datasets=[_dataset_subset(dataset, rows) for dataset in samples.datasets],
        groups=None if samples.groups is None else samples.groups[rows],
        fold_columns={name: codes[rows] for name, codes in samples.fold_columns.items()},
        left_out={name: codes[rows] for name, codes in samples.left_out.items()},
    )


def _dataset_subset(dataset: Dataset, rows: Ints) -> Dataset:
    present = np.flatnonzero(np.isin(rows, dataset.rows))
    features = dataset.features.iloc[np.searchsorted(dataset.rows, rows[present])]
    return replace(dataset, rows=present, features=features.reset_index(drop=True))
