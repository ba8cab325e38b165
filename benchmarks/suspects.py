"""suspects.csv: how many planted decimal slips come first, and how often clean tables give a small p."""

import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd

from benchmarks.sets import load_set, made_up
from benchmarks.summary import markdown
from ssel_dask import chain_pipeline

_PLANTED, _FIRST, _SMALL_P = 0.01, 0.02, 0.01


def with_slips(table: pd.DataFrame, responses: list[str], seed: int = 0) -> tuple[pd.DataFrame, set]:
    """A copy with 1% of the cells ten times too high or low, and their (id, response). 0 cannot slip."""
    random, values = np.random.default_rng(seed), table[responses].to_numpy(float, copy=True)
    count = max(round(_PLANTED * (~np.isnan(values)).sum()), 1)
    rows, columns = random.permutation(np.argwhere(np.abs(values) > 0))[:count].T
    values[rows, columns] *= random.choice([0.1, 10], len(rows))
    slipped = table.copy()
    slipped[responses] = values
    return slipped, {
        (table["id"].iloc[row], responses[column]) for row, column in zip(rows, columns, strict=True)
    }


def found_first(suspects: pd.DataFrame, planted: set, cells: int) -> float:
    first = suspects.head(round(_FIRST * cells))
    return len(planted & set(zip(first["id"], first["response"], strict=True))) / len(planted)


def clean_tables(rows: int, responses: int, seed: int = 0) -> dict[str, pd.DataFrame]:
    """One simulated table, with its responses in the shapes that laboratories meet."""
    found, random = made_up(rows, responses, seed=seed), np.random.default_rng(seed)
    y = found.table[found.responses].to_numpy()
    y = y / y.std(axis=0)
    shapes = {
        "normal": y,
        "log-normal": np.exp(y),
        "heavy tails": 20 + y + 0.5 * random.standard_t(3, y.shape),
        "counts": random.poisson(np.exp(y)),
        "mostly zero": np.maximum(y - 0.5, 0),
        "half empty": np.where(random.random(y.shape) < 0.5, np.nan, y),
    }
    return {
        name: found.table.drop(columns="fold").assign(**dict(zip(found.responses, values.T, strict=True)))
        for name, values in shapes.items()
    }


def _suspects(table: pd.DataFrame, responses: list[str], **options: object) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        return chain_pipeline(table, responses, f"{folder}/run", key="id", **options).suspects


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="Default: only simulated tables.")
@click.option("--sets", help="Names, with commas. Default: every set in the folder.")
@click.option("--rows", default=300, show_default=True, help="Of each simulated table.")
def main(data: Path | None, sets: str | None, rows: int) -> None:
    slips, clean = {}, {}
    for name in sets.split(",") if sets else [f.stem for f in sorted(data.glob("*.json"))] if data else []:
        found = load_set(data, name)
        table, planted = with_slips(found.table, found.responses)
        group = "group" if "group" in table else None
        suspects = _suspects(table, found.responses, features=found.features, group=group)
        cells = table[found.responses].count().sum()
        slips[name] = {
            "planted": len(planted),
            "% in the first 2%": 100 * found_first(suspects, planted, cells),
        }
    for name, table in clean_tables(rows, 6).items():
        responses = list(table.filter(regex="^y"))
        small = (_suspects(table, responses)["p_value"] < _SMALL_P).sum()
        clean[name] = {"% with p below 0.01": 100 * small / table[responses].count().sum()}
    for figures in filter(None, (slips, clean)):
        click.echo(markdown(pd.DataFrame(figures).T) + "\n")


if __name__ == "__main__":
    main()
