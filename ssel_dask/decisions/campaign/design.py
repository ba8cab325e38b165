"""Candidates drawn from ranges, choices and mixtures.

Every point of a unit cube stands for a valid recipe, so the search is done in the cube.
"""

import hashlib
import itertools
import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy

from ssel_dask.arrays import Floats, evenly_spaced
from ssel_dask.decisions.campaign.goal import FeatureTerm
from ssel_dask.decisions.campaign.joins import Join, commonest_key, joins_of, recipes_with_keys
from ssel_dask.decisions.campaign.mixtures import evident_mixtures
from ssel_dask.decisions.campaign.varying import Range, Sums, Vary, narrowed, read_sums, read_vary
from ssel_dask.decisions.recipes import BOOLEAN, CATEGORY, NUMBER, STRUCTURE, features_of, new_key
from ssel_dask.errors import InputError, some
from ssel_dask.store import Store
from ssel_dask.tables import Tables
from ssel_dask.tables.formats.sources import read_table
from ssel_dask.tables.given import given_tables

_FEWEST_DRAWN, _MOST_DRAWN, _DRAWN_AROUND = 2**10, 2**14, 2**9
_USUAL_ROWS = 2_000


class DesignSpace:
    """Each row of ``table``, if there is one, is tried with the varied features."""

    def __init__(
        self, store: Store, vary: Vary, sums: Sums, table: Tables | None, terms: Sequence[FeatureTerm] = ()
    ) -> None:
        """``terms`` are the goal's conditions on features."""
        self._schema, self._features = store.inputs.schema, features_of(store)
        self._varied, self._mixtures = read_vary(vary, self._features), read_sums(sums, self._features)
        for parts, whole in self._mixtures:
            self._varied |= {part: Range(0, whole) for part in parts if part not in self._varied}
        for term in (term for term in terms if term.name in self._varied):
            self._varied[term.name] = narrowed(self._varied[term.name], term)
        joins = joins_of(store)
        for join in joins:
            join.refuse_varied(self._varied, self._features)
        columns = self._features | {name: each for join in joins for name, each in join.on.items()}
        fixed = [name for name in columns if name not in self._varied]
        self._bases = pd.DataFrame(index=[0]) if table is None else _read_bases(table, fixed)
        unset = [name for name in fixed if name not in self._bases]
        self.joins = _needed(joins, unset, self._features)
        recipes = recipes_with_keys(store, evenly_spaced(np.flatnonzero(store.inputs.training), _USUAL_ROWS))
        self.held = self._held(recipes, unset, terms)
        """The columns that nothing sets, at their usual values."""
        numbers = [name for name, feature in self._features.items() if feature.kind == NUMBER]
        self.unstated = [
            found
            for found in evident_mixtures(recipes[numbers])
            if not any({*found.parts} <= {*stated.parts} for stated in self._mixtures)
        ]
        """The training rows' mixtures that no ``--sum`` covers."""
        self.balancing: dict[str, float] = {}
        """Their parts that nothing sets, at their usual values. They are scaled to make up the total."""
        for parts, _ in self.unstated:
            self.balancing |= {part: self.held.pop(part) for part in parts if part in self.held}
        self._points: dict[str, Floats] = {}
        self._random = np.random.default_rng(0)

    def _held(self, recipes: pd.DataFrame, unset: list[str], terms: Sequence[FeatureTerm]) -> dict[str, Any]:
        joined = [name for join in self.joins for name in join.names]
        held = [name for name in unset if name not in joined]
        # A joined feature meets its condition by way of its key, if that is held too.
        adjustable = set(held)
        for join in self.joins:
            adjustable.update(join.names if {*join.on} <= adjustable else ())
        usual = _meeting(recipes, [term for term in terms if term.name in adjustable])
        values = {name: self._usual(usual, name) for name in held if name in self._features}
        key = [name for name in held if any(name in join.on for join in self.joins)]
        return values | commonest_key(usual, key, joined) if key else values

    def _usual(self, recipes: pd.DataFrame, name: str) -> Any:
        """The median of a number, and the commonest level of a category."""
        if self._features[name].kind == STRUCTURE:
            raise InputError(
                f"The candidates need a {name}. Give a table of them, or --vary {name}=FIRST,SECOND."
            )
        values = recipes[name].dropna()
        if self._features[name].kind in (CATEGORY, BOOLEAN):
            return next(iter(values.mode()), None)
        return values.quantile(0.5, interpolation="lower")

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
            points = scipy.stats.qmc.Sobol(len(sizes), seed=0).random_base2(math.ceil(math.log2(count)))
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
        for join in self.joins:
            recipes = join.added_to(recipes)
        for parts, whole in self.unstated:
            if usual := {part: self.balancing[part] for part in parts if part in self.balancing}:
                given = (self._features[part].read(recipes[part]) for part in parts if part not in usual)
                left = (whole - sum((each.fillna(0) for each in given), np.zeros(len(points)))).round(12)
                valid &= np.asarray(left >= 0)
                recipes = recipes.assign(**_in_proportion(usual, left, _decimals(Range(0, whole)) + 2))
        recipes = recipes[list(self._features)]
        names = [
            new_key(self._schema, hashlib.sha256(repr(row).encode()).hexdigest()[:8])
            for row in recipes.to_numpy(object).tolist()
        ]
        new = []
        for row in np.flatnonzero(valid):
            if names[row] not in self._points:
                self._points[names[row]] = points[row]
                new.append(row)
        return recipes.iloc[new].set_axis([names[row] for row in new])


def _needed(joins: list[Join], unset: list[str], features: Collection[str]) -> list[Join]:
    """Each with just the ``unset`` columns that are features, or the key of a later one."""
    needed: list[Join] = []
    for join in reversed(joins):
        wanted = {*features, *(name for later in needed for name in later.on)}.intersection(unset)
        if (join := join.only(wanted)).names:
            needed.insert(0, join)
    return needed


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


def _meeting(recipes: pd.DataFrame, terms: list[FeatureTerm]) -> pd.DataFrame:
    for term in terms:
        if (recipes := recipes[term.holds(recipes[term.name])]).empty:
            raise InputError(
                f"No training row meets the goal's conditions on {some({each.name: 0 for each in terms})}, "
                f"so {term.name} has no usual value. Set it with --vary {term.name}=VALUES."
            )
    return recipes
