"""What reading points out, and that its remedies work."""

import numpy as np
import pandas as pd
import pytest

from tests.tables.helpers import features, load, told, told_of_new_rows, write

RANDOM = np.random.default_rng(0)
SITES = pd.DataFrame({"id": [f"s{row}" for row in range(60)], "east": RANDOM.random(60)})
WIDE = SITES[["id"]].assign(**{name: RANDOM.random(60) for name in ("Cd", "Zn", "org C")})
LONG = {"long": "analyte,value"}
LIMITED = pd.DataFrame({"Fe": [5.1, 8.6, 2.2], "Cu": [48.3, 35, 90], "rel": ["=", "<", "="]})
UNQUALIFIED = "Limits are read as values"


def melted(wide):
    return wide.melt("id", var_name="analyte").dropna()


def test_analytes_that_many_prediction_rows_lack_are_named_with_the_option():
    assays = melted(WIDE[:42].assign(Cd=WIDE["Cd"][:40]))
    assert "add --ignore 'Zn,org C'): Zn, org C." in told(load(SITES, "Cd", join=assays, **LONG))
    mended = load(SITES, "Cd", join=assays, ignore="Zn,org C", **LONG)
    assert list(features(mended)) == ["east"]
    assert "--ignore" not in told(mended)


def test_gaps_as_common_as_in_training_are_not_pointed_out():
    table = SITES.assign(Cd=WIDE["Cd"][:30], Zn=WIDE["Zn"].where(np.arange(60) % 5 > 1))
    assert "--ignore" not in told(load(table, "Cd"))


def test_an_absent_qualifier_column_is_pointed_out_where_limits_would_be_lost():
    samples, bare = load(LIMITED, "Cu", qualifier="Cu=rel"), LIMITED.drop(columns="rel")
    assert "rel (of Cu in " in told_of_new_rows(bare, samples, measured=True)
    assert UNQUALIFIED not in told_of_new_rows(bare, samples)
    for sound in (LIMITED, bare.assign(Cu=["1", "<35", "2"]), bare.assign(Cu=np.nan), bare[["Fe"]]):
        assert UNQUALIFIED not in told_of_new_rows(sound, samples, measured=True)


def test_so_is_that_of_a_feature_or_a_long_table():
    samples = load(LIMITED, "Fe", qualifier="Cu=rel")
    assert UNQUALIFIED in told_of_new_rows(LIMITED[["Cu"]], samples)
    assays = melted(WIDE[["id", "Cd"]])
    samples = load(SITES, "Cd", join=assays.assign(flag=["<", "=", "="] * 20), **LONG)
    assert "flag (of value in " in told_of_new_rows(SITES, samples, join=assays, measured=True)
    assert UNQUALIFIED not in told_of_new_rows(SITES, samples, join=assays)


@pytest.mark.parametrize("is_long", [True, False])
def test_batches_of_results_reach_their_samples(tmp_path, is_long):
    results, options = (melted(WIDE[["id", "Cd"]]), LONG) if is_long else (WIDE[["id", "Cd"]], {})
    tables = {"sites.csv": SITES, "a.csv": results[:30], "b.csv": results[30:]}
    sites, *batches = (write(tmp_path, table.to_csv(index=False), name) for name, table in tables.items())
    assert load([sites, *batches], "Cd", **options).training.sum() == 60
    if is_long:
        assert load(sites, "Cd", join=batches, **options).training.sum() == 60
    else:
        assert load(batches, "Cd", join=sites).training.sum() == 60
