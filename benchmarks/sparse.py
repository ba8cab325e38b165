"""Whether cost follows the measured values, on made-up sparse tables.

python -m benchmarks.sparse spread huge
"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from benchmarks.meter import Meter, cpu_seconds
from benchmarks.summary import markdown
from ssel_dask import chain_pipeline

Row = dict[str, Any]

_FEATURES, _FACTORS, _PANEL = 12, 8, 25


def long_table(rows: int, responses: int, values: int, seed: int = 0) -> pd.DataFrame:
    """A line for each value. A sample is measured on part of a panel of neighbouring responses."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, _FEATURES)).round(3)
    hidden = np.tanh(x @ random.normal(0, 0.4, (_FEATURES, _FACTORS))) + random.normal(
        0, 0.25, (rows, _FACTORS)
    )
    row = np.arange(values) % rows
    order = random.random((rows, max(_PANEL, -(-values // rows))), np.float32).argsort(axis=1)
    response = (
        random.integers(responses, size=rows)[row] + order[row, np.arange(values) // rows]
    ) % responses
    y = np.einsum("ij,ij->i", hidden[row], random.normal(size=(responses, _FACTORS))[response])
    names = pd.Categorical.from_codes(response, [f"y{index}" for index in range(responses)])
    table = pd.DataFrame(x[row], columns=[f"x{index}" for index in range(_FEATURES)])
    return table.assign(id=row, assay=names, value=(y + random.normal(0, 0.5, values)).round(3))


def fit(rows: int, responses: int, values: int, **options: Any) -> Row:
    """From a Parquet file, on a new embedded cluster. The client's time includes that cluster's scheduler."""
    stages: dict[str, float] = {}

    def listen(event: Any) -> None:
        if hasattr(event, "title"):
            stages[event.title] = cpu_seconds()

    with tempfile.TemporaryDirectory() as folder:
        long_table(rows, responses, values).to_parquet(file := f"{folder}/table.parquet")
        started, stages["Reading"] = time.process_time(), cpu_seconds()
        with Meter() as meter:
            run = chain_pipeline(file, "y*", f"{folder}/run", long="assay,value", listener=listen, **options)
        client, spans = time.process_time() - started, np.diff([*stages.values(), cpu_seconds()])
        click.echo(
            ", ".join(f"{title} {span:.0f} s" for title, span in zip(stages, spans, strict=True)), err=True
        )
        return {
            "table": f"{rows:,} × {responses:,}, {values:,} values",
            "CPU s": meter.cpu,
            "client's share": client / meter.cpu,
            "wall s": meter.wall,
            "peak MB": meter.peak_mb,
            "disk MB": sum(each.stat().st_size for each in Path(run.location).rglob("*")) / 2**20,
            **run.verdicts[["rrmse", "rrmse_fill"]].mean(),
        }


def spread(shrink: float, options: Row) -> Iterator[Row]:
    """The same number of labels on 16 times the rows."""
    for rows in (1_000, 16_000):
        yield fit(int(rows / shrink), max(int(350 / shrink), 2 * _PANEL), int(40_000 / shrink), **options)


def huge(shrink: float, options: Row) -> Iterator[Row]:
    sizes = (int(size / shrink) for size in (500_000, 5_000, 2_000_000))
    yield fit(*sizes, **{"learners": "ridge", "fill": True} | options)


@click.command(help=__doc__)
@click.argument("experiments", nargs=-1, type=click.Choice(["spread", "huge"]))
@click.option("--shrink", default=1.0, help="Divide every size by this.")
@click.option("--learners")
@click.option("--workers", type=int)
def main(experiments: tuple[str, ...], shrink: float, **given: Any) -> None:
    options = {name: value for name, value in given.items() if value}
    for experiment in (each for each in (spread, huge) if each.__name__ in experiments or not experiments):
        table = pd.DataFrame(experiment(shrink, options)).set_index("table")
        click.echo(f"## {experiment.__name__}\n\n{markdown(table)}\n")


if __name__ == "__main__":
    main()
