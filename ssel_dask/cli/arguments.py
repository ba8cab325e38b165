"""The arguments and flags that several commands take."""

from typing import Any

import click

from ssel_dask.cli.flags import flag, flags_of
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
products_flag = flag(
    "--products",
    metavar="NAMES|none",
    multiple=True,
    help="Which files to write, such as verdicts,report or default,predictions.",
)
detach_flag = click.option(
    "--detach",
    is_flag=True,
    help="Return once the scheduler or gateway has the job. status --wait follows it.",
)
join_flags = flags_of(Options, only=("join", "on"))
level_flag = click.option("--level", type=float, metavar="P", help="Level of the intervals. Default: 0.9.")


def out_flag(metavar: str, text: str, required: bool = True) -> Any:
    return click.option("--out", type=click.Path(), metavar=metavar, required=required, help=text)
