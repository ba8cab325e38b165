"""Which new rows are samples that the run was trained on, or that came before."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ssel_dask.arrays import Floats, Ints, Mask, evenly_spaced, positions
from ssel_dask.errors import some
from ssel_dask.events import Caution, Listener
from ssel_dask.features import FeatureMatrix
from ssel_dask.labels import Labels
from ssel_dask.predict.duplicates import DuplicateLookup
from ssel_dask.store import Store
from ssel_dask.tables import NewRows
from ssel_dask.tables.columns.keys import key_level, key_parts

_ROUNDING = 0.1
"""In deviations of a column: how far another export of the same sample may have moved it."""
_ROWS_FOR_DEVIATIONS = 2_000


class KnownSamples:
    """Get one from ``store.derived(KnownSamples)``."""

    def __init__(self, store: Store, last_iteration: int) -> None:
        self._inputs, self._duplicates = store.inputs, store.derived(DuplicateLookup, last_iteration)

    def by_key(self, rows: NewRows) -> Ints:
        """The training row with each row's key, however it is spelt, or -1. It may be another sample."""
        found = np.full(len(rows.keys), -1)
        for row in rows.keyed_rows:
            key = rows.keys[row]
            found[row] = (
                self._row_of[key] if key in self._row_of else self._row_like.get(self._level(key), -1)
            )
        return found

    def training_rows(self, rows: NewRows) -> Ints:
        """Each row's place in the run's table, or -1. Its features or its values must confirm a key."""
        named, alike, keyed = self.by_key(rows), self._alike(rows), rows.keyed_rows
        # A row with another key is a training sample only if its features are exactly equal.
        alike[keyed] = np.where(self._near(rows, alike, 0), alike, -1)[keyed]
        identical, close = self._values_agree(rows, named)
        confirmed = self._near(rows, named, 0) | identical | (close & self._near(rows, named, _ROUNDING))
        return np.where(confirmed, named, alike)

    def with_known_values(self, rows: NewRows, by_recipe: bool) -> Labels:
        """The rows' labels, and what the run knows of the same samples.

        With ``by_recipe``, a row without values stands for every training row that has its features.
        """
        assert rows.labels is not None
        found, records = self.training_rows(rows), self._inputs.training_records
        pairs = pd.DataFrame({"new": np.arange(len(found)), "old": found})[found >= 0]
        if by_recipe:
            blank = np.flatnonzero(~rows.labels.measured.any(axis=1) & (found < 0))
            wanted = pd.DataFrame({"new": blank, "digest": row_digests(rows)[blank]})
            pairs = pd.concat([pairs, wanted.merge(self._measured_recipes)[["new", "old"]]])
        places, cells = records.on_rows(pairs["old"].to_numpy())
        new, responses, known = (
            pairs["new"].to_numpy()[places],
            records.responses[cells],
            records.labels[cells],
        )
        gaps = ~rows.labels[new, responses].measured
        lower, upper = rows.labels.lower.copy(), rows.labels.upper.copy()
        lower[new[gaps], responses[gaps]], upper[new[gaps], responses[gaps]] = (
            known.lower[gaps],
            known.upper[gaps],
        )
        return Labels(lower, upper)

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return {self._inputs.keys[row]: int(row) for row in np.flatnonzero(self._inputs.training)}

    @cached_property
    def _row_like(self) -> dict[tuple[str, ...], int]:
        """Empty if the run's own keys tell such spellings apart, as a and A."""
        rows = {self._level(key): row for key, row in self._row_of.items()}
        return rows if len(rows) == len(self._row_of) else {}

    def _level(self, key: str) -> tuple[str, ...]:
        names = self._inputs.schema.key_names
        return tuple(map(key_level, key_parts(key, len(names)), names))

    def _alike(self, rows: NewRows) -> Ints:
        """The training row with each row's features and values, or -1."""
        assert rows.labels is not None
        inputs, keys = self._inputs, np.array(rows.keys, object)
        responses = np.flatnonzero(rows.labels.measured.any(axis=0))
        measured = inputs.substituted_lines(rows.labels.T[responses], responses).T
        found = np.full(len(keys), -1)
        for dataset, (places, features) in enumerate(rows.features):
            if (~np.isnan(measured[places])).any():
                new, old = self._duplicates.matches(dataset, features, responses, measured[places])
                new, own = places[new], inputs.datasets[dataset].rows[old]
                # Where many samples look alike, a new one may well equal an old one.
                same = self._unique[own] | (keys[new] == inputs.keys[own])
                found[new[same]] = own[same]
        return found

    def _near(self, rows: NewRows, found: Ints, deviations: float) -> Mask:
        """Whether no feature differs by more. A gap differs from nothing."""
        compared, apart = np.zeros((2, len(found)), bool)
        for index, (places, features) in enumerate(rows.features):
            dataset = self._inputs.datasets[index]
            old = positions(found[places], dataset.rows)
            if len(new := np.flatnonzero(old >= 0)):
                own = dataset.features[old[new]]
                allowed = deviations * self._deviations[index] + 1e-6 * np.abs(own)
                compared[places[new]] = True
                apart[places[new]] |= (np.abs(features[new] - own) > allowed).any(axis=1)
        return compared & ~apart

    def _values_agree(self, rows: NewRows, found: Ints) -> tuple[Mask, Mask]:
        """Whether the shared values are identical, one of them unique; and whether they are close."""
        assert rows.labels is not None
        records, named = self._inputs.training_records, np.flatnonzero(found >= 0)
        places, cells = records.on_rows(found[named])
        own, known = named[places], records.labels[cells].stated
        apart = np.abs(rows.labels[own, records.responses[cells]].stated - known)
        telling, differing, far = np.zeros((3, len(found)), bool)
        if not np.isnan(apart).all():
            values = self._values.iloc[cells]
            telling[own[(apart == 0) & values["rare"]]] = True
            differing[own[apart > 0]] = True
            far[own[apart > _ROUNDING * values["deviation"]]] = True
        return telling & ~differing, ~far

    @cached_property
    def _values(self) -> pd.DataFrame:
        records = self._inputs.training_records
        cells = pd.DataFrame({"response": records.responses, "value": records.labels.stated})
        deviations = cells.groupby("response")["value"].transform("std")
        return cells.assign(rare=~cells.duplicated(keep=False), deviation=deviations)

    @cached_property
    def _deviations(self) -> list[Floats]:
        sampled = (
            each.features[evenly_spaced(np.arange(len(each.rows)), _ROWS_FOR_DEVIATIONS)]
            for each in self._inputs.datasets
        )
        return [np.ma.masked_invalid(features).std(axis=0).filled(0) for features in sampled]

    @cached_property
    def _measured_recipes(self) -> pd.DataFrame:
        """Each training row that has values, and the digest of its features."""
        inputs = self._inputs
        digests = _digests([(each.rows, each.features) for each in inputs.datasets], inputs.rows)
        rows = np.flatnonzero(inputs.training_records.row_counts)
        return pd.DataFrame({"old": rows, "digest": digests[rows]})

    @cached_property
    def _unique(self) -> Mask:
        """The rows whose features no other measured row has."""
        unique = np.zeros(self._inputs.rows, bool)
        unique[self._measured_recipes.drop_duplicates("digest", keep=False)["old"]] = True
        return unique


class Repeats:
    """Samples that new rows hold more than once, as batches that overlap do. Is shown every chunk in turn."""

    def __init__(self) -> None:
        self._measured: dict[tuple[str, int], Ints] = {}
        self._repeated: dict[str, None] = {}

    def add(self, rows: NewRows) -> tuple[Mask, Mask]:
        """The rows whose key and features came before, and the cells (rows, responses) measured there."""
        assert rows.labels is not None
        measured, digests = rows.labels.measured, row_digests(rows).tolist()
        again, earlier = np.zeros(len(measured), bool), np.zeros_like(measured)
        for row in rows.keyed_rows:
            if (sample := (rows.keys[row], digests[row])) in self._measured:
                again[row], earlier[row, self._measured[sample]] = True, True
                self._repeated[rows.keys[row]] = None
            self._measured[sample] = np.flatnonzero(measured[row] | earlier[row])
        return again, earlier

    def report(self, listener: Listener) -> None:
        if self._repeated:
            listener(
                Caution(
                    f"Repeated keys count once, as first given ({len(self._repeated):,}): "
                    f"{some(self._repeated)}. If they are different samples, give each its own key."
                )
            )


def row_digests(rows: NewRows) -> Ints:
    """Equal for rows with equal features, to single precision."""
    return _digests(rows.features, len(rows.keys))


def _digests(datasets: Sequence[tuple[Ints, FeatureMatrix | Floats]], count: int) -> Ints:
    """A multiply-add hash, to which a zero adds nothing, so that sparse columns stay sparse."""

    def bits(values: Floats) -> Ints:
        raw = (np.nan_to_num(values, nan=-1e38).clip(-1e38, 1e38).astype(np.float32) + 0).view(np.uint32)
        return (raw ^ (raw >> 16)).astype(np.uint64)

    digests = np.zeros(count, np.uint64)
    for index, (rows, features) in enumerate(datasets):
        x = features if isinstance(features, FeatureMatrix) else FeatureMatrix.of(features)
        factors = np.random.default_rng(index).integers(2**64, size=x.shape[1], dtype=np.uint64)
        sparse = csr_array((bits(x.sparse.data), x.sparse.indices, x.sparse.indptr), x.sparse.shape)
        digests[rows] += bits(x.dense) @ factors[~x.is_sparse] + sparse @ factors[x.is_sparse]
    return digests
