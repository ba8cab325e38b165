"""Flags made from the option classes. A config file supplies their defaults."""

import functools
import os
import re
import sys
from collections.abc import Callable, Collection
from dataclasses import Field, fields
from typing import Any

import click
from click.core import ParameterSource

from ssel_dask.errors import InputError, nearest
from ssel_dask.options.checks import read_config

Command = Callable[..., None]

_COUNT_OR_WORD = ("folds", "outer_folds", "max_companions")
_MEANT_FOR_A_FIT = ("fill", "join", "on", "out", "overwrite", "responses")
"""A command that reads a run takes these only from its own table. A fit's fill would pass labels through."""


class _Declared(click.Option):
    """The library checks a config file's value as it stands. Click would round 1.5, and refuse a table."""

    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        if ctx.get_parameter_source(str(self.name)) is ParameterSource.DEFAULT_MAP:
            return value
        return super().type_cast_value(ctx, value)


def flag(name: str, **settings: Any) -> Callable[[Command], Command]:
    """An option whose value the library reads and checks."""
    return click.option(name, cls=_Declared, **settings)


def flags_of(*kinds: type, only: Collection[str] | None = None) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for declared in reversed([declared for kind in kinds for declared in fields(kind)]):
            if only is None or declared.name in only:
                command = _flag(declared)(command)
        return command

    return decorate


def _flag(declared: Field[Any]) -> Callable[[Command], Command]:
    name, rules = declared.name.replace("_", "-"), declared.metadata
    text = rules["help"] + ("" if declared.default in (None, ()) else f" Default: {declared.default}.")
    if rules.get("kind") is bool:
        return click.option(f"--{name}/--no-{name}", default=None, help=text)
    return flag(
        f"--{name}",
        required=name == "responses",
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
        "--config",
        type=click.Path(dir_okay=False),
        metavar="FILE.toml",
        is_eager=True,
        expose_value=False,
        callback=_read_defaults,
        help="Options. Flags win.",
    )
    @click.option("--quiet", "-q", is_flag=True, help="Print only warnings and errors.")
    @click.option("--debug", is_flag=True, expose_value=False, help="Show a traceback with an error.")
    @functools.wraps(command)
    def with_given(**values: Any) -> None:
        source = click.get_current_context().get_parameter_source
        given = {name: value for name, value in values.items() if source(name) is not ParameterSource.DEFAULT}
        if "dashboard" in values and given.get("quiet"):
            given.setdefault("dashboard", False)
        for name in _COUNT_OR_WORD:
            if re.fullmatch(r"-?\d+", str(given.get(name))):
                given[name] = int(given[name])
        if ":" in str(given.get("learners")) or given.get("trust"):
            sys.path.append(os.getcwd())  # A learner's module is usually beside the data.
        command(**given)

    return with_given


def _read_defaults(context: click.Context, _: click.Parameter, path: str | None) -> None:
    """One file can serve several commands: each takes the options that it has, then its own table."""
    if not path or context.resilient_parsing:
        return
    group = context.find_root().command
    assert isinstance(group, click.Group)
    known = {str(one.name) for command in group.commands.values() for one in _options(command)} - {"config"}
    own = {one.name: one for one in _options(context.command)}
    given = read_config(path)
    tables = {name: given.pop(name) for name in group.commands if isinstance(given.get(name), dict)}
    if any(argument.name == "run" for argument in context.command.params):
        given = {name: value for name, value in given.items() if name not in _MEANT_FOR_A_FIT}
    given |= {
        name.replace("-", "_"): value for name, value in tables.get(str(context.command.name), {}).items()
    }
    for name, value in given.items():
        if name not in known:
            raise InputError(f"{path}: there is no option {name!r}.{nearest(name, known)}")
        if name in own and own[name].is_flag and not isinstance(value, bool):
            raise InputError(f"{path}: {name} is {value!r}. Give true or false.")
    context.default_map = given


def _options(command: click.Command) -> list[click.Option]:
    return [one for one in command.params if isinstance(one, click.Option)]
