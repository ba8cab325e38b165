"""A sparse table of molecules by targets: error, fill, CPU time and disk, beside two usual recipes.

python -m benchmarks.chembl FILE [--contenders ssel-dask,forest,profile-qsar] [--targets 40]

The file has the columns id, fold and SMILES, and then one for each target. CPU times include the features.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np
import pandas as pd
from rdkit import Chem
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import GridSearchCV, KFold

from benchmarks.meter import Meter
from ssel_dask import chain_pipeline

_FEWEST_TRAINING, _FEWEST_TEST, _FEWEST_FOR_A_FOREST = 30, 10, 5
_THRESHOLDS, _COMPONENTS = (0.05, 0.2), (1, 2, 4, 8, 16)

Figures = dict[str, float]


def targets_of(table: pd.DataFrame) -> list[str]:
    return [name for name in table if name not in ("id", "fold", "SMILES")]


def scored(train: pd.DataFrame, truth: pd.DataFrame) -> list[str]:
    enough = (train.count() >= _FEWEST_TRAINING) & (truth.count() >= _FEWEST_TEST)
    return [name for name in targets_of(train) if enough[name]]


def rrmse(train: pd.DataFrame, truth: pd.DataFrame, predicted: pd.DataFrame) -> float:
    """The mean over targets of the RMSE over that of the training mean. A missing prediction is that mean."""
    names = scored(train, truth)
    means = train[names].mean()
    errors = predicted[names].fillna(means).to_numpy() - truth[names]
    return float(np.sqrt((errors**2).mean() / ((truth[names] - means) ** 2).mean()).mean())


def hide_one_a_row(test: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows without one of their values, and those values. A row with only one keeps it."""
    values = test[targets_of(test)]
    draws = np.random.default_rng(0).random(values.shape) * values.notna().to_numpy()
    hidden = (draws == draws.max(axis=1, keepdims=True)) & (values.count(axis=1) > 1).to_numpy()[:, None]
    return pd.concat([test[["id", "SMILES"]], values.mask(hidden)], axis=1), values.where(hidden)


def ssel_dask(train: pd.DataFrame, test: pd.DataFrame, workers: int) -> Figures:
    given, hidden = hide_one_a_row(test)
    quiet = {"listener": lambda _: None}
    with tempfile.TemporaryDirectory() as out:
        with Meter() as fit:
            options = {"features": ["SMILES"], "smiles": ["SMILES"], "fill": True, "workers": workers}
            run = chain_pipeline(train, targets_of(train), out, **options, **quiet)
        disk = sum(file.stat().st_size for file in Path(out).rglob("*") if file.is_file())
        with Meter() as predict:
            predicted = run.predict(test[["id", "SMILES"]], **quiet)
        with Meter() as fill:
            filled = run.predict(given, fill=True, **quiet)
    return {
        "rrmse": rrmse(train, test, predicted),
        "fill": rrmse(train, hidden, filled),
        "fit s": fit.cpu,
        "predict s": predict.cpu,
        "fill s": fill.cpu,
        "peak MB": fit.peak_mb,
        "disk MB": disk / 1e6,
    }


def morgan_bits(table: pd.DataFrame) -> np.ndarray:
    generator = GetMorganGenerator(radius=2, fpSize=2_048)
    bits = [generator.GetFingerprintAsNumPy(Chem.MolFromSmiles(text)) for text in table["SMILES"]]
    return np.array(bits, np.float32)


def grown(x: np.ndarray, y: pd.Series) -> RandomForestRegressor:
    return RandomForestRegressor(100, max_features=1 / 3, random_state=0).fit(x[y.notna()], y.dropna())


def forest(train: pd.DataFrame, test: pd.DataFrame, workers: int) -> Figures:
    """A random forest for each scored target, which predicts only the measured cells."""
    with Meter() as fit:
        x = morgan_bits(train)
        forests = {name: grown(x, train[name]) for name in scored(train, test)}
    with Meter() as predict:
        x, predicted = morgan_bits(test), test[list(forests)].copy()
        for name, model in forests.items():
            predicted.loc[test[name].notna(), name] = model.predict(x[test[name].notna()])
    return {"rrmse": rrmse(train, test, predicted), "fit s": fit.cpu, "predict s": predict.cpu}


def profile_qsar(train: pd.DataFrame, test: pd.DataFrame, workers: int) -> Figures:
    """Martin et al. (2019): a forest for each target, then partial least squares on the others' forests."""
    with Meter() as fit:
        x = morgan_bits(train)
        names = [name for name in targets_of(train) if train[name].count() >= _FEWEST_FOR_A_FOREST]
        forests = {name: grown(x, train[name]) for name in names}
        profile = pd.DataFrame({name: model.predict(x) for name, model in forests.items()})
        models = {
            name: _second_step(profile[train[name].notna()].drop(columns=name), train[name].dropna())
            for name in scored(train, test)
        }
    with Meter() as predict:
        x = morgan_bits(test)
        profile = pd.DataFrame({name: model.predict(x) for name, model in forests.items()})
        predicted = pd.DataFrame(
            {name: model.predict(profile[model.feature_names_in_]).ravel() for name, model in models.items()}
        )
    return {"rrmse": rrmse(train, test, predicted), "fit s": fit.cpu, "predict s": predict.cpu}


def _second_step(profile: pd.DataFrame, y: pd.Series) -> GridSearchCV:
    """On the columns whose squared correlation passes a threshold. Cross-validation picks it and the rank."""
    strengths = profile.loc[:, profile.std() > 1e-9].corrwith(y) ** 2
    searches = []
    for threshold in _THRESHOLDS:
        kept = strengths.index[strengths >= min(threshold, strengths.max())]
        ranks = {"n_components": [rank for rank in _COMPONENTS if rank <= len(kept)]}
        folds = KFold(5, shuffle=True, random_state=0)
        searches.append(
            GridSearchCV(PLSRegression(), ranks, scoring="neg_mean_squared_error", cv=folds).fit(
                profile[kept], y
            )
        )
    return max(searches, key=lambda search: search.best_score_)


CONTENDERS: dict[str, Callable[[pd.DataFrame, pd.DataFrame, int], Figures]] = {
    "ssel-dask": ssel_dask,
    "forest": forest,
    "profile-qsar": profile_qsar,
}


@click.command(help=__doc__)
@click.argument("file", type=click.Path(exists=True))
@click.option("--contenders", default=",".join(CONTENDERS))
@click.option("--fold", default=0, help="The one that is held out.")
@click.option("--targets", type=int, help="Only the first so many, and the molecules measured on them.")
@click.option("--workers", default=1)
def main(file: str, contenders: str, fold: int, targets: int | None, workers: int) -> None:
    table = pd.read_csv(file, dtype={"id": str})
    names = targets_of(table)[:targets]
    table = table.loc[table[names].notna().any(axis=1), ["id", "fold", "SMILES", *names]]
    train, test = (table[(table["fold"] == fold) == held].reset_index(drop=True) for held in (False, True))
    click.echo(f"{len(train)} training rows, {len(names)} targets, {len(scored(train, test))} of them scored")
    for name in contenders.split(","):
        figures = CONTENDERS[name](train, test, workers)
        click.echo(f"{name}: " + ", ".join(f"{label} {value:.4g}" for label, value in figures.items()))


if __name__ == "__main__":
    main()
