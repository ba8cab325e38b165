"""Panels and suggestions against random picks on held-out rows, and what suggest costs beside the fit."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd

from benchmarks.meter import Meter
from benchmarks.sets import Set, load_set, made_up
from benchmarks.summary import markdown
from ssel_dask import Run, chain_pipeline
from ssel_dask.execution.embedded import embedded_client

_MULTIPLES = np.array([0.5, 1, 1.5, 2, 3, 4])
_PANEL_SHARES = (0.05, 0.1, 0.25)
_BUDGET_SHARES = (0.05, 0.15)
_HIDDEN = 0.8


class HeldOut:
    """The error that ``predict(fill=True)`` really makes, given any choice of the held-out cells."""

    def __init__(self, run: Run, found: Set, fold: int, draws: int) -> None:
        training, self.rows = found.split(fold)
        self.run, self.names, self.draws = run, found.responses, draws
        self.truth = self.rows[self.names].to_numpy(float)
        self.guessed = np.sqrt(np.nanmean((self.truth - training[self.names].mean().to_numpy()) ** 2, axis=0))
        self.random = np.random.default_rng(fold)

    def showing(self, shown: np.ndarray) -> pd.DataFrame:
        values = pd.DataFrame(np.where(shown, self.truth, np.nan), columns=self.names)
        return pd.concat([self.rows.drop(columns=self.names), values], axis=1)

    def errors(self, choices: list[np.ndarray]) -> np.ndarray:
        """For each choice, the mean over responses of RMSE over the mean's. What is shown has no error."""
        table = pd.concat(map(self.showing, choices), ignore_index=True)
        filled = self.run.predict(table.assign(id=table.index), fill=True, listener=lambda _: None)
        values = filled[self.names].to_numpy().reshape(len(choices), *self.truth.shape)
        return np.nanmean(np.sqrt(np.nanmean((values - self.truth) ** 2, axis=1)) / self.guessed, axis=1)

    def against_random(
        self, start: np.ndarray, gaps: np.ndarray, picks: np.ndarray, sizes: list[int]
    ) -> Iterator[dict[str, float]]:
        """``gaps`` and ``picks`` are places in ``start``, which is the mask of one row or of all."""
        counts = np.unique(np.rint(np.outer([0, *sizes], _MULTIPLES)).astype(int).clip(max=len(gaps)))
        orders = [self.random.permutation(gaps) for _ in range(self.draws)]
        added = [*(picks[:size] for size in sizes), *(order[:count] for order in orders for count in counts)]
        errors = self.errors([start | np.isin(np.arange(start.size), a).reshape(start.shape) for a in added])
        random = np.minimum.accumulate(errors[len(sizes) :].reshape(self.draws, -1).mean(axis=0))
        for size, error in zip(sizes, errors, strict=False):
            yield {
                "picks": size,
                "error": error,
                "at random": np.interp(size, counts, random),
                "random picks to match, times": np.interp(-error, -random, counts) / size,
            }

    def panels(self) -> Iterator[dict[str, float]]:
        panel, count = self.run.panel(listener=lambda _: None), len(self.names)
        picks = pd.Index(self.names).get_indexer(panel["response"])
        sizes = sorted({max(round(share * count), 1) for share in _PANEL_SHARES})
        for score in self.against_random(np.zeros(count, bool), np.arange(count), picks, sizes):
            yield score | {"claimed / real": panel["rrmse_left"][score["picks"] - 1] / score["error"]}

    def suggestions(self) -> Iterator[dict[str, float]]:
        """Only a cell whose truth is known can be bought, by either side."""
        start, known = self.random.random(self.truth.shape) > _HIDDEN, ~np.isnan(self.truth)
        gaps = np.flatnonzero(known & ~start)
        sizes = [max(round(share * len(gaps)), 1) for share in _BUDGET_SHARES]
        cells = self.run.suggest(self.showing(start), budget=start.size, listener=lambda _: None)
        rows = pd.Index(self.rows["id"]).get_indexer(cells["id"])
        picks = rows * len(self.names) + pd.Index(self.names).get_indexer(cells["response"])
        return self.against_random(start, gaps, picks[np.isin(picks, gaps)], sizes)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="Default: a tiny made-up set.")
@click.option("--sets", default="andro,atp1d,nci60,oes97,wq", show_default=True)
@click.option("--folds", default="0,1,2", show_default=True)
@click.option("--most-responses", default=90, show_default=True, help="A wider set is thinned evenly.")
@click.option("--draws", default=5, show_default=True, help="Random orders to average.")
@click.option("--learners", help="Default: the run's own mix.")
def picks(
    data: Path | None, sets: str, folds: str, most_responses: int, draws: int, learners: str | None
) -> None:
    """How much the picks are worth, and whether rrmse_left is true.

    Random picks go up to four times the largest size, so a multiple near that is a lower bound.
    """
    scores: dict[str, list[dict]] = {"panel": [], "suggest": []}
    with embedded_client(1, processes=False, dashboard=False) as client:
        for name in sets.split(",") if data else ["made-up"]:
            found = load_set(data, name)
            found = replace(found, responses=found.responses[:: -(-len(found.responses) // most_responses)])
            for fold in map(int, folds.split(",")):
                with tempfile.TemporaryDirectory() as folder:
                    run = chain_pipeline(
                        found.split(fold)[0],
                        found.responses,
                        folder,
                        features=found.features,
                        group="group" if "group" in found.table else None,
                        learners=learners,
                        fill=True,
                        client=client,
                        listener=lambda _: None,
                    )
                    held_out = HeldOut(run, found, fold, draws)
                    for kind, each in (("panel", held_out.panels()), ("suggest", held_out.suggestions())):
                        scores[kind] += [{"set": name, "size": i, **score} for i, score in enumerate(each)]
    for kind, rows in scores.items():
        table = pd.DataFrame(rows).groupby(["set", "size"]).mean().droplevel("size")
        click.echo(f"\n{kind}\n\n{markdown(table)}")


@main.command()
@click.option("--rows", default=10_000, show_default=True)
@click.option("--responses", default=200, show_default=True)
@click.option("--budget", default=1_000, show_default=True)
@click.argument("fit_options", nargs=-1)
def scale(rows: int, responses: int, budget: int, fit_options: tuple[str, ...]) -> None:
    """Cold commands on a made-up table with gaps. Options for the fit go after --."""
    found, figures = made_up(rows, responses), {}
    hidden = np.random.default_rng(0).random((rows, responses)) < _HIDDEN
    table = found.table[["id", *found.features]].join(found.table[found.responses].mask(hidden))
    commands = {
        "fit": ("table.csv", "--responses", "y*", *fit_options, "--out", "run"),
        "suggest": ("run", "--budget", str(budget), "--out", "next.csv"),
        "panel": ("run", "--out", "panel.csv"),
    }
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(f"{folder}/table.csv", index=False)
        for name, arguments in commands.items():
            with Meter() as meter:
                subprocess.run([sys.executable, "-m", "ssel_dask", name, *arguments], cwd=folder, check=True)
            figures[name] = {"wall s": meter.wall, "CPU s": meter.cpu, "peak MB": meter.peak_mb}
    click.echo(markdown(pd.DataFrame(figures).T))


if __name__ == "__main__":
    main()
