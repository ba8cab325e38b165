"""Campaigns that start with 8 random experiments and make five rounds of 4.

On a pool of real experiments the score is the share of its best twentieth that was found. On a simulated
mixture with two goals it is the hypervolume. BoTorch is optional, and may run in an environment of its own:
results are added to --out, and every method in that file is shown.
"""

import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from benchmarks.sets import load_set

START, ROUNDS, BATCH = 8, 5, 4
MIXTURE, _PARTS = "mixture", list("ABCDE")
_BEST_SHARE, _NOISE, _DRAWN = 0.05, 0.02, 2_000
_POOLS = {"crossed_barrel": 1, "perovskite": -1}
"""Whether the last column is to be raised or lowered."""

Method = Callable[[np.ndarray, np.ndarray, np.ndarray | None, np.random.Generator], np.ndarray]
"""From the recipes and results so far, and the pool that is left (None for the mixture): the next recipes."""


def load_pool(data: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Distinct recipes, and their mean results. Of any other set, the last response is raised."""
    if name in _POOLS:
        table = pd.read_csv(data / "campaigns" / f"{name}.csv")
    else:
        found = load_set(data, name)
        table = found.table[[*found.features, found.responses[-1]]].select_dtypes("number").dropna()
    table = table.groupby(list(table)[:-1], as_index=False).mean().to_numpy(float)
    return table[:, :-1], _POOLS.get(name, 1) * table[:, -1:]


def mixture_results(x: np.ndarray) -> np.ndarray:
    """Two properties from 0 to 1, each at its best in another blend."""
    peaks = np.array([[0.55, 0.25, 0.1, 0.1, 0], [0.05, 0.3, 0.1, 0.55, 0]])
    return np.exp(-np.square(x[:, None] - peaks) @ [3, 5, 2, 3, 4])


def hypervolume(y: np.ndarray) -> float:
    """Of two objectives, above the origin."""
    first, second = y[np.argsort(-y[:, 0])].T
    return float(first @ np.diff(np.maximum.accumulate(second), prepend=0))


def at_random(
    x: np.ndarray, y: np.ndarray, pool: np.ndarray | None, random: np.random.Generator
) -> np.ndarray:
    return random.dirichlet(np.ones(x.shape[1]), BATCH) if pool is None else random.permutation(pool)[:BATCH]


def process(x: np.ndarray, y: np.ndarray, pool: np.ndarray | None, random: np.random.Generator) -> np.ndarray:
    """scikit-learn's Gaussian process and expected improvement. Two goals get a random weighting a round."""
    from scipy.stats import norm
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

    pool = random.dirichlet(np.ones(x.shape[1]), _DRAWN) if pool is None else pool
    values, spans = y @ random.dirichlet(np.ones(y.shape[1])), np.ptp(pool, axis=0) + 1e-12
    kernel = ConstantKernel() * Matern(np.ones(x.shape[1]), (0.05, 100), nu=2.5) + WhiteKernel(0.1)
    mean, deviation = (
        GaussianProcessRegressor(kernel, normalize_y=True).fit(x / spans, values).predict(pool / spans, True)
    )
    z = (mean - values.max()) / deviation
    return pool[np.argsort(-deviation * (z * norm.cdf(z) + norm.pdf(z)))[:BATCH]]


def botorch(x: np.ndarray, y: np.ndarray, pool: np.ndarray | None, random: np.random.Generator) -> np.ndarray:
    """Its default model, with qLogNoisyExpectedImprovement or its hypervolume variant."""
    import torch
    from botorch import fit_gpytorch_mll, optim
    from botorch.acquisition.logei import qLogNoisyExpectedImprovement
    from botorch.acquisition.multi_objective.logei import qLogNoisyExpectedHypervolumeImprovement
    from botorch.models import SingleTaskGP
    from botorch.models.transforms import Normalize
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(int(random.integers(2**31)))
    count, known = x.shape[1], torch.tensor(x)
    everything = np.eye(count) if pool is None else np.vstack([x, pool])
    bounds = torch.tensor(np.array([everything.min(axis=0), everything.max(axis=0) + 1e-9]))
    model = SingleTaskGP(known, torch.tensor(y), input_transform=Normalize(count, bounds=bounds))
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    if pool is not None:
        acquisition = qLogNoisyExpectedImprovement(model, known)
        return optim.optimize_acqf_discrete(acquisition, BATCH, torch.tensor(pool))[0].numpy()
    acquisition = qLogNoisyExpectedHypervolumeImprovement(model, [0, 0], known, prune_baseline=True)
    whole = [(torch.arange(count), torch.ones(count, dtype=torch.double), 1.0)]
    options = {"num_restarts": 4, "raw_samples": 128, "equality_constraints": whole, "sequential": True}
    return optim.optimize_acqf(acquisition, bounds, BATCH, **options)[0].numpy()


@contextmanager
def ours(**options: Any) -> Iterator[Method]:
    """A fit and a `suggest` in each round."""
    from ssel_dask import chain_pipeline
    from ssel_dask.execution.embedded import embedded_client

    def suggest(x: np.ndarray, y: np.ndarray, pool: np.ndarray | None, _: np.random.Generator) -> np.ndarray:
        features = _PARTS if pool is None else [f"x{column}" for column in range(x.shape[1])]
        responses = [f"y{column}" for column in range(y.shape[1])]
        table = pd.DataFrame(np.hstack([x, y]), columns=features + responses)
        with tempfile.TemporaryDirectory() as folder:
            run = chain_pipeline(table, responses, folder, client=client, listener=lambda _: None, **options)
            picks = run.suggest(
                None if pool is None else pd.DataFrame(pool, columns=features),
                sum=[f"{','.join(features)}=1"] if pool is None else [],
                goal=[f"max {name}" for name in responses],
                budget=BATCH * len(responses),
                listener=lambda _: None,
            )
        picks = picks[:: len(responses)]
        return picks[features].to_numpy() if pool is None else pool[picks.iloc[:, 0].astype(int) - 1]

    with embedded_client(1, processes=False, dashboard=False) as client:
        yield suggest


def pool_campaign(method: Method, x: np.ndarray, y: np.ndarray, seed: int) -> float:
    random = np.random.default_rng(seed)
    made = np.isin(np.arange(len(x)), random.permutation(len(x))[:START])
    for _ in range(ROUNDS):
        made |= (x[:, None] == method(x[made], y[made], x[~made], random)).all(axis=2).any(axis=1)
    return float(made[np.argsort(-y[:, 0], kind="stable")[: round(_BEST_SHARE * len(x))]].mean())


def mixture_campaign(method: Method, seed: int) -> float:
    """Results are noisy, and the hypervolume is that of the true ones."""
    random = np.random.default_rng(seed)
    x, noise = (
        random.dirichlet(np.ones(len(_PARTS)), START),
        random.normal(0, _NOISE, (START + ROUNDS * BATCH, 2)),
    )
    for _ in range(ROUNDS):
        x = np.vstack([x, method(x, mixture_results(x) + noise[: len(x)], None, random)])
    return hypervolume(mixture_results(x))


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="Default: only the mixture.")
@click.option("--sets", default="crossed_barrel,perovskite,slump,enb,mixture", show_default=True)
@click.option("--methods", default="random,process,ssel-dask", show_default=True, help="Also: botorch.")
@click.option("--seeds", default=20, show_default=True)
@click.option("--learners", help="Default: the run's own mix.")
@click.option("--out", type=click.Path(path_type=Path), help="A CSV file. What it holds is not run again.")
def main(
    data: Path | None, sets: str, methods: str, seeds: int, learners: str | None, out: Path | None
) -> None:
    warnings.simplefilter("ignore")
    names = sets.split(",") if data else [MIXTURE]
    results = pd.read_csv(out).to_numpy().tolist() if out and out.exists() else []
    columns, peers = (
        ["set", "method", "seed", "score", "CPU s"],
        {"random": at_random, "process": process, "botorch": botorch},
    )
    with ExitStack() as stack:
        for label in methods.split(","):
            is_ours = label == "ssel-dask"
            method = stack.enter_context(ours(learners=learners)) if is_ours else peers[label]
            for seed, name in ((seed, name) for seed in range(seeds) for name in names):
                if [name, label, seed] in [row[:3] for row in results]:
                    continue
                pool, start = data and name != MIXTURE and load_pool(data, name), time.process_time()
                score = pool_campaign(method, *pool, seed) if pool else mixture_campaign(method, seed)
                results.append([name, label, seed, score, time.process_time() - start])
                if out:
                    pd.DataFrame(results, columns=columns).to_csv(out, index=False)
    table = pd.DataFrame(results, columns=columns).query("seed < @seeds").groupby(["set", "method"])
    means = {"score": ("score", "mean"), "error": ("score", "sem"), "CPU s": ("CPU s", "mean")}
    click.echo(table.agg(seeds=("seed", "size"), **means).round(3).to_string())


if __name__ == "__main__":
    main()
