"""The commands that fit a run again. Words in capitals stand for what the store does not record."""

import shlex
from collections.abc import Iterator, Sequence

from msgspec.structs import asdict

from ssel_dask.options import Range
from ssel_dask.store import Store
from ssel_dask.tables.columns.roles import ROW_NUMBER

_MOST_NAMES = 60


def command_lines(store: Store) -> list[str]:
    """Empty when flags cannot say it: for estimators, renamed learners, or a great many bounds."""
    renamed = any(name != learner for name, learner in (store.settings.learners or {}).items())
    if store.inputs.manifest.estimators or renamed or len(_bounds(store)) > _MOST_NAMES:
        return []
    count = len(store.inputs.schema.datasets)
    tables = ["TABLE"] if count == 1 else [f"TABLE{number + 1}" for number in range(count)]
    fit = ["ssel-dask", "fit", *tables, "--out", "RUN", *_column_flags(store), *_setting_flags(store)]
    return [shlex.join(fit), *(f"ssel-dask resume RUN --max-iter {leg}" for leg in store.header.legs[1:])]


def fold_count(store: Store) -> int:
    return int(store.inputs.folds.max()) + 1


def _column_flags(store: Store) -> Iterator[str]:
    schema = store.inputs.schema
    yield from _names("responses", schema.responses)
    features = (name for encoding in schema.encodings for name in encoding.features)
    yield from _names("features", list(dict.fromkeys(features)))
    if not schema.numbered or schema.key_name == ROW_NUMBER:
        yield from ("--key", schema.key_name)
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
    if len(names) > _MOST_NAMES:
        yield from (f"--{flag}", f"@{flag.upper()}")
    elif any("," in name for name in names):
        yield from (word for name in names for word in (f"--{flag}", name))
    elif names:
        yield from (f"--{flag}", ",".join(names))


def _bounds(store: Store) -> list[str]:
    def written(pair: Range) -> str:
        return ":".join("" if side is None else str(side) for side in pair)

    bounds = store.settings.bounds
    if len(bounds) == len(store.inputs.responses) and len(ranges := set(bounds.values())) == 1:
        return [written(ranges.pop())]
    return [f"{name}={written(pair)}" for name, pair in bounds.items()]
