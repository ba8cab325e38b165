"""The commands that plan measurements."""

from typing import Any

import click

from ssel_dask.cli.arguments import join_flags, out_flag, replace_file_flag, run_argument, trust_flag
from ssel_dask.cli.commands import commands
from ssel_dask.cli.flags import common_flags, flag

_file = out_flag("FILE", "The .csv or .parquet file to write, or - for standard output.")
_cost = flag(
    "--cost", metavar="NAME=PRICE", multiple=True, help="The price of a response, or of a glob. Default: 1."
)


@commands.command()
@run_argument
@_file
@_cost
@flag("--budget", type=float, metavar="N", help="The most to spend on one sample. Default: list them all.")
@replace_file_flag
@click.option("--trust", is_flag=True, hidden=True)
@common_flags
def panel(run: str, trust: bool = False, quiet: bool = False, **options: Any) -> None:
    """Choose the responses to measure routinely, so that fill can supply the rest.

    \b
    Examples:
      ssel-dask panel run --out panel.csv
      ssel-dask panel run --cost Au=25 --cost '*_ppm=4' --budget 40 --out panel.csv
    """
    from ssel_dask import open_run
    from ssel_dask.cli.progress import progress

    with progress(quiet) as listener:
        open_run(run).panel(listener=listener, **options)


@commands.command()
@run_argument
@click.argument("tables", nargs=-1, metavar="[TABLE]...", type=click.Path())
@_file
@flag("--budget", type=float, metavar="N", required=True, help="The most to spend in all.")
@flag(
    "--goal",
    metavar="GOAL",
    multiple=True,
    help="What to look for: max NAME, min NAME and conditions, as in 'max YS & El>25 & route=cast'.",
)
@flag(
    "--vary",
    metavar="NAME=VALUES",
    multiple=True,
    help="Draw candidates with this feature in a range, LOW:HIGH, or among choices, a,b,c.",
)
@flag("--sum", metavar="A,B,C=N", multiple=True, help="Features of drawn candidates that add up to N.")
@_cost
@join_flags
@replace_file_flag
@trust_flag
@common_flags
def suggest(
    run: str, tables: tuple[str, ...] = (), trust: bool = False, quiet: bool = False, **options: Any
) -> None:
    """Choose what to make and measure next: among new rows, drawn candidates or the run's own table.

    Without a goal, it chooses the cells that most reduce the error of all the gaps.

    \b
    Examples:
      ssel-dask suggest run --budget 50 --out next.csv
      ssel-dask suggest run new.csv --budget 500 --cost Au=25 --goal 'Au>0.5' --out next.csv
      ssel-dask suggest run --budget 8 --goal 'max YS' --vary T=600:900 --sum Al,Ni,Fe=100 --out next.csv
    """
    from ssel_dask import open_run
    from ssel_dask.cli.progress import progress

    with progress(quiet) as listener:
        open_run(run, trust=trust).suggest(list(tables) or None, listener=listener, **options)
