"""How time and memory grow with responses, rows and workers, on this machine or on your cluster."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import dask
import numpy as np
import pandas as pd
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster
from joblib import Parallel, delayed

from benchmarks.sets import made_up
from benchmarks.summary import markdown
from benchmarks.timing import Sleeper, timed_fit
from ssel_dask.execution.embedded import CONFIG, LOOPBACK, embedded_client
from ssel_dask.labels import Labels
from ssel_dask.stack.datasets import TrainingRows
from ssel_dask.stack.target import Target
from ssel_dask.stages.iteration.response import ResponseFit

Row = dict[str, Any]

SWEEPS = ("jacobi", "gauss-seidel")
ONE_SWEEP = {"max_iter": 1}


@dataclass(frozen=True)
class Bench:
    scheduler: str | None
    store: str
    shrink: float

    def size(self, full: int, least: int = 2) -> int:
        return max(int(full / self.shrink), least)

    @contextmanager
    def cluster(self, workers: int = CPU_COUNT) -> Iterator[Client]:
        """A fresh embedded cluster each time, so that one size's memory does not count toward the next."""
        own = Client(self.scheduler) if self.scheduler else embedded_client(workers, True, False)
        with own as client:
            client.wait_for_workers(1 if self.scheduler else workers)
            timed_fit(client, made_up(30, 2 * workers), self.store, **ONE_SWEEP)
            yield client


def responses(bench: Bench) -> Iterator[Row]:
    for sweep in SWEEPS:
        for count in (bench.size(1_000), bench.size(10_000)):
            with bench.cluster() as client:
                timing = timed_fit(
                    client, made_up(200, count), bench.store, sweep=sweep, learners="ridge", **ONE_SWEEP
                )
            yield {"case": sweep, "size": count, **timing.figures}


def gaps(bench: Bench) -> Iterator[Row]:
    """Every stage with its defaults, on responses that are measured on a fifth of the rows."""
    for count in (bench.size(1_000), bench.size(10_000)):
        data = made_up(200, count)
        labels = data.table[data.responses]
        labels = labels.mask(np.random.default_rng(0).random(labels.shape) < 0.8)
        sparse = replace(data, table=pd.concat([data.table.drop(columns=data.responses), labels], axis=1))
        with bench.cluster() as client:
            yield {
                "case": "80% gaps",
                "size": count,
                **timed_fit(client, sparse, bench.store, **ONE_SWEEP).figures,
            }


def features(bench: Bench) -> Iterator[Row]:
    for count in (bench.size(2_000), bench.size(20_000)):
        with bench.cluster(1) as client:
            timing = timed_fit(client, made_up(100, 3, count), bench.store, fill=True, **ONE_SWEEP)
        yield {"case": "100 rows", "size": count, **timing.figures}


def rows(bench: Bench) -> Iterator[Row]:
    for count in (bench.size(10_000, 30), bench.size(100_000, 60)):
        with bench.cluster() as client:
            timing = timed_fit(client, made_up(count, bench.size(10)), bench.store, **ONE_SWEEP)
        yield {"case": "jacobi", "size": count, **timing.figures}


def workers(bench: Bench) -> Iterator[Row]:
    """On your own cluster this gives one point: scale it, and run again with the same --out."""
    counts = [CPU_COUNT] if bench.scheduler else sorted({1, 2, CPU_COUNT})
    cases = {
        "jacobi": made_up(bench.size(500, 30), bench.size(40)),
        "gauss-seidel": made_up(40, bench.size(1_000)),
    }
    for sweep, data in cases.items():
        for count in counts:
            with bench.cluster(count) as client:
                timing = timed_fit(client, data, bench.store, sweep=sweep, **ONE_SWEEP)
                yield {"case": sweep, "size": sum(client.nthreads().values()), **timing.figures}


def _bare_fit(name: str, features: np.ndarray, labels: np.ndarray) -> None:
    count = len(labels)
    rows = TrainingRows(np.arange(count), features, "main", np.arange(count) % 5, None)
    ResponseFit(Target(name, Labels.exactly(labels), labels), [rows], None, "stacked", 0).run()


def overhead(bench: Bench) -> Iterator[Row]:
    """Iteration 0, from the table to the products, against the same fits in a bare joblib loop."""
    data = made_up(bench.size(500, 30), bench.size(40))
    features = data.table[data.features].to_numpy()
    with Parallel(CPU_COUNT) as parallel:
        for names in (data.responses[: 2 * CPU_COUNT], data.responses):  # The first pass warms it.
            start = time.perf_counter()
            parallel(delayed(_bare_fit)(name, features, data.table[name].to_numpy()) for name in names)
    yield {"case": "iteration 0", "size": "joblib", "wall s": time.perf_counter() - start}
    with bench.cluster() as client:
        yield {
            "case": "iteration 0",
            "size": "ssel-dask",
            **timed_fit(client, data, bench.store, max_iter=0).figures,
        }


def threads(bench: Bench) -> Iterator[Row]:
    """How busy many threads stay during a Jacobi sweep, when each learner's fit only sleeps."""
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(CONFIG))
        address = bench.scheduler or stack.enter_context(
            LocalCluster(
                n_workers=2,
                threads_per_worker=bench.size(128),
                host=LOOPBACK,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
            )
        )
        client = stack.enter_context(Client(address))
        count = sum(client.nthreads().values())
        learners = {"sleeper": Sleeper(1 / bench.shrink)}
        timing = timed_fit(client, made_up(50, 4 * count), bench.store, learners=learners, **ONE_SWEEP)
    capacity = count * timing.stage_seconds["Iteration 1"]
    asleep = 4 * count * 6 / bench.shrink
    busy = {"busy": timing.busy_seconds[1] / capacity, "in learners": asleep / capacity}
    yield {"case": "jacobi", "size": count, **timing.figures, **busy}


EXPERIMENTS = {
    experiment.__name__: experiment
    for experiment in (responses, gaps, features, rows, workers, overhead, threads)
}


def draw(results: dict[str, pd.DataFrame], file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.2 * len(results), 3.4), layout="constrained")
    for axes, (name, table) in zip(
        figure.subplots(1, len(results), squeeze=False)[0], results.items(), strict=True
    ):
        for style, (case, points) in zip(("-", "--"), table.groupby("case", sort=False), strict=False):
            for colour, part in enumerate(("wall s", "fitting s", "other work s", "scheduling s")):
                label = f"{part[:-2]}, {case}"
                axes.loglog(points["size"], points[part], f"C{colour}o{style}", markersize=3, label=label)
        sizes = sorted(set(table["size"]))
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.set_xticks([], minor=True)
        axes.set(xlabel=name, ylabel="seconds")
        axes.legend(fontsize=6)
    figure.savefig(file, dpi=100)


@click.command(help=__doc__)
@click.argument("experiments", nargs=-1, type=click.Choice(list(EXPERIMENTS)))
@click.option("--scheduler", help="Your cluster. Memory and CPU time then count this process only.")
@click.option("--store", help="A folder or URL that its workers can see. Default: a temporary folder.")
@click.option("--shrink", default=1.0, help="Divide every size by this.")
@click.option("--out", type=Path, default="scaling-results", help="Points already there are kept.")
def main(
    experiments: tuple[str, ...], scheduler: str | None, store: str | None, shrink: float, out: Path
) -> None:
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for name in experiments or EXPERIMENTS:
            file = out / f"{name}.csv"
            table = pd.DataFrame(EXPERIMENTS[name](Bench(scheduler, store or scratch, shrink)))
            if name == "workers" and scheduler and file.exists():
                table = pd.concat([pd.read_csv(file), table], ignore_index=True).sort_values("size")
            table["wall ÷ first"] = table["wall s"] / table.groupby("case")["wall s"].transform("first")
            table.to_csv(file, index=False)
            click.echo(f"## {name}\n\n{markdown(table.set_index('case'))}\n")
    curves = {name: out / f"{name}.csv" for name in ("responses", "rows", "workers")}
    if drawn := {name: pd.read_csv(file) for name, file in curves.items() if file.exists()}:
        draw(drawn, out / "scaling.png")


if __name__ == "__main__":
    main()
