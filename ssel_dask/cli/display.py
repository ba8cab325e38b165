"""What the commands print at the end."""

import shlex
from typing import TYPE_CHECKING, Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from ssel_dask.api import demo
from ssel_dask.cli.progress import console, progress
from ssel_dask.cli.text import printable
from ssel_dask.errors import some
from ssel_dask.events import Caution, Listener
from ssel_dask.products.verdicts import MEANINGS, NO_BETTER, NOT_FITTED
from ssel_dask.store.formats import FORMAT

if TYPE_CHECKING:
    from ssel_dask import Evaluation, Run

__all__ = [
    "progress",
    "show_check",
    "show_demo",
    "show_evaluation",
    "show_predicted",
    "show_run",
    "show_status",
]

_MOST_ROWS = 25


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


def _where(run: "Run") -> tuple[str, ...]:
    return (
        f"Predictions: {run.location}/predictions.csv",
        f"Suspects:    {run.location}/suspects.csv",
        f"Report:      {run.location}/report.html",
    )


def show_run(run: "Run", quiet: bool) -> None:
    screen = console(stderr=True)
    if not quiet:
        _show_verdicts(screen, run)
    with progress(quiet) as listener:
        _warn_of_mistakes(run, listener)
    if not quiet:
        _show_next(screen, run)


def _show_verdicts(screen: Console, run: "Run") -> None:
    from ssel_dask.products.verdicts import goes_by_new_rows
    from ssel_dask.report.overview import overview, ranked

    verdicts = ranked(run.verdicts).sort_index()
    outlook = overview(run.store, verdicts).outlook
    headings = {
        "response": "response",
        "verdict": "verdict",
        "n": "measured",
        **({"rmse": "out of fold", "rmse_new": "rmse_new"} if outlook else {"rmse": "RMSE"}),
        "relative": "error / mean's",
        **({"rrmse_fill": "with fill"} if run.settings.fill else {}),
    }
    _table(screen, verdicts[list(headings)].rename(columns=headings), "verdicts.csv")
    if outlook:
        basis = "rmse_new" if goes_by_new_rows(run.store) else "the out-of-fold error"
        _say(screen, f"The verdicts go by {basis}. {outlook.text}", "")
    counts = verdicts["verdict"].value_counts()
    _say(screen, *(f"{counts[name]:,} {name}: {text}" for name, text in MEANINGS.items() if name in counts))


def _warn_of_mistakes(run: "Run", listener: Listener) -> None:
    """One wild label can decide a response's scores. These stand out in the report, and have a hint."""
    from ssel_dask.report.suspects import suspects

    found, inputs = suspects(run.store), run.store.inputs
    mistakes = [
        f"{inputs.responses[each.response]} is {each.measured:g} for {inputs.keys[each.row]} ({each.hint})"
        for each in found.listed[: found.standing_out]
        if each.hint
    ]
    if mistakes:
        listener(
            Caution(
                f"These values look like mistakes, which would distort the scores: {some(mistakes, 3)}. "
                "See suspects.csv. If you correct any, fit again with --overwrite."
            )
        )


def _show_next(screen: Console, run: "Run") -> None:
    _say(screen, "", *_where(run), "", "Next:")
    if run.verdicts["verdict"].isin([NO_BETTER, NOT_FITTED]).any():
        _say(screen, "  For the responses that cannot be trusted, measure more samples or add features.")
    folder = shlex.quote(run.location)
    _say(
        screen,
        f"  Predict new rows:        ssel-dask predict {folder} new.csv --out predicted.csv",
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
        *_where(run),
        "",
        "Now your own table: ssel-dask fit TABLE --responses A,B,C --out run",
    )


def show_predicted(out: str, rows: int, extrapolating: int) -> None:
    far = " The column extrapolating_reason says which to distrust, and why." if extrapolating else ""
    _say(console(stderr=True), f"Wrote {rows:,} rows to {out}.{far}")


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


def show_status(status: dict[str, Any]) -> None:
    screen = console(stderr=False)
    _say(screen, f"{status['run']}: {status['state']}")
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
        _say(screen, f"Store format {status['format']}")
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
