"""Molecules and formulas as features."""

import subprocess
import sys

import msgspec
import numpy as np
import pandas as pd
import pytest

from ssel_dask.errors import InputError
from ssel_dask.store.codec import pack, unpack
from ssel_dask.tables import Schema, make_schema
from ssel_dask.tables.chemistry import toolkits
from ssel_dask.tables.chemistry.notation import fit_notation
from ssel_dask.tables.folds.replicates import replicate_sets
from tests.tables.helpers import load, matrix, new_rows, same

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
    same(rows.iloc[0], rows.iloc[1])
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


@pytest.mark.parametrize("text", ["CuSO4·5H2O", "CuSO4.5H2O", "CuSO4 * 5 H2O", "[Cu(H2O)4]SO4.H2O"])
def test_hydrates(text):
    assert toolkits.toolkit("formula").parse(text) == {29: 1, 16: 1, 8: 9, 1: 10}


@pytest.mark.parametrize("text", ["Ti-6Al-4V", "steel", "Xx2", "La1-xSrxMnO3", "Fe0", "Fe1e999", "12"])
def test_what_is_no_formula(text):
    assert toolkits.toolkit("formula").describe(text) is None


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
    values = pd.Series(FORMULAS)
    notation = fit_notation("formula", values)[0]
    same(msgspec.structs.replace(notation, version="1").transform(values), notation.transform(values))


def test_each_distinct_entry_is_computed_once(monkeypatch):
    tools, seen = toolkits.toolkit("formula"), []
    describe = tools.describe
    monkeypatch.setattr(tools, "describe", lambda text: seen.append(text) or describe(text))
    for _ in range(2):
        matrix(loaded(["Ag7Au", "AgAu7"] * 3, "formula"))
    assert [text for text in seen if text not in tools.PROBES] == ["Ag7Au", "AgAu7"]


def test_processes_give_the_same_values_and_need_no_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from ssel_dask.tables.chemistry import molecules, toolkits\n"
        "molecules.ENTRIES_PER_PROCESS = 6\n"
        f"print([each.descriptors.tobytes() for each in toolkits.describe_all('smiles', {MOLECULES})])"
    )
    expected = [each.descriptors.tobytes() for each in toolkits.describe_all("smiles", MOLECULES)]
    assert subprocess.check_output([sys.executable, script], text=True) == f"{expected}\n"


def test_without_the_extra_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.delitem(sys.modules, "ssel_dask.tables.chemistry.molecules", raising=False)
    monkeypatch.setitem(sys.modules, "rdkit", None)
    with pytest.raises(InputError, match=r'--smiles needs the chem extra.*pip install "\.\[chem\]"'):
        make_schema(loaded(MOLECULES))
