"""The accuracy benchmark's rows, as ratios."""

import numpy as np
import pandas as pd

_ROW = ["task", "set", "fold", "response"]
_SSEL_OVER_FOREST = 260
"""ssel needs R, so its CPU time is taken as this many random forests', as recorded on its five sets."""


def _paired(scores: pd.DataFrame, task: str, peer: str, column: str) -> pd.DataFrame:
    """Each set's mean for ssel-dask and for a peer, on the rows that both have."""
    ours, theirs = (
        scores[(scores["contender"] == name) & (scores["task"] == task)].set_index(_ROW)[column]
        for name in ("ssel-dask", peer)
    )
    return pd.DataFrame({"ours": ours, "theirs": theirs}).dropna().astype(float).groupby("set").mean()


def _geometric(values: pd.Series) -> float:
    return float(np.exp(np.log(values.dropna().astype(float)).mean()))


def error_table(scores: pd.DataFrame, task: str) -> pd.DataFrame:
    """ssel-dask's rrmse, then its ratio to each peer's."""
    own = scores[(scores["contender"] == "ssel-dask") & (scores["task"] == task)].dropna(axis=1, how="all")
    table = own.groupby("set")[["rrmse"]].mean()
    for peer in scores.loc[scores["task"] == task, "contender"].unique():
        pair = _paired(scores, task, peer, "rrmse")
        if peer != "ssel-dask" and len(pair):
            table[f"÷ {peer}"] = pair["ours"] / pair["theirs"]
    if "reported_rmse" in own:
        squares = (
            (own.set_index(["set", "response"])[["reported_rmse", "rmse"]] ** 2).groupby(level=[0, 1]).mean()
        )
        ratios = np.sqrt(squares["reported_rmse"] / squares["rmse"])
        table["reported ÷ held-out"] = ratios.groupby("set").agg(_geometric)
    if "cpu" in own and len(pair := _paired(scores, task, "release", "cpu")):
        table["CPU ÷ release"] = pair["ours"] / pair["theirs"]
    table.loc["geometric mean"] = table.apply(_geometric)
    coverage = own.groupby("set")["coverage"].mean()
    table["coverage"] = pd.concat([coverage, pd.Series({"geometric mean": _geometric(coverage)})])
    return table


def interval_table(scores: pd.DataFrame, task: str) -> pd.DataFrame:
    """Misses and coverage count cells. A set's ratio is the mean over the responses that the peer has."""
    scores = scores[scores["task"] == task]
    by_response = scores.groupby(["contender", "set", "response"])[["interval_score", "brier"]].sum(
        min_count=1
    )
    ratios = {
        f"{title} ÷ {peer}": (by_response.loc["ssel-dask", column] / by_response.loc[peer, column])
        .replace(np.inf, np.nan)
        .groupby("set")
        .mean()
        for column, title in (("interval_score", "interval score"), ("brier", "Brier"))
        for peer in by_response[column]
        .dropna()
        .index.unique("contender")
        .drop(["ssel-dask", "iteration-0"], errors="ignore")
    }
    table = pd.DataFrame(ratios).astype(float)
    if ratios:
        table.loc["overall"] = table.apply(_geometric)
    own = scores[(scores["contender"] == "ssel-dask") & scores["coverage"].notna()]
    counts = own.groupby("set").sum(numeric_only=True)
    counts.loc["overall"] = counts.div(counts["n"], axis=0).sum()
    fifths = counts.filter(like="inside ").to_numpy() / counts.filter(like="rows ").to_numpy()
    misses = counts[["below", "above"]].div(counts["n"], axis=0).assign(**{"worst fifth": fifths.min(axis=1)})
    return misses.join(table)


def cost_table(scores: pd.DataFrame, task: str) -> pd.DataFrame:
    """For one response, summed over the sets that each peer ran on."""
    rows = {}
    for peer in scores.loc[(scores["task"] == task) & scores["wall"].notna(), "contender"].unique():
        cpu, wall, memory = (_paired(scores, task, peer, column) for column in ("cpu", "wall", "peak_mb"))
        rows[peer] = {
            "sets": len(cpu),
            "CPU s": cpu["theirs"].sum(),
            "wall s": wall["theirs"].sum(),
            "peak MB": memory["theirs"].max(),
            "ssel-dask's CPU ÷ this": cpu["ours"].sum() / cpu["theirs"].sum(),
            "ssel-dask's wall ÷ this": wall["ours"].sum() / wall["theirs"].sum(),
        }
    return pd.DataFrame(rows).T


def yardstick_lines(scores: pd.DataFrame) -> list[str]:
    """Recorded CPU times come from another machine. The random forest, run on both, converts them."""
    forest = _paired(scores, "predict", "random-forest", "cpu")
    forest_then = _paired(scores, "predict", "sklearn-random-forest (recorded)", "cpu")["theirs"]
    lines = []
    sets = scores.loc[scores["contender"] == "ssel (recorded)", "set"].unique().tolist()
    if sets and set(sets) <= set(forest.index):
        ratio = forest["ours"][sets].sum() / (_SSEL_OVER_FOREST * forest["theirs"][sets].sum())
        lines.append(f"CPU time ÷ ssel's, over {len(sets)} sets: 1/{1 / ratio:.1f}")
    autogluon = _paired(scores, "predict", "autogluon (recorded)", "cpu")["theirs"]
    if len(sets := autogluon.index.intersection(forest.index)):
        speed = forest["theirs"][sets].sum() / forest_then[sets].sum()
        ratio = forest["ours"][sets].sum() / (speed * autogluon[sets].sum())
        lines.append(f"CPU time ÷ AutoGluon's recorded, over {len(sets)} sets: 1/{1 / ratio:.1f}")
    return lines


def markdown(table: pd.DataFrame) -> str:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return (
                ""
                if np.isnan(value)
                else f"{value:,.0f}"
                if value >= 100 or value.is_integer()
                else f"{value:.3f}"
            )
        return str(value)

    rows = [[table.index.name or "", *table.columns], ["---"] * (table.shape[1] + 1), *table.itertuples()]
    return "\n".join(f"| {' | '.join(map(cell, row))} |" for row in rows)


def summarise(scores: pd.DataFrame) -> str:
    parts = []
    for task in scores.loc[scores["contender"] == "ssel-dask", "task"].unique():
        parts += [f"## {task}", markdown(error_table(scores, task))]
        if task in ("predict", "fill"):
            parts += [markdown(interval_table(scores, task)), markdown(cost_table(scores, task))]
        if task == "predict":
            parts += yardstick_lines(scores)
    return "\n\n".join(parts)
