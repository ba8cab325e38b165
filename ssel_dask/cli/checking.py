"""The command that checks a run against newly measured rows."""

from typing import Any

from ssel_dask.cli.commands import _joins, _level, _out, _replace_file, _run, _tables, _trust, commands
from ssel_dask.cli.flags import common_flags


@commands.command()
@_run
@_tables
@_out("DIR", "Where check.csv and suspects.csv are written.")
@_level
@_joins
@_replace_file
@_trust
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
    from ssel_dask.api.checking import CHECK, SUSPECTS
    from ssel_dask.cli.display import _say, _table
    from ssel_dask.cli.progress import console, progress
    from ssel_dask.decisions.check import FAILS

    with progress(quiet) as listener:
        found = open_run(run, trust=trust).check(list(tables), listener=listener, **options)
    if not quiet:
        screen, out = console(stderr=False), options["out"].rstrip("/")
        shown = found[found["n"] > 0].sort_values(
            "verdict", key=lambda verdicts: verdicts != FAILS, kind="stable"
        )
        _table(
            screen,
            shown.loc[:, :"reason"].rename(columns={"rmse": "RMSE", "rmse_expected": "expected"}),
            CHECK,
        )
        _say(screen, f"Every response:   {out}/{CHECK}", f"Values to doubt:  {out}/{SUSPECTS}")
