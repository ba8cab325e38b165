"""The command that checks a run against newly measured rows."""

from typing import Any

from ssel_dask.cli.arguments import (
    join_flags,
    level_flag,
    out_flag,
    replace_file_flag,
    run_argument,
    tables_argument,
    trust_flag,
)
from ssel_dask.cli.commands import commands
from ssel_dask.cli.flags import common_flags


@commands.command()
@run_argument
@tables_argument
@out_flag("DIR", "Where check.csv and suspects.csv are written.")
@level_flag
@join_flags
@replace_file_flag
@trust_flag
@common_flags
def check(
    run: str, tables: tuple[str, ...], trust: bool = False, quiet: bool = False, **options: Any
) -> None:
    """Say whether a run still holds on newly measured rows, and which of their values to doubt.

    \b
    Example:
      ssel-dask check run newly-assayed.csv --out checked
    """
    from ssel_dask import open_run
    from ssel_dask.cli import display

    with display.progress(quiet) as listener:
        found = open_run(run, trust=trust).check(list(tables), listener=listener, **options)
    if not quiet:
        display.show_check(found, options["out"])
