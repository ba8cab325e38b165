"""Chemical formulas, by pymatgen: each element's atomic fraction, and statistics of their properties."""

import re
import unicodedata
import warnings
from functools import cache

import numpy as np
from pymatgen.core import Composition, Element

from ssel_dask.arrays import Floats
from ssel_dask.tables.chemistry.toolkits import Description

PACKAGE = "pymatgen-core"
PROBES = ("Al0.5CoCrCuFeMnNi", "HfMoNbTaTiVWZr", "Ca5(PO4)3F", "Li2MgSiZnSnYLaBC", "AgBiGaPbPtSSeTeHNCl")
ENTRIES_PER_PROCESS = 20_000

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
# Water of crystallisation is often written with a full stop, which would pass for a decimal point.
_HYDRATE = re.compile(r"\.(?=(\d+(\.\d+)?)?H2O$)")
_ADDUCT = re.compile(r"[·•∙⋅*]\s*([\d.]*)([^·•∙⋅*]+)")


def descriptor_names() -> list[str]:
    properties = [*_PROPERTIES.values(), *(f"{orbital} electrons" for orbital in _ORBITALS)]
    return ["elements", "mixing entropy", *(f"{each} {name}" for each in _STATISTICS for name in properties)]


def parse(text: str) -> dict[int, float] | None:
    """The amount of each element, by atomic number."""
    text = _HYDRATE.sub("·", unicodedata.normalize("NFKC", text).strip(), count=1)
    try:
        composition = Composition(_ADDUCT.sub(r"(\2)\1", text), strict=True).get_el_amt_dict()
    except ValueError:
        return None
    amounts = {Element(symbol).Z: amount for symbol, amount in composition.items()}
    return amounts if 0 < sum(amounts.values()) < np.inf else None


def describe(text: str) -> Description | None:
    amounts = parse(text)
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
    values = np.concatenate([[len(numbers), entropy], mean, deviation])
    return Description(values.astype(np.float32), numbers.astype(np.uint32), fractions.astype(np.float32))


def part_name(part: int, text: str) -> str:
    return Element.from_Z(part).symbol


@cache
def _properties(number: int) -> Floats:
    element = Element.from_Z(number)
    with warnings.catch_warnings(action="ignore"):  # Each missing value warns.
        values = [getattr(element, name) for name in _PROPERTIES]
    outer = re.findall(r"\d([spdf])(\d+)", element.electronic_structure)
    electrons = [sum(int(count) for kind, count in outer if kind == orbital) for orbital in _ORBITALS]
    return np.array([np.nan if value is None else float(value) for value in [*values, *electrons]])
