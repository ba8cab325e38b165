"""The ``ssel-dask`` command. It loads nothing heavy until a command runs."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from ssel_dask.cli import checking, explaining, planning  # noqa: F401  They add their commands.
from ssel_dask.cli.commands import commands
from ssel_dask.cli.text import printable
from ssel_dask.errors import InputError, SselError

_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    if arguments is None:  # The process is ours. Collecting while libraries load and unload frees nothing.
        arguments = sys.argv[1:]
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(commands.main(list(arguments), "ssel-dask", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        click.echo("Interrupted. Run the same command again: finished fits are kept.", err=True)
        os._exit(130)  # All is cleaned up by now. An ordinary exit would wait for threads in mid-fit.
    except Exception as error:
        if "--debug" in arguments:
            import traceback

            traceback.print_exc()
        click.echo(printable(f"Error: {_explain(error)}"), err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)


def _explain(error: Exception) -> str:
    if isinstance(error, SselError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error}. Once that is fixed, run the same command again: finished fits are kept."
    return f"{type(error).__name__}: {error}. --debug shows where."
