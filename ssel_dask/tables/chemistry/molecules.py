"""SMILES, by RDKit: its two-dimensional descriptors, and counts of Morgan substructures."""

from collections.abc import Callable
from typing import Any

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import Descriptors, rdFingerprintGenerator, rdMolDescriptors

from ssel_dask.tables.chemistry.toolkits import Description

PACKAGE = "rdkit"
PROBES = (
    "CC1(C)S[C@@H]2[C@H](NC(=O)[C@H](N)c3ccc(O)cc3)C(=O)N2[C@H]1C(=O)O",
    "CCCc1nn(C)c2c(=O)[nH]c(-c3cc(S(=O)(=O)N4CCN(C)CC4)ccc3OCC)nc12",
    "COC(=O)C1=C(C)NC(C)=C(C(=O)OC)C1c1ccccc1[N+](=O)[O-]",
    "N#Cc1ccc(NC(=O)Nc2ncc(Br)s2)c(Cl)c1C(F)(F)F",
    "C#C[C@]1(O)CC[C@H]2[C@@H]3CCC4=CC(=O)CC[C@@H]4[C@H]3CC[C@@]21C",
    "[Na+].[O-]P(=O)(O)OC/C=C/c1ccc(-c2cn(CC3CO3)cn2)o1",
)
ENTRIES_PER_PROCESS = 500

_RADIUS = 2
_MOST_ATOMS = 1_000
"""Some descriptors take time cubic in the atoms."""
_LEFT_OUT = ("qed", "BCUT2D", "Ipc", "AvgIpc")
"""These take a third of the time and lower no error. Ipc also overflows on large molecules."""
# Groups that are charged near pH 7. Charge governs binding and permeation, and RDKit's logP ignores it.
_BASES = Chem.MolFromSmarts(
    "[$([NX3;+0;!$(N-[!#6;!#1]);!$(N-[#6;!X4])]),$([NX2;+0;!$(N-[!#6;!#1]);!$(N-C=O);!$(N-C#N)]=[CX3]-[NX3]),"
    "$([N+;!$(N~[O-]);!$(N=*)])]"
)
_ACIDS = Chem.MolFromSmarts(
    "[$([OX2H,OX1-][C,S,P]=O),$([nH,n-]1nnnc1),$([nH,n-]1nncn1),$([NH,N-](C=O)S(=O)=O)]"
)
_BASE_SHIFT, _ACID_SHIFT = 1.5, 3.0
"""How far a typical amine's pKa lies above 7.4, and a typical acid's below: what each takes from logP."""


def descriptor_names() -> list[str]:
    return list(_descriptors())


def parse(text: str) -> Any:
    options: Any = Chem.SmilesParserParams()
    # Otherwise "CC O" is ethane, named O.
    options.parseName = False
    with rdBase.BlockLogs():
        molecule = Chem.MolFromSmiles(text.strip(), options) if text.isascii() else None
    return molecule if molecule is not None and 0 < molecule.GetNumAtoms() <= _MOST_ATOMS else None


def describe(text: str) -> Description | None:
    molecule = _canonical(text)
    if molecule is None:
        return None
    with rdBase.BlockLogs(), np.errstate(all="ignore"):
        values = np.array([_value(function, molecule) for function in _descriptors().values()], np.float32)
    parts, counts = zip(*sorted(_substructures(molecule).items()), strict=True)
    values[~np.isfinite(values)] = np.nan
    return Description(values, np.array(parts, np.uint32), np.array(counts, np.float32))


def part_name(part: int, text: str) -> str:
    """The substructure as SMILES that starts at its central atom."""
    molecule, places = _canonical(text), rdFingerprintGenerator.AdditionalOutput()
    places.AllocateBitInfoMap()
    _substructures(molecule, places)
    centre, radius = places.GetBitInfoMap()[part][0]
    bonds = list(Chem.FindAtomEnvironmentOfRadiusN(molecule, radius, centre))
    ends = [molecule.GetBondWithIdx(bond) for bond in bonds]
    atoms = {centre, *(end.GetBeginAtomIdx() for end in ends), *(end.GetEndAtomIdx() for end in ends)}
    return Chem.MolFragmentToSmiles(
        molecule, sorted(atoms), bonds, rootedAtAtom=centre, allHsExplicit=True, isomericSmiles=False
    )


def _descriptors() -> dict[str, Callable[[Any], float]]:
    rdkits = {name: function for name, function in Descriptors.descList if not name.startswith(_LEFT_OUT)}
    return rdkits | {
        "NumBasicGroups": lambda molecule: len(molecule.GetSubstructMatches(_BASES)),
        "NumAcidicGroups": lambda molecule: len(molecule.GetSubstructMatches(_ACIDS)),
        "RoughLogD": _rough_log_d,
        "NumAromaticAtoms": _aromatic_atoms,
        "FractionAromatic": _per_atom(_aromatic_atoms),
        "TPSAPerAtom": _per_atom(rdMolDescriptors.CalcTPSA),
        "MolLogPPerAtom": _per_atom(_log_p),
    }


def _log_p(molecule: Any) -> float:
    return rdMolDescriptors.CalcCrippenDescriptors(molecule)[0]


def _rough_log_d(molecule: Any) -> float:
    is_base, is_acid = molecule.HasSubstructMatch(_BASES), molecule.HasSubstructMatch(_ACIDS)
    return _log_p(molecule) - _BASE_SHIFT * is_base - _ACID_SHIFT * is_acid


def _aromatic_atoms(molecule: Any) -> float:
    return sum(atom.GetIsAromatic() for atom in molecule.GetAtoms())


def _per_atom(descriptor: Callable[[Any], float]) -> Callable[[Any], float]:
    return lambda molecule: descriptor(molecule) / molecule.GetNumHeavyAtoms()


def _canonical(text: str) -> Any:
    """With its atoms in one order, so that no way of writing a molecule changes its values."""
    molecule = parse(text)
    return molecule and (parse(Chem.MolToSmiles(molecule)) or molecule)


def _value(descriptor: Callable[[Any], float], molecule: Any) -> float:
    try:
        return descriptor(molecule)
    except (ArithmeticError, LookupError, RuntimeError, ValueError):  # Such as a ratio to no heavy atoms.
        return np.nan


def _substructures(molecule: Any, places: Any = None) -> dict[int, int]:
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=_RADIUS)
    return generator.GetSparseCountFingerprint(molecule, additionalOutput=places).GetNonzeroElements()
