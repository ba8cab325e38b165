"""The commands. Each hands its arguments to the library and shows what comes back."""

import json
from typing import Any

import click
from click.shell_completion import get_completion_class

from ssel_dask.cli.arguments import (
    detach_flag,
    join_flags,
    level_flag,
    out_flag,
    products_flag,
    replace_file_flag,
    replace_run_flag,
    run_argument,
    tables_argument,
    trust_flag,
)
from ssel_dask.cli.flags import common_flags, flag, flags_of
from ssel_dask.options import ClusterOptions, Options
from ssel_dask.version import __version__


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, message="%(prog)s %(version)s")
@click.option("--debug", is_flag=True, hidden=True, expose_value=False)
def commands() -> None:
    """Predict many costly measurements per sample, say how far to trust them, and choose what to measure.

    \b
    Examples:
      ssel-dask demo
      ssel-dask fit samples.xlsx --responses Cd,Co,Cu --out run
      ssel-dask predict run new.csv --out predicted.csv
      ssel-dask suggest run --budget 20 --out next.csv
    """


@commands.command()
@out_flag("RUN", "The run's folder. Default: demo-run.", required=False)
@replace_run_flag
@flags_of(ClusterOptions)
@common_flags
def demo(out: str = "demo-run", quiet: bool = False, **options: Any) -> None:
    """Fit a made-up soil survey, score it on held-out rows, and choose which of them to assay.

    It leaves the survey in the run's folder: as one table, and as a laboratory would export it.

    \b
    Example:
      ssel-dask demo --out demo-run
    """
    from ssel_dask import chain_pipeline
    from ssel_dask.api.demo import RESPONSES, decide, held_out_scores, practice_files, soil_survey
    from ssel_dask.cli import display
    from ssel_dask.products.table_files import write_frames

    table, truth = soil_survey()
    with display.progress(quiet) as listener:
        run = chain_pipeline(table, RESPONSES, out, listener=listener, **options)
    for name, rows in practice_files(table, truth).items():
        if name not in run.store.folder.names():
            write_frames(run.store.folder, name, [rows])
    scores = held_out_scores(table, truth, run.predictions)
    display.show_demo(run, scores, len(truth), decide(run, table, truth))


@commands.command()
@tables_argument
@out_flag("RUN", "The run's folder, or a URL such as s3://bucket/run.")
@flags_of(Options, ClusterOptions)
@products_flag
@detach_flag
@replace_run_flag
@click.option("--trust", is_flag=True, hidden=True)
@common_flags
def fit(tables: tuple[str, ...], quiet: bool = False, trust: bool = False, **options: Any) -> None:
    """Fit the chain, and predict what the table has not measured.

    A TABLE is CSV, TSV, Excel or Parquet. Batches with the same columns are pooled, and other tables are
    datasets, joined by key. After a crash, the same command goes on.

    \b
    Examples:
      ssel-dask fit soil.csv --responses Cd,Co,Cu --out run
      ssel-dask fit cores.xlsx --responses '*_ppm' --join collars.csv --group hole --out run
      ssel-dask fit results.csv --long analyte,value --responses Cd,Co,Cu --out run
      ssel-dask fit screen.parquet --responses @drugs.txt --out s3://lab/run --scheduler tls://dask:8786
    """
    from ssel_dask import chain_pipeline
    from ssel_dask.cli import display

    with display.fitting(options["out"], quiet, options.get("detach", False)) as listener:
        chain_pipeline(list(tables), listener=listener, **options)


@commands.command()
@run_argument
@click.option("--max-iter", type=int, metavar="N", help="Most sweeps to add. Default: as in the fit.")
@products_flag
@detach_flag
@trust_flag
@flags_of(ClusterOptions)
@common_flags
def resume(run: str, trust: bool = False, quiet: bool = False, **options: Any) -> None:
    """Add sweeps to a finished run and stitch again, or finish an interrupted fit.

    \b
    Example:
      ssel-dask resume run --max-iter 3
    """
    from ssel_dask import open_run
    from ssel_dask.cli import display

    with display.fitting(run, quiet, options.get("detach", False)) as listener:
        open_run(run, trust=trust).resume(listener=listener, **options)


@commands.command()
@run_argument
@tables_argument
@out_flag("FILE", "A .csv or .parquet file, NAME.parquet/ for a folder of parts, or - for standard output.")
@flag("--responses", metavar="NAMES", multiple=True, help="Only these, at only their cost.")
@flag("--keep", metavar="COLS", multiple=True, help="Copy these columns of the table, such as coordinates.")
@flag("--top", type=int, metavar="N", help="Only each response's N highest rows.")
@flag("--bottom", type=int, metavar="N", help="Only each response's N lowest rows.")
@click.option("--fill", is_flag=True, help="Also read the rows' measured responses, and pass them through.")
@level_flag
@flag(
    "--quantiles",
    metavar="P,P",
    multiple=True,
    help="Add these quantiles of each response, such as 0.05,0.95.",
)
@flag(
    "--chance",
    metavar="CONDITION",
    multiple=True,
    help="Add the chance of a condition, such as 'Au>0.5' or 'YS>1000 & Elongation>10'.",
)
@click.option("--delivery", type=float, metavar="P", help="Add this quantile of the residuals, as ssel does.")
@join_flags
@replace_file_flag
@trust_flag
@flags_of(ClusterOptions)
@common_flags
def predict(
    run: str,
    tables: tuple[str, ...],
    trust: bool = False,
    overwrite: bool = False,
    quiet: bool = False,
    **options: Any,
) -> None:
    """Apply a run to new rows.

    \b
    Examples:
      ssel-dask predict run new.csv --out predicted.csv
      ssel-dask predict run partly-assayed.csv --fill --level 0.95 --out filled.csv
      ssel-dask predict run new.csv --quantiles 0.05,0.95 --chance 'Cd>0.8' --out risks.csv
      ssel-dask predict run library.parquet/ --responses EGFR --top 1000 --out hits.csv
    """
    from ssel_dask import open_run
    from ssel_dask.api.predicting import PredictionJob
    from ssel_dask.cli import display
    from ssel_dask.products.saving import prediction_destination

    out, opened = options.pop("out"), open_run(run, trust=trust)
    file = prediction_destination(out, opened.store.folder, [*tables, options.get("join")], overwrite)
    with display.progress(quiet) as listener:
        prediction = PredictionJob(opened, list(tables), listener=listener, **options)
        prediction.write(file)
    if not quiet:
        is_ranked = "top" in options or "bottom" in options
        display.show_predicted(out, prediction.tally.rows, bool(prediction.tally.reasons), is_ranked)


@commands.command()
@tables_argument
@out_flag("DIR", "Where evaluation.csv is written.")
@click.option("--outer-folds", metavar="N|COLUMN", help="A count, or a column of folds. Default: 5.")
@level_flag
@flags_of(Options, ClusterOptions)
@replace_file_flag
@common_flags
def evaluate(tables: tuple[str, ...], quiet: bool = False, **options: Any) -> None:
    """Measure the error on new samples: the whole fit, inside outer folds.

    \b
    Example:
      ssel-dask evaluate cores.csv --responses Au,Ag --group hole --out evaluation
    """
    import ssel_dask
    from ssel_dask.cli import display

    with display.progress(quiet) as listener:
        evaluation = ssel_dask.evaluate(list(tables), listener=listener, **options)
    display.show_evaluation(evaluation, options["out"])


@commands.command()
@run_argument
@click.option("--json", "as_json", is_flag=True, help="Print everything, as JSON.")
@click.option("--wait", is_flag=True, help="Follow a fit to its end, and exit as it would have.")
@common_flags
def status(run: str, as_json: bool = False, wait: bool = False, quiet: bool = False) -> None:
    """Show a finished, running or interrupted run's settings, progress and scores.

    \b
    Examples:
      ssel-dask status run --json
      ssel-dask status s3://lab/run --wait
    """
    from ssel_dask.cli import display
    from ssel_dask.products.following import follow
    from ssel_dask.products.status import run_status
    from ssel_dask.store import folder_at

    if wait:
        with display.fitting(run, quiet) as listener:
            follow(folder_at(run), listener)
    found = run_status(folder_at(run))
    if as_json:
        click.echo(json.dumps(found, indent=2))
    elif wait:
        display.show_state(found)
    else:
        display.show_status(found)


@commands.command()
@run_argument
@products_flag
@click.option(
    "--effects",
    is_flag=True,
    help="Draw every response's effect curves. A fit draws those that cost it little.",
)
@trust_flag
@flags_of(ClusterOptions)
@common_flags
def report(run: str, quiet: bool = False, trust: bool = False, **options: Any) -> None:
    """Write report.html and the tables again, from the store.

    \b
    Examples:
      ssel-dask report run
      ssel-dask report run --products predictions
    """
    from ssel_dask import open_run
    from ssel_dask.cli import display

    with display.progress(quiet) as listener:
        location = open_run(run, trust=trust).report(listener=listener, **options)
    if not quiet:
        click.echo(location)


@commands.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands and options in a shell.

    \b
    Example:
      ssel-dask completion bash >> ~/.bashrc
    """
    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(completer(commands, {}, "ssel-dask", "_SSEL_DASK_COMPLETE").source())
