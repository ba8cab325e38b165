"""SMILES, by RDKit: its two-dimensional descriptors, and counts of Morgan substructures."""

import re
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import Descriptors, rdFingerprintGenerator, rdMolDescriptors
from rdkit.Chem.MolStandardize import rdMolStandardize
from rdkit.Chem.SaltRemover import SaltRemover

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
BATCH = 500

_RADIUS = 2
_MOST_ATOMS = 1_000
"""Some descriptors take time cubic in the atoms."""
_COSTLY = re.compile("qed|BCUT2D|.*Ipc|BertzCT|BalabanJ|Chi|Kappa|Phi|SPS|FpDensityMorgan|.*EState|fr_")
"""These take three quarters of the time. Beside the substructures, they lower the error by under 0.5%."""
_SURFACE_BINS = re.compile(r"(PEOE_VSA|SMR_VSA|SlogP_VSA)(\d+)")
_SALTS, _SOLVENTS = SaltRemover(), rdMolStandardize.FragmentRemover(leave_last=False)
_UNCHARGER = rdMolStandardize.Uncharger()
_MAY_BE_A_SALT = re.compile(r"\.|[+-]\d*(:\d+)?\]|Li|Na|K|Mg|Ca")
_BONDED_CATION = Chem.MolFromSmarts("[Li,Na,K,Mg,Ca]-[O,N]")
"""A salt written with a bond. Other metals' bonds, as in cisplatin, are part of the molecule."""
_CARBON, _AROMATIC = Chem.MolFromSmarts("[#6]"), Chem.MolFromSmarts("a")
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


def descriptor_names(costly: bool = False) -> list[str]:
    return [name for name in _descriptors() if costly or not _COSTLY.match(name)]


def parse(text: str) -> Any:
    options: Any = Chem.SmilesParserParams()
    # Otherwise "CC O" is ethane, named O.
    options.parseName = False
    with rdBase.BlockLogs():
        molecule = Chem.MolFromSmiles(text.strip(), options) if text.isascii() else None
    return molecule if molecule is not None and 0 < molecule.GetNumAtoms() <= _MOST_ATOMS else None


def describe(text: str, descriptors: Sequence[str], standardise: bool) -> Description | None:
    molecule, stripped = _read(text, standardise)
    if molecule is None:
        return None
    with rdBase.BlockLogs(), np.errstate(all="ignore"):
        values = _values(molecule, descriptors)
    return Description(values, dict(sorted(_substructures(molecule).items())), stripped)


def part_name(part: int, text: str) -> str:
    """The substructure as SMILES that starts at its central atom."""
    molecule, places = _read(text, standardise=True)[0], rdFingerprintGenerator.AdditionalOutput()
    places.AllocateBitInfoMap()
    _substructures(molecule, places)
    centre, radius = places.GetBitInfoMap()[part][0]
    # RDKit can start a SMILES at a chosen atom only in a molecule of one fragment.
    members: list[tuple[int, ...]] = []
    fragments = Chem.GetMolFrags(molecule, asMols=True, fragsMolAtomMapping=members)
    molecule, centre = next(
        (each, own.index(centre)) for each, own in zip(fragments, members, strict=True) if centre in own
    )
    bonds = list(Chem.FindAtomEnvironmentOfRadiusN(molecule, radius, centre))
    ends = [molecule.GetBondWithIdx(bond) for bond in bonds]
    atoms = {centre, *(end.GetBeginAtomIdx() for end in ends), *(end.GetEndAtomIdx() for end in ends)}
    return Chem.MolFragmentToSmiles(
        molecule, sorted(atoms), bonds, rootedAtAtom=centre, allHsExplicit=True, isomericSmiles=False
    )


def _read(text: str, standardise: bool) -> tuple[Any, bool]:
    """The molecule, and whether fragments were stripped from it."""
    written = parse(text)
    if written is None:
        return None, False
    if standardise and not _MAY_BE_A_SALT.search(text):
        return written, False
    # Reading it again brings its rings and hydrogens up to date.
    molecule = parse(Chem.MolToSmiles(_parent(written) if standardise else written)) or written
    return molecule, molecule.GetNumHeavyAtoms() < written.GetNumHeavyAtoms()


def _parent(molecule: Any) -> Any:
    """Neutral, and without counter-ions and solvents. Mixtures and inorganic salts keep their parts."""
    if not molecule.HasSubstructMatch(_CARBON):
        return molecule
    with rdBase.BlockLogs():
        if molecule.HasSubstructMatch(_BONDED_CATION):
            molecule = rdMolStandardize.MetalDisconnector().Disconnect(molecule)
        if len(Chem.GetMolFrags(molecule)) > 1:
            molecule = _without_counter_ions(molecule)
        return _UNCHARGER.uncharge(molecule)


def _without_counter_ions(molecule: Any) -> Any:
    """RDKit lists the usual ones. Of the rest the largest stays, with any that forms no salt with it."""
    unlisted = _organic_fragments(_SALTS.StripMol(_SOLVENTS.remove(molecule), sanitize=False))
    largest, *others = unlisted or _organic_fragments(molecule)[:1]
    partners = [
        other for own, other in ((_BASES, _ACIDS), (_ACIDS, _BASES)) if largest.HasSubstructMatch(own)
    ]
    mixed = [
        each
        for each in others
        if not (Chem.GetFormalCharge(each) or any(map(each.HasSubstructMatch, partners)))
    ]
    return reduce(Chem.CombineMols, mixed, largest)


def _organic_fragments(molecule: Any) -> list[Any]:
    """The distinct ones, largest first."""
    fragments = Chem.GetMolFrags(molecule, asMols=True)
    by_text = {Chem.MolToSmiles(each): each for each in fragments if each.HasSubstructMatch(_CARBON)}
    return [by_text[text] for text in sorted(by_text, key=lambda text: (-by_text[text].GetNumAtoms(), text))]


def _values(molecule: Any, names: Sequence[str]) -> list[float]:
    # RDKit would compute a whole histogram of surface area again for each of its bins.
    histogram = cache(lambda family: getattr(rdMolDescriptors, f"{family}_")(molecule))
    functions = _descriptors()
    return [
        histogram(found[1])[int(found[2]) - 1]
        if (found := _SURFACE_BINS.fullmatch(name))
        else _value(functions[name], molecule)
        for name in names
    ]


def _descriptors() -> dict[str, Callable[[Any], float]]:
    return dict(Descriptors.descList) | {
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
    return len(molecule.GetSubstructMatches(_AROMATIC))


def _per_atom(descriptor: Callable[[Any], float]) -> Callable[[Any], float]:
    return lambda molecule: descriptor(molecule) / molecule.GetNumHeavyAtoms()


def _value(descriptor: Callable[[Any], float], molecule: Any) -> float:
    try:
        return descriptor(molecule)
    except (ArithmeticError, LookupError, RuntimeError, ValueError):  # Such as a ratio to no heavy atoms.
        return np.nan


def _substructures(molecule: Any, places: Any = None) -> dict[int, float]:
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=_RADIUS)
    return generator.GetSparseCountFingerprint(molecule, additionalOutput=places).GetNonzeroElements()
