"""Chemical formulas, by pymatgen: each element's atomic fraction, and statistics of their properties."""

import re
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from pymatgen.core import Element

from ssel_dask.arrays import Floats
from ssel_dask.tables.chemistry.formula_text import amounts_of
from ssel_dask.tables.chemistry.toolkits import Description

PACKAGE = "pymatgen-core"
PROBES = ("Al0.5CoCrCuFeMnNi", "HfMoNbTaTiVWZr", "Ca5(PO4)3F", "Li2MgSiZnSnYLaBC", "AgBiGaPbPtSSeTeHNCl")
BATCH = 10_000

_PROPERTIES = {
    "atomic_mass": "mass",
    "mendeleev_no": "Mendeleev number",
    "row": "period",
    "group": "group",
    "X": "electronegativity",
    "atomic_radius": "radius",
    "molar_volume": "molar volume",
    "melting_point": "melting point",
    "ionization_energy": "ionisation energy",
    "electron_affinity": "electron affinity",
    "thermal_conductivity": "thermal conductivity",
    "youngs_modulus": "Young's modulus",
}
_ORBITALS = "spdf"
_STATISTICS = ("mean", "deviation")


def descriptor_names(costly: bool = False) -> list[str]:
    properties = [*_PROPERTIES.values(), *(f"{orbital} electrons" for orbital in _ORBITALS)]
    return ["elements", "mixing entropy", *(f"{each} {name}" for each in _STATISTICS for name in properties)]


def describe(text: str, descriptors: Sequence[str], standardise: bool) -> Description | None:
    amounts = amounts_of(text, standardise)
    if amounts is None:
        return None
    numbers, fractions = map(np.array, zip(*sorted(amounts.items()), strict=True))
    fractions = fractions / fractions.sum()
    properties = np.array([_properties(number) for number in numbers.tolist()])
    # An element that lacks a property is left out of that property's statistics.
    weights = fractions[:, None] * ~np.isnan(properties)
    with np.errstate(invalid="ignore"):
        weights /= weights.sum(axis=0)
    mean = (weights * np.nan_to_num(properties)).sum(axis=0)
    deviation = np.sqrt((weights * np.nan_to_num(properties - mean) ** 2).sum(axis=0))
    # Rounding alone must not make a property vary.
    deviation *= np.fmax.reduce(properties) > np.fmin.reduce(properties)
    entropy = fractions @ np.log(1 / fractions)
    values = dict(zip(descriptor_names(), [len(numbers), entropy, *mean, *deviation], strict=True))
    parts = dict(zip(numbers.tolist(), fractions.tolist(), strict=True))
    return Description([values[name] for name in descriptors], parts)


def part_name(part: int, text: str) -> str:
    return Element.from_Z(part).symbol


@cache
def _properties(number: int) -> Floats:
    element = Element.from_Z(number)
    with warnings.catch_warnings(action="ignore"):  # Each missing value warns.
        values = [_known(element, name) for name in _PROPERTIES]
    outer = re.findall(r"\d([spdf])(\d+)", _known(element, "electronic_structure") or "")
    electrons = [sum(int(count) for kind, count in outer if kind == orbital) for orbital in _ORBITALS]
    return np.array([np.nan if value is None else float(value) for value in [*values, *electrons]])


def _known(element: Element, name: str) -> Any:
    """pymatgen has no entry at all for some properties of the heaviest elements."""
    try:
        return getattr(element, name)
    except (LookupError, TypeError, ValueError):
        return None
