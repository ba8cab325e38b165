"""Flags made from the option classes, and merged with a config file."""

import functools
import os
import re
import sys
from collections.abc import Callable
from dataclasses import Field, fields
from typing import Any

import click

from ssel_dask.errors import InputError, nearest
from ssel_dask.options.checks import read_config

Command = Callable[..., None]

_COUNT_OR_WORD = ("folds", "outer_folds", "max_companions")


def flags_of(*kinds: type) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for declared in reversed([declared for kind in kinds for declared in fields(kind)]):
            command = _flag(declared)(command)
        return command

    return decorate


def _flag(declared: Field[Any]) -> Callable[[Command], Command]:
    name, rules = declared.name.replace("_", "-"), declared.metadata
    text = rules["help"] + ("" if declared.default in (None, ()) else f" Default: {declared.default}.")
    if rules.get("kind") is bool:
        return click.option(f"--{name}/--no-{name}", default=None, help=text)
    return click.option(
        f"--{name}",
        type=click.Choice(rules["choices"], case_sensitive=False)
        if "choices" in rules
        else rules.get("kind"),
        metavar=rules["metavar"] or None,
        # A list given twice adds up. Dropping the first --ignore would turn its column into a feature.
        multiple=rules.get("repeatable", False) or rules["metavar"] == "NAMES",
        help=text,
    )


def common_flags(command: Command) -> Command:
    """Add --config, --quiet and --debug. The command is given only the options that were set."""

    @click.option(
        "--config", type=click.Path(dir_okay=False), metavar="FILE.toml", help="Options. Flags win."
    )
    @click.option("--quiet", "-q", is_flag=True, help="Print only warnings and errors.")
    @click.option("--debug", is_flag=True, help="Show a traceback with an error.")
    @functools.wraps(command)
    def merged(config: str | None, **values: Any) -> None:
        context = click.get_current_context()
        given = _from_file(config, context) if config else {}
        for name, value in values.items():
            if context.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE:
                given[name] = value
        given.pop("debug", None)
        if "dashboard" in values:
            given.setdefault("dashboard", not given.get("quiet"))
        for name in _COUNT_OR_WORD:
            if re.fullmatch(r"-?\d+", str(given.get(name))):
                given[name] = int(given[name])
        if ":" in str(given.get("learners")) or given.get("trust"):
            sys.path.append(os.getcwd())  # A learner's module is usually beside the data.
        command(**given)

    return merged


def _from_file(path: str, context: click.Context) -> dict[str, Any]:
    """One file can serve several commands: each takes the options that it has, then its own table."""
    group = context.find_root().command
    assert isinstance(group, click.Group)
    known = {str(flag.name) for command in group.commands.values() for flag in _options(command)} - {"config"}
    own = {flag.name: flag for flag in _options(context.command)}
    given = read_config(path)
    tables = {name: given.pop(name) for name in group.commands if isinstance(given.get(name), dict)}
    if context.command.name == "predict":
        # These mean something else to fit. Its fill would make predict copy the labels through.
        given = {
            name: value for name, value in given.items() if name not in ("fill", "out", "overwrite", "join")
        }
    given |= {
        name.replace("-", "_"): value for name, value in tables.get(str(context.command.name), {}).items()
    }
    for name, value in given.items():
        if name not in known:
            raise InputError(f"{path}: there is no option {name!r}.{nearest(name, known)}")
        if name in own and own[name].is_flag and not isinstance(value, bool):
            raise InputError(f"{path}: {name} is {value!r}. Give true or false.")
    return {name: value for name, value in given.items() if name in own}


def _options(command: click.Command) -> list[click.Option]:
    return [flag for flag in command.params if isinstance(flag, click.Option)]


def require(given: dict[str, Any], *names: str) -> None:
    """Checked after the merge, since the config file may hold them."""
    for name in names:
        if not given.get(name):
            raise click.UsageError(f"Missing option '--{name}'.")
