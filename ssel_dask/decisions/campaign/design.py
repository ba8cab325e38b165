"""Candidates drawn from ranges, choices and mixtures.

Every point of a unit cube stands for a valid recipe, so the search is done in the cube.
"""

import hashlib
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy.stats import qmc

from ssel_dask.arrays import Floats, evenly_spaced
from ssel_dask.decisions.campaign.mixtures import Mixture, evident_mixtures
from ssel_dask.decisions.recipes import CATEGORY, NUMBER, feature_kinds, own_recipes
from ssel_dask.errors import InputError, nearest, some
from ssel_dask.store import Store
from ssel_dask.tables import Schema, Tables
from ssel_dask.tables.columns.keys import SEPARATOR
from ssel_dask.tables.columns.names import Names, entries
from ssel_dask.tables.formats.sources import read_table
from ssel_dask.tables.given import given_tables

Vary: TypeAlias = Mapping[str, Any] | Sequence[str] | str | None
Sums: TypeAlias = Mapping[Any, float] | Sequence[str] | str | None

_FEWEST_DRAWN, _MOST_DRAWN, _DRAWN_AROUND = 2**10, 2**14, 2**9
_USUAL_ROWS = 2_000


class Range(NamedTuple):
    low: float
    high: float


class DesignSpace:
    """Each row of ``table``, if there is one, is tried with the varied features."""

    def __init__(self, store: Store, vary: Vary, sums: Sums, table: Tables | None) -> None:
        self._schema = schema = store.inputs.schema
        self._kinds = feature_kinds(schema)
        self._varied = _read_vary(vary, schema)
        self._mixtures = _read_sums(sums, self._kinds)
        for parts, whole in self._mixtures:
            self._varied |= {part: Range(0, whole) for part in parts if part not in self._varied}
        fixed = [name for name in self._kinds if name not in self._varied]
        self._bases = pd.DataFrame(index=[0]) if table is None else _read_bases(table, fixed)
        recipes = own_recipes(store, evenly_spaced(np.flatnonzero(store.inputs.training), _USUAL_ROWS))
        self.held = _usual(recipes, self._kinds, [name for name in fixed if name not in self._bases])
        """The features that nothing sets, at their usual values."""
        summed = {part for each in self._mixtures for part in each.parts}
        numbers = [name for name, kind in self._kinds.items() if kind == NUMBER and name not in summed]
        self.unstated = evident_mixtures(recipes[numbers])
        """The training rows' mixtures that no ``--sum`` names."""
        self.balancing: dict[str, float] = {}
        """Their parts that nothing sets, at their usual values. They are scaled to make up the total."""
        for parts, _ in self.unstated:
            self.balancing |= {part: self.held.pop(part) for part in parts if part in self.held}
        self._points: dict[str, Floats] = {}
        self._random = np.random.default_rng(0)

    def spread(self, picks: int) -> pd.DataFrame:
        """Every combination if they are few, or else a Sobol sequence."""
        sizes = [
            len(self._bases),
            *(math.inf if isinstance(v, Range) else len(v) for v in self._varied.values()),
        ]
        if math.prod(sizes) <= _MOST_DRAWN:
            points = np.array(list(itertools.product(*((np.arange(size) + 0.5) / size for size in sizes))))
        else:
            count = min(max(8 * picks, _FEWEST_DRAWN), _MOST_DRAWN)
            points = qmc.Sobol(len(sizes), seed=0).random_base2(math.ceil(math.log2(count)))
        if (recipes := self._new_recipes(points)).empty:
            mixtures = [*self._mixtures, *self.unstated]
            sums = some(f"{','.join(parts)} sum to {whole:g}" for parts, whole in mixtures)
            raise InputError(f"No values within --vary make {sums}. Widen a part's range.")
        return recipes

    def around(self, keys: list[str], step: float) -> pd.DataFrame:
        """Random steps from these recipes. One that leaves a range stops at its end, so ends are tried."""
        if not keys:
            return pd.DataFrame()
        starts = np.array([self._points[key] for key in keys])[np.arange(_DRAWN_AROUND) % len(keys)]
        moved = self._random.random(starts.shape) < 0.5
        return self._new_recipes((starts + moved * self._random.normal(0, step, starts.shape)).clip(0, 1))

    def _new_recipes(self, points: Floats) -> pd.DataFrame:
        """Indexed by a key made from the recipe, so no later round reuses it."""
        shares = dict(zip(self._varied, points.T[1:], strict=True))
        columns = {name: _values(options, shares[name]) for name, options in self._varied.items()}
        valid = np.ones(len(points), bool)
        for parts, whole in self._mixtures:
            ranges = {part: each for part in parts if isinstance(each := self._varied[part], Range)}
            rest = whole - sum((columns[part] for part in parts if part not in ranges), np.zeros(len(points)))
            columns |= _mixed(ranges, shares, rest)
            valid &= np.isclose(sum(columns[part] for part in parts), whole, rtol=1e-9)
        bases = self._bases.iloc[_values(range(len(self._bases)), points[:, 0])].reset_index(drop=True)
        recipes = pd.concat([bases, pd.DataFrame(columns | self.held, index=bases.index)], axis=1)
        for parts, whole in self.unstated:
            if usual := {part: self.balancing[part] for part in parts if part in self.balancing}:
                given = recipes[[part for part in parts if part not in usual]]
                left = whole - given.apply(pd.to_numeric, errors="coerce").sum(axis=1).to_numpy(float).round(
                    12
                )
                valid &= left >= 0
                recipes = recipes.assign(**_in_proportion(usual, left, _decimals(Range(0, whole)) + 2))
        recipes = recipes[list(self._kinds)]
        digests = (
            hashlib.sha256(repr(row).encode()).hexdigest() for row in recipes.to_numpy(object).tolist()
        )
        names = [SEPARATOR.join([f"new-{digest[:8]}"] * len(self._schema.key_names)) for digest in digests]
        new = []
        for row in np.flatnonzero(valid):
            if names[row] not in self._points:
                self._points[names[row]] = points[row]
                new.append(row)
        return recipes.iloc[new].set_axis([names[row] for row in new])


def _values(options: Range | Sequence[Any], shares: Floats) -> np.ndarray:
    if isinstance(options, Range):
        values = options.low + shares * (options.high - options.low)
        return values.round(_decimals(options)).clip(*options)
    return np.array(options)[np.minimum((shares * len(options)).astype(int), len(options) - 1)]


def _decimals(options: Range) -> int:
    """A range has some hundreds of steps, so that a recipe can be weighed out."""
    return 2 - math.floor(math.log10(options.high - options.low))


def _mixed(ranges: dict[str, Range], shares: dict[str, Floats], rest: Floats) -> dict[str, Floats]:
    """Parts that use up ``rest``, by stick-breaking: uniform on the simplex, unless their ranges bind."""
    parts, found = sorted(ranges, key=lambda part: ranges[part].high - ranges[part].low), {}
    for place, part in enumerate(parts):
        later = [ranges[each] for each in parts[place + 1 :]]
        own, spare = ranges[part], rest - sum(each.low for each in later)
        low, high = np.maximum(own.low, rest - sum(each.high for each in later)), np.minimum(own.high, spare)
        # What the part leaves of the spare amount has a density that rises as a power.
        power = max(len(later), 1)
        most, least = (np.maximum(spare - end, 0) ** power for end in (low, high))
        value = spare - (most + shares[part] * (least - most)) ** (1 / power)
        found[part] = value.round(_decimals(own)).clip(low, high).clip(*own).round(12)
        rest = rest - found[part]
    return found


def _in_proportion(usual: dict[str, float], total: Floats, decimals: int) -> dict[str, Floats]:
    """The largest part takes up what rounding leaves."""
    *minor, major = sorted(usual, key=usual.__getitem__)
    parts = {part: (total * usual[part] / (sum(usual.values()) or 1)).round(decimals) for part in minor}
    return parts | {major: (total - sum(parts.values())).round(12)}


def _read_bases(tables: Tables, features: list[str]) -> pd.DataFrame:
    """As text, which is read with the rest of each recipe."""
    parts = []
    for given in given_tables(tables):
        table = read_table(given.label, given.source, lambda _: features, as_given=False)
        if not (own := table.index.find(features)) or not len(table):
            raise InputError(f"{table.source} sets no feature that --vary leaves. Give one of them alone.")
        parts.append(pd.DataFrame({name: table.text(column).to_pylist() for name, column in own.items()}))
    return pd.concat(parts).drop_duplicates()


def _usual(recipes: pd.DataFrame, kinds: dict[str, str], names: list[str]) -> dict[str, Any]:
    """The median of a number, and the commonest level of a category."""
    usual = {}
    for name in names:
        if name not in recipes:
            raise InputError(
                f"The candidates need a {name}. Give a table of them, or --vary {name}=FIRST,SECOND."
            )
        values = recipes[name].dropna()
        if kinds[name] == CATEGORY:
            usual[name] = next(iter(values.mode()), None)
        else:
            usual[name] = values.quantile(0.5, interpolation="lower")
    return usual


def _feature(written: str, kinds: dict[str, str], option: str) -> str:
    if not (found := Names(kinds).find([written.strip()])):
        raise InputError(f"{option}: {written!r} is not one of the run's features.{nearest(written, kinds)}")
    return found[written.strip()]


def _read_vary(vary: Vary, schema: Schema) -> dict[str, Range | list[Any]]:
    """In a dict, a tuple is a range and a list holds choices."""
    kinds, varied = feature_kinds(schema), {}
    for written, given in (
        vary.items() if isinstance(vary, Mapping) else (_split(e, kinds) for e in entries(vary))
    ):
        if (name := _feature(str(written), kinds, "--vary")) in varied:
            raise InputError(f"--vary names {name} twice. Give one range, or one list of choices.")
        if isinstance(given, str):
            is_range = kinds[name] == NUMBER and ":" in given
            given = tuple(given.split(":")) if is_range else [each.strip() for each in given.split(",")]
        varied[name] = _numbers(name, given) if kinds[name] == NUMBER else _words(name, given, schema)
    return varied


def _split(entry: str, kinds: dict[str, str]) -> tuple[str, str]:
    """A name may hold an equals sign, and so may a SMILES."""
    cuts = [(entry[:at], entry[at + 1 :]) for at, character in enumerate(entry) if character == "="]
    if not cuts:
        raise InputError(f"--vary {entry} gives no values. Write NAME=LOW:HIGH, or NAME=a,b,c.")
    return next((cut for cut in cuts if Names(kinds).like(cut[0].strip())), cuts[0])


def _numbers(name: str, given: Any) -> Range | list[Any]:
    numbers = pd.to_numeric(pd.Series(entries(given), dtype=object), errors="coerce").astype(float).tolist()
    is_range = isinstance(given, tuple)
    if (
        not numbers
        or not np.isfinite(numbers).all()
        or (is_range and (len(numbers) != 2 or numbers != sorted(numbers)))
    ):
        raise InputError(
            f"--vary {name}: give a range LOW:HIGH with the lower end first, or numbers such as 1,2,5."
        )
    return Range(*numbers) if is_range and numbers[0] < numbers[1] else list(dict.fromkeys(numbers))


def _words(name: str, given: Any, schema: Schema) -> list[Any]:
    words = list(dict.fromkeys(entries(given)))
    if not words or not all(words):
        raise InputError(f"--vary {name}: give its choices, as in {name}=a,b,c.")
    for one_hot in (each.one_hots[name] for each in schema.encodings if name in each.one_hots):
        if unknown := np.array(words)[one_hot.positions(pd.Series(words)) == one_hot.width].tolist():
            raise InputError(f"--vary {name}: the run knows {some(one_hot.levels)}, and not {some(unknown)}.")
    return words


def _read_sums(sums: Sums, kinds: dict[str, str]) -> list[Mixture]:
    given = sums.items() if isinstance(sums, Mapping) else (e.rpartition("=")[::2] for e in entries(sums))
    mixtures: list[Mixture] = []
    for written, number in given:
        parts = list(Names(kinds).select(written, "--sum"))
        whole = float(pd.to_numeric(str(number), errors="coerce"))
        if len(parts) < 2 or not 0 < whole < math.inf or any(kinds[part] != NUMBER for part in parts):
            raise InputError(
                "--sum needs two or more numeric features and a positive total, as in A,B,C=100."
            )
        if shared := [part for each in mixtures for part in each.parts if part in parts]:
            raise InputError(
                f"{some(shared)} is in two of --sum. Keep one, and bound the other's parts with --vary."
            )
        mixtures.append(Mixture(parts, whole))
    return mixtures
