"""Yes/no and graded responses on held-out rows, against a calibrated random forest and optional peers.

python -m benchmarks.classes --data FOLDER --sets emotions,tox21,jura:2,wq:3 --peers forest,autogluon,chemprop

``NAME:K`` is a numeric set cut into K levels. With ``--rows 100``, the last columns show whether
probabilities above 0.98 can be believed.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from benchmarks.meter import Meter
from benchmarks.sets import Set, load_set, made_up

Probabilities = dict[str, pd.DataFrame]
"""By response: a column for each level."""

OURS, SMILES = "ssel-dask", "SMILES"
_FILES = {"emotions": ("classes/emotions.csv", 6), "tox21": ("classes/tox21.csv.gz", 12)}
_SURE = 0.98


def class_set(folder: Path | None, name: str) -> Set:
    if name in _FILES and folder:
        file, count = _FILES[name]
        table = pd.read_csv(folder / file, dtype={"id": str})
        columns = list(table.columns.drop(["id", "fold"]))
        return Set(name, table, columns[:-count], columns[-count:], columns[-count:])
    source, _, levels = name.partition(":")
    data = load_set(folder, source) if folder else made_up(120, 2)
    # Yes/no sets the highest quarter apart, and grades are equally common.
    shares = [0.75] if int(levels or 2) == 2 else np.arange(1, int(levels)) / int(levels)
    table = data.table.copy()
    for response in data.scored:
        cuts = np.unique(table[response].quantile(shares))
        table[response] = np.where(table[response].isna(), np.nan, cuts.searchsorted(table[response]))
    varied = [response for response in data.scored if table[response].nunique() > 1]
    return Set(name, table, data.features, varied, varied)


def _levels(data: Set, response: str) -> list[int]:
    return sorted(map(int, data.table[response].dropna().unique()))


def ssel_dask(data: Set, train: pd.DataFrame, test: pd.DataFrame, client: Any) -> Probabilities:
    from ssel_dask import chain_pipeline

    levels = {name: _levels(data, name) for name in data.responses}
    options: dict[str, Any] = {"features": data.features}
    options |= {"smiles": SMILES} if data.features == [SMILES] else {}
    options |= {"group": "group"} if "group" in train else {}
    with tempfile.TemporaryDirectory() as out:
        run = chain_pipeline(
            train.drop(columns="fold"),
            data.responses,
            out,
            levels=levels,
            fill=False,
            client=client,
            listener=lambda _: None,
            **options,
        )
        found = run.predict(test[data.features], listener=lambda _: None)
    return {
        name: pd.DataFrame({level: found[f"P({name}={level})"] for level in levels[name]}) for name in levels
    }


def _features(data: Set, train: pd.DataFrame, test: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    both = pd.concat([train, test], ignore_index=True)[data.features]
    if data.features == [SMILES]:
        from rdkit import Chem
        from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

        morgan = GetMorganGenerator(radius=2, fpSize=2_048)
        both = pd.DataFrame([morgan.GetFingerprintAsNumPy(Chem.MolFromSmiles(each)) for each in both[SMILES]])
    both = pd.get_dummies(both).astype(np.float32).rename(columns=str)
    return both[: len(train)], both[len(train) :]


def forest(data: Set, train: pd.DataFrame, test: pd.DataFrame, client: Any) -> Probabilities:
    """200 trees for each response, with Platt's scaling on three folds."""
    (x, new), found = _features(data, train, test), {}
    for name in data.responses:
        known = (train[name].map(train[name].value_counts()) >= 3).to_numpy()
        model = CalibratedClassifierCV(RandomForestClassifier(200, random_state=0), cv=3, ensemble=False)
        model.fit(x[known], train[name][known].astype(int))
        found[name] = pd.DataFrame(model.predict_proba(new), columns=model.classes_)
    return found


def autogluon(data: Set, train: pd.DataFrame, test: pd.DataFrame, client: Any) -> Probabilities:
    from autogluon.tabular import TabularPredictor

    (x, new), found = _features(data, train, test), {}
    for name in data.responses:
        rows = x.assign(label=train[name]).dropna(subset="label").astype({"label": int})
        kind = "binary" if rows["label"].nunique() == 2 else "multiclass"
        with tempfile.TemporaryDirectory() as folder:
            predictor = TabularPredictor("label", kind, "log_loss", path=f"{folder}/models", verbosity=0)
            found[name] = predictor.fit(rows, num_cpus=1).predict_proba(new)
    return found


def chemprop(data: Set, train: pd.DataFrame, test: pd.DataFrame, client: Any) -> Probabilities:
    """Its command's multi-task default. Only for yes/no responses of molecules."""
    if data.features != [SMILES]:
        return {}
    with tempfile.TemporaryDirectory() as folder:
        train[[SMILES, *data.responses]].to_csv(f"{folder}/train.csv", index=False)
        test[[SMILES]].to_csv(f"{folder}/test.csv", index=False)
        for command in (
            "train --data-path train.csv --task-type classification --output-dir model",
            "predict --test-path test.csv --model-paths model/model_0/best.pt --preds-path found.csv",
        ):
            subprocess.run(["chemprop", *command.split()], cwd=folder, check=True, capture_output=True)
        found = pd.read_csv(f"{folder}/found.csv")
    return {name: pd.DataFrame({0: 1 - found[name], 1: found[name]}) for name in data.responses}


CONTENDERS: dict[str, Callable[[Set, pd.DataFrame, pd.DataFrame, Any], Probabilities]] = {
    OURS: ssel_dask,
    "forest": forest,
    "autogluon": autogluon,
    "chemprop": chemprop,
}


def scores(data: Set, test: pd.DataFrame, found: Probabilities) -> Iterator[dict[str, Any]]:
    for name, table in found.items():
        levels, known = _levels(data, name), test[name].notna().to_numpy()
        given = table.reindex(columns=levels, fill_value=0.0).to_numpy()[known]
        right = test[name].to_numpy()[known, None] == levels
        above, sure = right[:, ::-1].cumsum(axis=1).T[:-1], given > _SURE
        pairs = zip(above, given[:, ::-1].cumsum(axis=1).T, strict=False)
        yield {
            "response": name,
            "log loss": -np.log(given[right].clip(1e-6)).mean(),
            "AUC": pd.Series([roc_auc_score(*pair) for pair in pairs if np.ptp(pair[0])], dtype=float).mean(),
            "sure": sure.sum(),
            "claimed wrong": (1 - given)[sure].sum(),
            "wrong": (sure & ~right).sum(),
        }


def measure(
    data: Set, fold: int, rows: int | None, names: list[str], client: Any
) -> Iterator[dict[str, Any]]:
    train, test = data.split(fold)
    train = train[train[data.responses].notna().any(axis=1)]
    train = train.sample(min(rows or len(train), len(train)), random_state=fold).reset_index(drop=True)
    # A level that the sample all but lacks cannot be learnt by anyone.
    usable = [name for name in data.responses if (train[name].value_counts() >= 3).sum() > 1]
    for contender in names:
        with Meter() as meter:
            found = CONTENDERS[contender](replace(data, responses=usable), train, test, client)
        for row in scores(data, test, found):
            yield {"set": data.name, "contender": contender, **row, "CPU s": meter.cpu / len(found)}


def summary(results: pd.DataFrame) -> pd.DataFrame:
    sums = dict.fromkeys(("CPU s", "sure", "claimed wrong", "wrong"), "sum")
    table = results.groupby(["set", "contender"], sort=False).agg({"log loss": "mean", "AUC": "mean"} | sums)
    ours = table["log loss"].xs(OURS, level="contender")
    table.insert(1, "ours ÷ theirs", table["log loss"].rdiv(ours, level="set"))
    return table


def main() -> None:
    from ssel_dask.execution.embedded import embedded_client

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="A folder of sets. Default: a tiny made-up one.")
    parser.add_argument("--sets", default="emotions,tox21,jura:2,slump:3,enb:3,wq:2,atp1d:2")
    parser.add_argument("--folds", default="0,1,2")
    parser.add_argument("--rows", type=int, help="Train on a sample of this many.")
    parser.add_argument("--peers", default="forest", help="Some of forest, autogluon and chemprop.")
    arguments = parser.parse_args()
    names = [OURS, *filter(None, arguments.peers.split(","))]
    with embedded_client(1, processes=False, dashboard=False) as client:
        results = pd.DataFrame(
            row
            for name in (arguments.sets.split(",") if arguments.data else ["made-up:3"])
            for fold in map(int, arguments.folds.split(","))
            for row in measure(class_set(arguments.data, name), fold, arguments.rows, names, client)
        )
    print(summary(results).round(3).to_string())


if __name__ == "__main__":
    main()
