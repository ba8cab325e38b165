"""Molecules and formulas as features."""

import pickle
import sys

import msgspec
import numpy as np
import pandas as pd
import pytest

from ssel_dask.errors import InputError
from ssel_dask.features import ColumnKind
from ssel_dask.store.codec import pack, unpack
from ssel_dask.tables import Schema, describing_on, make_schema
from ssel_dask.tables.chemistry import notation as notations
from ssel_dask.tables.chemistry import toolkits
from ssel_dask.tables.folds.replicates import replicate_sets
from tests.tables.helpers import load, matrix, new_rows, same, told

pytest.importorskip("rdkit")
pytest.importorskip("pymatgen.core")

MOLECULES = [
    core + "C" * length + end for core in ("c1ccccc1", "C1CCCCC1") for length in (1, 2, 3) for end in "NO"
]
FORMULAS = ["Fe2O3", "FeO", "Al2O3", "Al0.5CoCrFeNi", "CoCrNi"]


def loaded(entries, kind="smiles"):
    frame = pd.DataFrame(
        {"t": np.arange(len(entries)) % 2 / 2, "m": entries, "y": np.arange(len(entries)) / 3}
    )
    return load(frame, **{kind: "m"})


def encoded(samples, entries):
    values = new_rows(pd.DataFrame({"t": 0.5, "m": entries}), samples).features[0][1]
    return pd.DataFrame(values, columns=make_schema(samples).encodings[0].names)


def test_molecules_become_descriptors_and_counts():
    samples = loaded(MOLECULES)
    rows = encoded(samples, ["c1ccccc1CO", "OCC1=CC=CC=C1", "C1CCCCC1CO", "ClCCl"])
    assert rows["m: MolWt"].tolist() == pytest.approx([108.14, 108.14, 114.19, 84.93], abs=0.01)
    same(rows["m: [cH]"], [5, 5, 0, 0])
    assert rows.loc[3, "m: (other)"] >= 4
    assert rows.iloc[0].tolist() == pytest.approx(rows.iloc[1].tolist())
    same(rows.iloc[0], matrix(samples)[1])


@pytest.mark.parametrize(
    "bad", ["C1CC", "CC O", "C(C)(C)(C)(C)C", "Cé", "C" * 1001], ids=lambda text: text[:9]
)
def test_an_entry_that_cannot_be_parsed_loses_only_its_own_features(bad, capfd):
    values = matrix(loaded([*MOLECULES, bad, None]))
    same(values[:-2], matrix(loaded(MOLECULES)))
    assert np.isnan(values[-2:, 1:]).all() and not np.isnan(values[:, 0]).any()
    assert not capfd.readouterr().err


def test_groups_that_are_charged_near_neutral_ph():
    samples = loaded(
        ["CCN(C)C", "NC(=N)c1ccccc1", "CC(=O)O", "Cc1nnn[nH]1", "CC(=O)N", "Nc1ccccc1", "C[N+](=O)[O-]"]
    )
    rows = pd.DataFrame(matrix(samples), columns=make_schema(samples).encodings[0].names)
    same(rows["m: NumBasicGroups"], [1, 1, 0, 0, 0, 0, 0])
    same(rows["m: NumAcidicGroups"], [0, 0, 1, 1, 0, 0, 0])


def test_odd_molecules_are_described():
    rows = encoded(loaded(MOLECULES), ["[H][H]", "[Na+].[Cl-]", "*C", "[U]", "C[C@H](N)O |&1:1|"])
    assert rows["m: MolWt"].notna().all() and not np.isinf(rows).any(axis=None)


def test_a_wrong_column_is_refused():
    with pytest.raises(InputError, match=r"no training entry can be parsed \('granite'.*--smiles"):
        make_schema(loaded(["granite", "shale"]))


def test_other_spellings_and_mirror_images_share_a_fold():
    frame = pd.DataFrame({"m": [*MOLECULES, "OCc1ccccc1", "C[C@H](N)O", "C[C@@H](N)O"], "y": 1.0})
    same(replicate_sets(load(frame, smiles="m")), [*range(12), 1, 12, 12])


def test_formulas_become_fractions_and_statistics():
    rows = encoded(loaded(FORMULAS, "formula"), ["Fe2O3", "O6 Fe4", "Fe₂O₃", "(FeO)2O", "NiTi"])
    assert rows.loc[0, ["m: Fe", "m: O", "m: elements"]].tolist() == pytest.approx([0.4, 0.6, 2])
    assert rows.loc[0, "m: mean mass"] == pytest.approx(159.69 / 5, abs=0.01)
    same(rows[:4], [rows.iloc[0]] * 4)
    assert rows.loc[4, "m: (other)"] == 0.5


def amounts(text, standardise=True):
    from ssel_dask.tables.chemistry.formula_text import amounts_of

    return amounts_of(text, standardise)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        *((text, "CuSO9H10") for text in ("CuSO4·5H2O", "CuSO4.5H2O", "CuSO4 * 5 H2O", "CuSO4.5 H2O")),
        ("[Cu(H2O)4]SO4.H2O", "CuSO9H10"),
        ("CaSO4.0.5H2O", "CaSO4.5 H1"),
        ("Al2O3.2SiO2.2H2O", "Al2Si2O9H4"),
        ("3CaO.Al2O3", "Ca3Al2O6"),
        ("Fe0.5H2O", "Fe0.5 O H2"),
        ("Li1.2Mn0.54Ni0.13Co0.13O2", "Li1.2 Mn0.54 Ni0.13 Co0.13 O2"),
        ("Li1.2MnO2", "Li1.2 Mn O2"),
        ("YBa2Cu3O6.5", "Y Ba2 Cu3 O6.5"),
        ("H₂¹⁸O", "H2O"),
        ("(Ni40Pt60)95P5", "Ni38Pt57P5"),
        ("[(Fe0.5Co0.5)75B20Si5]96Nb4", "Fe36Co36B19.2Si4.8Nb4"),
        ("(CoCrNi)96Al4", "Co32Cr32Ni32Al4"),
        ("(GeTe)95(Sb2Te3)5", "Ge95Sb10Te110"),
        ("Ca5(PO4)3F", "Ca5P3O12F"),
    ],
)
def test_a_formula_is_read_as_a_chemist_means_it(text, meant):
    assert amounts(text) == pytest.approx(amounts(meant, standardise=False))


@pytest.mark.parametrize("text", ["Li3PO4.5SiO2", "(Ni40Pt60)80P5"])
def test_a_formula_with_two_readings_is_refused(text):
    with pytest.raises(InputError, match="Write"):
        loaded([*FORMULAS, text], "formula")


@pytest.mark.parametrize(
    "text", ["Ti-6Al-4V", "steel", "Xx2", "La1-xSrxMnO3", "Fe0", "Fe1e999", "12", "Fe³⁺", "(FeO", "FeO)"]
)
def test_what_is_no_formula(text):
    assert amounts(text) is None


def test_elements_with_unknown_properties_are_described():
    rows = encoded(loaded(FORMULAS, "formula"), ["BhO", "Og", "TsH"])
    assert rows.loc[0, "m: O"] == 0.5 and rows["m: mean mass"].notna().all()


@pytest.mark.parametrize(
    ("salt", "parent"),
    [
        ("c1ccccc1CN.OC(=O)C(F)(F)F", "c1ccccc1CN"),
        ("c1ccccc1C[NH3+].[Cl-].O", "c1ccccc1CN"),
        ("NCCO.Cc1ccc(cc1)S(=O)(=O)O", "NCCO"),
        ("c1ccccc1CCCCN.OC(=O)CCC(=O)O", "c1ccccc1CCCCN"),
        ("c1ccccc1CCC(=O)O.NC(CO)(CO)CO", "c1ccccc1CCC(=O)O"),
        ("[Ca+2].[O-]C(=O)c1ccncc1.[O-]C(=O)c1ccncc1", "OC(=O)c1ccncc1"),
        ("CC(=O)O[Na]", "CC(=O)O"),
    ],
)
def test_a_salt_has_its_parents_features(salt, parent):
    samples = loaded([*MOLECULES, salt, parent])
    same(*matrix(samples)[-2:, 1:])
    same(encoded(samples, [salt]), encoded(samples, [parent]))
    assert "Counter-ions" in told(samples)


def test_mixtures_and_inorganic_salts_keep_their_parts():
    entries = ["c1ccccc1CCN.c1ccncc1CO", "c1ccccc1CCCN.c1ccncc1CO", "[Na+].[Cl-]", "[K+].[Cl-]"]
    assert encoded(loaded(entries), entries)["m: MolWt"].round().tolist() == [230, 244, 58, 75]


def test_a_stored_notation_keeps_its_rule():
    """One that was fitted on salts as written, and on descriptors that no fit uses now."""
    stored = {"kind": "smiles", "descriptors": ["MolWt", "BertzCT"], "parts": [], "version": "", "probes": {}}
    notation, values = msgspec.convert(stored, notations.Notation), pd.Series(["CCN.Cl"])
    descriptors, parts = notation.columns(values, notation.describe(values))
    assert descriptors[0, 0] == pytest.approx(81.55, abs=0.01) and descriptors[0, 1] > 0
    assert parts.shape == (1, 1)


def test_substructures_are_sparse_and_the_rare_ones_are_folded(monkeypatch):
    totals = []
    for most in (3, 768):
        monkeypatch.setattr(notations, "MOST_PARTS", most)
        samples = loaded(MOLECULES)
        encoding = make_schema(samples).encodings[0]
        found = encoding.matrix(samples.datasets[0].features)
        same(found.is_sparse, encoding.kinds == ColumnKind.FINGERPRINT)
        assert len(np.unique(found.sparse.toarray(), axis=0)) == len(MOLECULES)
        totals.append(found.sparse.sum(axis=1))
    same(*totals)


def test_a_later_toolkit_that_computes_something_else_is_noticed(monkeypatch):
    from rdkit.Chem import Descriptors

    samples = loaded(MOLECULES)
    encoding = unpack(pack(make_schema(samples)), Schema)[0].encodings[0]
    features, before = samples.datasets[0].features, matrix(samples)
    same(encoding.transform(features), before)
    original = dict(Descriptors.descList)
    for changed in (original | {"TPSA": lambda molecule: 1.0}, {"MolWt": original["MolWt"]}):
        monkeypatch.setattr(Descriptors, "descList", list(changed.items()))
        with pytest.raises(InputError, match=r"differently\. Run pip install rdkit==\d"):
            encoding.transform(features)
    monkeypatch.undo()
    monkeypatch.setattr(toolkits.toolkit("smiles"), "_RADIUS", 1)
    with pytest.raises(InputError, match="substructures"):
        encoding.transform(features)


def test_another_version_that_computes_the_same_is_accepted():
    samples = loaded(FORMULAS, "formula")
    encoding = make_schema(samples).encodings[0]
    encoding.notations["m"] = msgspec.structs.replace(encoding.notations["m"], version="1")
    same(encoding.transform(samples.datasets[0].features), matrix(samples))


def test_each_entry_is_described_once_in_batches_that_a_cluster_can_run(monkeypatch):
    expected, seen = matrix(loaded(MOLECULES)), []

    def batch_map(function, batches):
        seen.extend(batches)
        return [pickle.loads(pickle.dumps(function))(batch) for batch in batches]

    monkeypatch.setattr(toolkits.toolkit("smiles"), "BATCH", 5)
    with describing_on(batch_map):
        same(matrix(loaded(MOLECULES * 2))[:12], expected)
    assert seen == [MOLECULES[:5], MOLECULES[5:10], MOLECULES[10:]]


def test_without_the_extra_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.delitem(sys.modules, "ssel_dask.tables.chemistry.molecules", raising=False)
    monkeypatch.setitem(sys.modules, "rdkit", None)
    with pytest.raises(InputError, match=r'--smiles needs the chem extra.*pip install "\.\[chem\]"'):
        make_schema(loaded(MOLECULES))
