"""The commands that fit a run again. Words in capitals stand for what the store does not record."""

import shlex
from collections.abc import Iterator, Sequence

from msgspec.structs import asdict

from ssel_dask.options import Range
from ssel_dask.store import Store
from ssel_dask.tables.columns.roles import ROW_NUMBER

_NAMES_PER_FLAG = 500
"""A list given twice adds up, and Linux allows 128 kB for one word of a command."""


def command_lines(store: Store) -> list[str]:
    """Empty when flags cannot say it: for estimators or renamed learners."""
    renamed = any(name != learner for name, learner in (store.settings.learners or {}).items())
    if store.inputs.manifest.estimators or renamed:
        return []
    count = len(store.inputs.schema.datasets)
    tables = ["TABLE"] if count == 1 else [f"TABLE{number + 1}" for number in range(count)]
    fit = ["ssel-dask", "fit", *tables, "--out", "RUN", *_column_flags(store), *_setting_flags(store)]
    return [
        shlex.join(fit),
        *(f"ssel-dask resume RUN --max-iter {limit}" for limit in store.header.sweep_limits[1:]),
    ]


def fold_count(store: Store) -> int:
    return int(store.inputs.folds.max()) + 1


def _column_flags(store: Store) -> Iterator[str]:
    schema = store.inputs.schema
    yield from _names("responses", schema.responses)
    features = (name for encoding in schema.encodings for name in encoding.features)
    yield from _names("features", list(dict.fromkeys(features)))
    if not schema.numbered or schema.key_name == ROW_NUMBER:
        yield from _names("key", schema.key_names)
    notations = {
        name: each.kind for encoding in schema.encodings for name, each in encoding.notations.items()
    }
    for name, kind in notations.items():
        yield from (f"--{kind}", name)
    yield from schema.form.flags()
    for spelling in schema.missing:
        yield from ("--missing", spelling)
    for name, value in ({"folds": "COLUMN"} | store.inputs.manifest.row_options).items():
        yield from (f"--{name.replace('_', '-')}", value)


def _setting_flags(store: Store) -> Iterator[str]:
    """Defaults too, since another release may have others."""
    for name, value in asdict(store.settings).items():
        flag = name.replace("_", "-")
        if name == "bounds":
            yield from (word for entry in _bounds(store) for word in ("--bounds", entry))
        elif name == "totals":
            yield from (
                word for total in value for word in ("--total", f"{','.join(total.parts)}={total.whole}")
            )
        elif name == "floors":
            continue
        elif name in ("learners", "log"):
            yield from _names(flag, list(value or ()))
        elif isinstance(value, bool):
            yield f"--{flag}" if value else f"--no-{flag}"
        else:
            yield from (f"--{flag}", str(value).lower())


def _names(flag: str, names: Sequence[str]) -> Iterator[str]:
    """All of them, since their order decides the numbers too."""
    step = 1 if any("," in name for name in names) else _NAMES_PER_FLAG
    for start in range(0, len(names), step):
        yield from (f"--{flag}", ",".join(names[start : start + step]))


def _bounds(store: Store) -> list[str]:
    def written(pair: Range) -> str:
        return ":".join("" if side is None else str(side) for side in pair)

    bounds = store.settings.bounds
    if len(bounds) == len(store.inputs.responses) and len(ranges := set(bounds.values())) == 1:
        return [written(ranges.pop())]
    return [f"{name}={written(pair)}" for name, pair in bounds.items()]
