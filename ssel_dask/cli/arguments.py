"""The arguments and flags that several commands take."""

from typing import Any

import click

from ssel_dask.cli.flags import flags_of
from ssel_dask.options import Options

tables_argument = click.argument("tables", nargs=-1, required=True, metavar="TABLE...", type=click.Path())
run_argument = click.argument("run", type=click.Path())
trust_flag = click.option("--trust", is_flag=True, help="Load the run's own estimators. That can run code.")
replace_run_flag = click.option(
    "--overwrite", is_flag=True, help="Replace the run, once the new one is finished. Other files stay."
)
replace_file_flag = click.option(
    "--overwrite", is_flag=True, help="Replace a file that this command did not write."
)
join_flags = flags_of(Options, only=("join", "on"))
level_flag = click.option("--level", type=float, metavar="P", help="Level of the intervals. Default: 0.9.")


def out_flag(metavar: str, text: str, required: bool = True) -> Any:
    return click.option("--out", type=click.Path(), metavar=metavar, required=required, help=text)
