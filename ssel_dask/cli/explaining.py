"""The command that explains predictions."""

from typing import Any

import click

from ssel_dask.cli.arguments import join_flags, out_flag, replace_file_flag, run_argument, trust_flag
from ssel_dask.cli.commands import commands
from ssel_dask.cli.flags import common_flags


@commands.command()
@run_argument
@click.argument("tables", nargs=-1, metavar="[TABLE...]", type=click.Path())
@out_flag("FILE", "A CSV or Parquet file, or - for standard output.")
@click.option("--responses", multiple=True, metavar="NAMES", help="Only these. Default: all.")
@join_flags
@replace_file_flag
@trust_flag
@common_flags
def explain(
    run: str,
    out: str,
    tables: tuple[str, ...] = (),
    overwrite: bool = False,
    trust: bool = False,
    quiet: bool = False,
    **options: Any,
) -> None:
    """Say how much each feature adds to each prediction, or takes from it.

    With no TABLE, it explains the run's own rows.

    \b
    Example:
      ssel-dask explain run new.csv --out why.csv
    """
    from ssel_dask import open_run
    from ssel_dask.api import explaining
    from ssel_dask.cli import display
    from ssel_dask.events import Notice

    opened = open_run(run, trust=trust)
    file = explaining.explanation_file(opened, out, [list(tables), options.get("join")], overwrite)
    with display.progress(quiet) as listener:
        chunks = explaining.explain_chunks(opened, list(tables) or None, listener=listener, **options)
        file.write(map(explaining.writable, chunks))
        written = "" if out == "-" else f"Wrote {out}. "
        listener(Notice(f"{written}Contributions describe the model, not causes."))
