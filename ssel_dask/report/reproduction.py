"""The settings, columns and versions that reproduce a run."""

from typing import Any, NamedTuple

from msgspec.structs import asdict

from ssel_dask.errors import some
from ssel_dask.options.settings import Total
from ssel_dask.report.command import command_lines, fold_count
from ssel_dask.report.wording import counted, without_folders
from ssel_dask.store import Store

_MOST_ENTRIES = 12
_MOST_FEATURES = 2_000
_LONGEST_VALUE = 4_000


class Recipe(NamedTuple):
    commands: list[str]
    learners: dict[str, str]
    """Those that a name alone does not describe."""
    settings: dict[str, str]
    versions: dict[str, str]
    reading: list[str]
    features: dict[str, str]


def recipe(store: Store) -> Recipe:
    header, schema = store.header, store.inputs.schema
    learners = store.settings.learners or {}
    settings = asdict(store.settings) | {
        "learners": list(learners) or "the default mix",
        "folds": fold_count(store),
    }
    if resumes := header.sweep_limits[1:]:
        settings["resumed for"] = [f"up to {counted(limit, 'iteration')}" for limit in resumes]
    return Recipe(
        commands=command_lines(store),
        learners={name: without_folders(_in_words(text)) for name, text in learners.items() if text != name},
        settings={name: _in_words(value) for name, value in settings.items()},
        versions=header.versions | {"run id": header.run_id, "data digest": header.data_digest[:16]},
        reading=[
            without_folders(line).replace(", 0 to predict", "")
            for line in store.inputs.manifest.summary.lines
        ],
        features={
            dataset: some(encoding.features, _MOST_FEATURES)
            for dataset, encoding in zip(schema.datasets, schema.encodings, strict=True)
        },
    )


def _in_words(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict):
        value = [f"{name}: {_in_words(entry)}" for name, entry in value.items()]
    if isinstance(value, Total):
        return f"{' + '.join(value.parts)} = {value.whole:g}"
    if isinstance(value, list):
        return some(list(map(_in_words, value)), _MOST_ENTRIES) or "none"
    if isinstance(value, tuple):
        return " to ".join("any" if side is None else str(side) for side in value)
    text = "none" if value is None else str(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
