"""What the commands print at the end."""

import shlex
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from ssel_dask.api import demo
from ssel_dask.cli.progress import console, progress
from ssel_dask.cli.text import printable
from ssel_dask.errors import some
from ssel_dask.events import FitFinished, Listener
from ssel_dask.stack.verdict import MEANINGS, NO_BETTER, NO_CAVEAT, NOT_FITTED
from ssel_dask.store import folder_at
from ssel_dask.store.formats import FORMAT

if TYPE_CHECKING:
    from ssel_dask import Evaluation, Run

__all__ = [
    "fitting",
    "progress",
    "show_check",
    "show_demo",
    "show_evaluation",
    "show_predicted",
    "show_state",
    "show_status",
]

_MOST_ROWS, _MOST_CAVEATS = 25, 5
_MAIN_FILES = {
    "predictions.csv": "Predictions",
    "residuals_oof.parquet": "Held out",
    "suspects.csv": "Outliers",
    "report.html": "Report",
}
_VERDICT_COLUMNS = {
    "response": ("response", ""),
    "verdict": ("verdict", ""),
    "n": ("measured", ""),
    "rmse": ("error", "the root mean square error on measured samples that the model had not seen."),
    "rmse_new": ("on your rows", "the error to expect on the rows to predict, by how unlike those they are."),
    "rrmse_new": ("relative", "the error over that of guessing the mean. 0 is perfect, and 1 is no help."),
    "rrmse_fill": ("with other values", "the same, when a sample's other measured values are used too."),
    "auc": ("AUC", "how often a positive sample is ranked above a negative one. 0.5 is chance."),
}


def _table(screen: Console, rows: pd.DataFrame, rest_in: str = "") -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name, values in rows.items():
        table.add_column(
            str(name), justify="right" if values.dtype.kind in "iuf" else "left", overflow="fold"
        )
    for row in rows.head(_MOST_ROWS).itertuples(index=False):
        table.add_row(
            *("" if pd.isna(v) else f"{v:.3g}" if isinstance(v, float) else printable(v) for v in row)
        )
    screen.print(table)
    if len(rows) > _MOST_ROWS:
        _say(screen, f"{len(rows) - _MOST_ROWS:,} more are in {rest_in}.")


def _say(screen: Console, *lines: str) -> None:
    for line in lines:
        screen.print(printable(line), soft_wrap=not screen.is_terminal or "/" in line)


def _where(location: str, files: Collection[str]) -> list[str]:
    return [f"{title + ':':<13}{location}/{file}" for file, title in _MAIN_FILES.items() if file in files]


@contextmanager
def fitting(out: str, quiet: bool, detached: bool = False) -> Iterator[Listener]:
    """A fit's progress, and at the end its verdicts and what to do next."""
    ends: list[FitFinished] = []
    with progress(quiet, ends.append) as listener:
        yield listener
    screen, location = console(stderr=True), folder_at(out).location
    if detached and not quiet:
        _say(screen, f"The cluster has the job. Follow it: ssel-dask status {shlex.quote(location)} --wait")
    for end in ends[-1:]:
        _show_verdicts(screen, pd.DataFrame(end.verdicts))
        _show_next(screen, location, end)


def _show_verdicts(screen: Console, verdicts: pd.DataFrame) -> None:
    verdicts = verdicts.astype(dict.fromkeys(verdicts.filter(regex="rmse|auc"), float))
    verdicts["rrmse_new"] = verdicts["rrmse_new"].fillna(verdicts["rrmse"])
    shown = {name: pair for name, pair in _VERDICT_COLUMNS.items() if verdicts[name].notna().any()}
    headings = {name: heading for name, (heading, _) in shown.items()}
    _table(screen, verdicts[list(shown)].rename(columns=headings), "verdicts.csv")
    _say(screen, *(f"{heading}: {meaning}" for heading, meaning in shown.values() if meaning), "")
    counts = verdicts["verdict"].value_counts()
    _say(screen, *(f"{counts[name]:,} {name}: {text}" for name, text in MEANINGS.items() if name in counts))
    noted = verdicts[verdicts["caveat"] != NO_CAVEAT].groupby("caveat", sort=False)["response"]
    _say(screen, *(f"{some(names)}: {caveat}" for caveat, names in islice(noted, _MOST_CAVEATS)))


def _show_next(screen: Console, location: str, end: FitFinished) -> None:
    folder = shlex.quote(location)
    _say(screen, "", *_where(location, end.files))
    if end.left_out:
        _say(
            screen,
            f"The table is large, so these were not written: {', '.join(end.left_out)}. To get one:",
            f"  ssel-dask report {folder} --products {end.left_out[0]}",
        )
    _say(screen, "", "Next:")
    if any(row["verdict"] in (NO_BETTER, NOT_FITTED) for row in end.verdicts):
        _say(screen, "  For the responses that cannot be trusted, measure more samples or add features.")
    _say(
        screen,
        f"  Predict new rows:        ssel-dask predict {folder} new.csv --out predicted.csv",
        f"  Explain the predictions: ssel-dask explain {folder} new.csv --out why.csv",
        f"  What to measure next:    ssel-dask suggest {folder} --budget 20 --out next.csv",
        f"  What to measure always:  ssel-dask panel {folder} --out panel.csv",
        f"  Test it on new results:  ssel-dask check {folder} measured.csv --out checked",
        "  Test it on this table:   ssel-dask evaluate, with the same table and options",
    )


def show_demo(run: "Run", scores: pd.DataFrame, rows: int, decision: demo.Decision) -> None:
    screen = console(stderr=False)
    _say(screen, "", f"On {rows} held-out samples, whose true values the fit never saw:")
    _table(screen, scores)
    _say(
        screen,
        f"You can pay for {demo.ASSAYS} assays. Which samples have over {demo.CADMIUM_LIMIT} ppm of cadmium?",
        f"suggest picks {', '.join(decision.samples)}.",
        f"It expects {decision.expected:.1f} of them to, and {decision.found} really do. "
        f"Picks at random would find {decision.at_random:.1f}.",
        "",
        f"Table:       {run.location}/{demo.TABLE}",
        *_where(run.location, ("predictions.csv", "suspects.csv", "report.html")),
        "",
        "Now your own table: ssel-dask fit TABLE --responses A,B,C --out run",
    )


def show_predicted(out: str, rows: int, extrapolating: bool, is_ranked: bool) -> None:
    if is_ranked:
        said = f"Ranked {rows:,} rows, and wrote the chosen ones to {out}."
    else:
        far = " The column extrapolating_reason says which to distrust, and why."
        said = f"Wrote {rows:,} rows to {out}.{far * extrapolating}"
    _say(console(stderr=True), said)


def show_evaluation(evaluation: "Evaluation", out: str) -> None:
    from ssel_dask.api.evaluation import SCORES, VERDICTS

    screen = console(stderr=False)
    chain = evaluation.scores.query("model == 'chain'").set_index("response")
    verdicts = evaluation.verdicts.set_index("response")
    headings = {
        "n": "held out",
        "rmse": "RMSE",
        "rrmse": "error / mean's",
        "coverage": "coverage",
        "better_than_mean": "better than the mean",
        "helped_by_chain": "helped by the chain",
        "helped_by_fill": "helped by fill",
    }
    _table(
        screen, chain.join(verdicts).filter(list(headings)).rename(columns=headings).reset_index(), VERDICTS
    )
    for question in filter(verdicts.__contains__, list(headings)[-3:]):
        count = (verdicts[question] == "yes").sum()
        _say(
            screen,
            f"{headings[question].capitalize()}, beyond chance: {count:,} of {len(verdicts):,} responses.",
        )
    _say(screen, f"Every model's scores, with the interval score and CRPS: {out.rstrip('/')}/{SCORES}")


def show_check(found: pd.DataFrame, out: str) -> None:
    from ssel_dask.api.checking import CHECK, SUSPECTS
    from ssel_dask.decisions.check import FAILS

    screen, out = console(stderr=False), out.rstrip("/")
    shown = found[found["n"] > 0].sort_values(
        "verdict", key=lambda verdicts: verdicts != FAILS, kind="stable"
    )
    _table(
        screen, shown.loc[:, :"reason"].rename(columns={"rmse": "RMSE", "rmse_expected": "expected"}), CHECK
    )
    _say(screen, f"Every response:   {out}/{CHECK}", f"Values to doubt:  {out}/{SUSPECTS}")


def _current_stage(progress: dict[str, Any]) -> list[str]:
    current = progress.get("current")
    return ["In {stage}: {fits_done:,} of {fits:,} fits done".format(**current)] if current else []


def show_state(status: dict[str, Any]) -> None:
    _say(console(stderr=False), f"{status['run']}: {status['state']}")


def show_status(status: dict[str, Any]) -> None:
    screen = console(stderr=False)
    show_state(status)
    if status["state"] == "interrupted":
        # fit refuses a run of an older format.
        again = "The same command" if status.get("format", FORMAT) == FORMAT else "ssel-dask resume"
        _say(screen, f"{again} goes on from here.")
    if "waiting_for" in status:
        _say(screen, f"It waits for {status['waiting_for']}.")
    if "replacement" in status:
        stopped = status["state"] in ("finished", "interrupted")
        how = "was interrupted, and the same command goes on with it" if stopped else "is under way"
        _say(screen, f"An overwrite {how}.", *_current_stage(status["replacement"]), "The run until then:")
    if "format" in status:
        _say(screen, f"Run id: {status['run_id']}", f"Store format {status['format']}")
    if settings := status.get("settings"):
        _say(
            screen, "Settings: " + ", ".join(f"{name} {str(value)[:80]}" for name, value in settings.items())
        )
    if "responses" in status:
        sizes = (f"{status[name]:,} {name}" for name in ("responses", "training_rows", "prediction_rows"))
        _say(screen, ", ".join(sizes).replace("_", " "))
    _say(screen, *_current_stage(status))
    if "stopped_because" in status:
        _say(screen, f"Stopped because {status['stopped_because']}.")
    for stage, members in status.get("left_out", {}).items():
        _say(screen, f"In {stage}, the pilot responses left out {', '.join(members)}.")
    for name in ("iterations", "scores"):
        if status.get(name):
            _table(screen, pd.DataFrame(status[name]), "the output of --json")
    _say(screen, *dict.fromkeys(status.get("problems", ())))
