"""The error that a run expects, beside the real one, on whole groups or regions that it is not told of."""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click
import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

from benchmarks.sets import Set, evenly_spaced, load_set, made_up
from ssel_dask import chain_pipeline
from ssel_dask.execution.embedded import embedded_client
from ssel_dask.predict.model_prediction import ModelPrediction
from ssel_dask.predict.question import Question
from ssel_dask.predict.rows import OwnRows
from ssel_dask.stack.domain import Growth

_SETS = "jura,mpea,kiba,rf1,tom_zone,biogen"
_FOLDS = 3
_FEWEST_SCORED = 15
_MISS_PENALTY = 20
"""Of the interval score at 90%."""


def grouped_set(folder: Path | None, name: str) -> Set:
    """A set whose ``fold`` holds out whole groups, regions or clusters."""
    if folder is None:
        data = made_up(120, 2, features=4)
        return _folded(data, _clusters(data.table[data.features], 9))
    if name == "tom_zone":
        assays, collars = (
            pd.read_csv(folder / "lab/tom_zone" / file) for file in ("assay.csv", "collar.csv")
        )
        table, responses = assays.merge(collars, on="hole_ID"), ["Ag_ppm", "Pb_pct", "Zn_pct"]
        data = Set(name, table, ["depth_from", "depth_to", "x", "y", "z"], responses, responses)
        holes = pd.factorize(table["hole_ID"], sort=True)[0]
        return _folded(data, np.random.default_rng(0).permutation(holes.max() + 1)[holes])
    if name == "biogen":
        table = pd.read_csv(folder / "molecules/biogen.csv")
        responses = list(table.columns.drop(["id", "fold", "SMILES"]))
        data = Set(name, table, ["SMILES"], responses, responses)
        return _folded(data, _clusters(_fingerprints(table["SMILES"]), 15))
    data = load_set(folder, name)
    return _folded(data, _clusters(data.table[["Xloc", "Yloc"]], 9)) if name == "jura" else data


def _folded(data: Set, blocks: np.ndarray) -> Set:
    return replace(data, table=data.table.assign(fold=blocks % _FOLDS))


def _clusters(points: Any, count: int) -> np.ndarray:
    return KMeans(count, n_init=1, random_state=0).fit_predict(points)


def _fingerprints(smiles: pd.Series) -> np.ndarray:
    from rdkit import Chem
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

    generator = GetMorganGenerator(radius=2, fpSize=512)
    bits = np.array([generator.GetFingerprintAsNumPy(Chem.MolFromSmiles(each)) for each in smiles], float)
    return bits / np.linalg.norm(bits, axis=1, keepdims=True)


def _interval_score(observed: pd.Series, predicted: pd.DataFrame, name: str) -> float:
    lower, upper = (predicted.loc[observed.index, f"{name}_{end}"] for end in ("lower", "upper"))
    return float((upper - lower + _MISS_PENALTY * (observed - observed.clip(lower, upper)).abs()).mean())


def measure(data: Set, fold: int, client: Any, **options: Any) -> Iterator[dict[str, Any]]:
    """One fit, with the fold's rows in the table as prediction rows. No column names the groups."""
    table = (
        data.table[data.features + data.responses]
        .copy()
        .assign(id=[f"row{at}" for at in range(len(data.table))])
    )
    held_out = data.table["fold"] == fold
    truth = table[held_out].set_index("id")
    table.loc[held_out, data.responses] = np.nan
    options |= {"smiles": "SMILES"} if "SMILES" in table else {"features": data.features}
    with tempfile.TemporaryDirectory() as out:
        started = time.process_time()
        run = chain_pipeline(table, data.responses, f"{out}/run", client=client, key="id", **options)
        cpu = time.process_time() - started
        verdicts = run.verdicts.set_index("response")
        predicted = run.predictions.set_index("id").loc[truth.index]
        expected = pd.DataFrame(
            {
                name: ModelPrediction(run.store.derived(OwnRows), at, Question()).squared_errors
                for at, name in enumerate(run.store.inputs.responses)
            },
            index=table["id"],
        )
        with patch.object(
            Growth, "added_variance", lambda _, location, predicted: np.zeros(len(location.features))
        ):
            unwidened = run.predict(table[held_out]).set_index("id")
    for name in data.responses:
        observed = truth[name].dropna()
        if len(observed) >= _FEWEST_SCORED:
            own = predicted.loc[observed.index].set_axis(observed.index)
            real = np.sqrt(((observed - own[name]) ** 2).mean())
            yield {
                "response": name,
                "rmse / real": verdicts.loc[name, "rmse"] / real,
                "rmse_new / real": verdicts.loc[name, "rmse_new"] / real,
                # rmse_new covers every prediction row, and the real error only those with a label.
                "on scored rows / real": np.sqrt(expected.loc[observed.index, name].mean()) / real,
                "interval score / unwidened": _interval_score(observed, own, name)
                / _interval_score(observed, unwidened, name),
                "coverage": observed.between(own[f"{name}_lower"], own[f"{name}_upper"]).mean(),
                "flagged": own["extrapolating"].mean(),
                "cpu": cpu,
            }


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    """Geometric means of ratios and plain means of the rest: over responses and folds, then over sets."""
    ratios = [column for column in scores if "/" in column]
    logged = scores.assign(**{column: np.log(scores[column]) for column in ratios})
    sets = logged.groupby(["split", "set"], sort=False).mean(numeric_only=True).reset_index()
    by_response = logged.groupby(["split", "set", "response"])["on scored rows / real"].mean()
    medians = by_response.groupby(["split", "set"]).median().rename("median response / real")
    sets, ratios = sets.join(medians, on=["split", "set"]), [*ratios, medians.name]
    overall = sets.groupby("split").mean(numeric_only=True).reset_index().assign(set="overall")
    summary = pd.concat([sets, overall]).sort_values("split", kind="stable").set_index(["split", "set"])
    return summary.assign(**{column: np.exp(summary[column]) for column in ratios})


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="Default: one tiny made-up set.")
@click.option("--sets", default=_SETS, show_default=True)
@click.option("--splits", default="groups,random", show_default=True)
@click.option("--folds", default="0,1,2", show_default=True)
@click.option("--few", is_flag=True, help="Fit at most six responses of each set, and no sweep.")
def main(data: Path | None, sets: str, splits: str, folds: str, few: bool) -> None:
    rows = []
    # One process, so that its CPU time is the fit's and the widening can be turned off.
    with embedded_client(1, processes=False, dashboard=False) as client:
        for name in sets.split(",") if data else ["made-up"]:
            grouped = grouped_set(data, name)
            if few:
                grouped = replace(grouped, responses=evenly_spaced(grouped.responses))
            shuffled = _folded(grouped, np.random.default_rng(0).permutation(len(grouped.table)))
            for split in splits.split(","):
                for fold in map(int, folds.split(",")):
                    click.echo(f"{name}: {split} {fold}", err=True)
                    chosen = {"groups": grouped, "random": shuffled}[split]
                    scores = measure(
                        chosen, fold, client, fill=False, products="none", **({"max_iter": 0} if few else {})
                    )
                    rows += [{"split": split, "set": name, **score} for score in scores]
    click.echo(summarise(pd.DataFrame(rows)).round(3).to_string())


if __name__ == "__main__":
    main()
