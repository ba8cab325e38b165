"""Tell the user's code from an installed library's, and find what it refers to."""

import dis
import hashlib
import importlib.metadata
import importlib.util
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import takewhile
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

_READERS = re.compile(
    r"read(_\w+|lines?|er)?|(safe_)?load(txt|mat|_model)?|genfromtxt|fromfile|urlopen|connect"
    r"|eval|exec|globals|__import__|import_module"
)
_WRITING_MODES = {"a", "ab", "w", "wb", "x"}
_ATTRIBUTE_STEPS = {"LOAD_ATTR", "LOAD_METHOD"}


def library_of(module: str | None) -> str | None:
    """The exact release that a module belongs to. None for the user's own, which change under one name."""
    package = (module or "").partition(".")[0]
    if package in sys.modules:
        file = getattr(sys.modules[package], "__file__", None)
    else:
        spec = importlib.util.find_spec(package) if package.isidentifier() else None
        file = spec.origin if spec else None
    if package in sys.stdlib_module_names and (not file or file.startswith(sysconfig.get_path("stdlib"))):
        return "python"
    installed = file and {"site-packages", "dist-packages"} & set(Path(file).parts)
    return _release(package) if installed else None


@cache
def _distributions() -> Mapping[str, list[str]]:
    return importlib.metadata.packages_distributions()


@cache
def _release(package: str) -> str | None:
    """With its sources' recorded hashes, since people reinstall their own packages under one version."""
    releases = []
    for found in map(importlib.metadata.distribution, sorted(set(_distributions().get(package, ())))):
        sources = sorted(re.findall(r"^\w.*\.py,.*", found.read_text("RECORD") or "", re.MULTILINE))
        releases.append(f"{found.name} {found.version} {hashlib.sha256(repr(sources).encode()).hexdigest()}")
    return ", ".join(releases) or None


def names_in(code: CodeType) -> set[str]:
    return {name for part in _nested(code) for name in part.co_names}


def reads_outside(code: CodeType) -> str | None:
    """The name of a call that brings in values or code which cannot be seen from here, if it has one."""
    for part in _nested(code):
        for name in part.co_names:
            if _READERS.fullmatch(name) or (name == "open" and _WRITING_MODES.isdisjoint(part.co_consts)):
                return name
    return None


def used_values(function: FunctionType) -> Iterator[Any]:
    """Its globals, and what it imports as it runs. Of a user's module, only the attribute that it reads."""
    for code in _nested(function.__code__):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for index, step in enumerate(steps):
            if step.opname == "IMPORT_NAME":
                level, names = (earlier.argval for earlier in steps[index - 2 : index])
                yield from _imported("." * level + step.argval, names, function)
            elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__:
                value = function.__globals__[step.argval]
                for read in takewhile(lambda later: later.opname in _ATTRIBUTE_STEPS, steps[index + 1 :]):
                    if isinstance(value, ModuleType) and not library_of(value.__name__):
                        value = getattr(value, read.argval, None)
                yield value


def _imported(name: str, attributes: tuple[str, ...] | None, function: FunctionType) -> list[Any]:
    name = importlib.util.resolve_name(name, function.__globals__.get("__package__"))
    if library := library_of(name):
        return [library]
    try:
        module = __import__(name, fromlist=attributes or ())
    except ImportError:
        return [None]
    return [getattr(module, attribute, None) for attribute in attributes] if attributes else [module]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
