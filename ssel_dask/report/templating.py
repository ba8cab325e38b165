"""Templates that escape whatever they are given, and the files that they inline."""

from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from ssel_dask.report import wording


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def static(name: str) -> Markup:
    """A style sheet or script of this package: the only text that is not escaped."""
    return Markup(_read(f"static/{name}"))


def _read(path: str) -> str:
    return files(__package__).joinpath(path).read_text(encoding="utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FunctionLoader(lambda name: _read(f"templates/{name}")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # Each template is rendered once, so optimising it costs more than it saves.
    )
    environment.filters.update(
        number=wording.number, percent=wording.percent, whole=wording.whole, counted=wording.counted
    )
    environment.globals["static"] = static
    return environment
