"""Which column is what."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from ssel_dask.arrays import Mask
from ssel_dask.errors import InputError, some
from ssel_dask.options import Columns, TableOptions
from ssel_dask.tables.cells.vocabulary import folded
from ssel_dask.tables.chemistry.toolkits import Kind
from ssel_dask.tables.columns.names import Names, entries, loose
from ssel_dask.tables.formats.header import DEFAULT_KEYS, Wanted
from ssel_dask.tables.formats.table import Table, distinct_texts

ROW_NUMBER = "row"
SET_COLUMN = "set"
ROW_CLASSES = ("train", "predict")


@dataclass
class Roles:
    """Names as the user spelt them. Each table is asked for its own spelling."""

    key: list[str]
    """Empty if rows are numbered."""
    set_column: str | None
    group: str | None
    folds: list[str]
    responses: list[str]
    features: list[str] | None
    """None leaves it to each table: every other column."""
    named_features: set[str]
    """Those asked for by name. They are not second-guessed."""
    ignored: list[str]
    notations: dict[str, Kind]
    weight: str | None = None

    @property
    def special(self) -> list[str]:
        return [
            name
            for name in (*self.key, self.set_column, self.group, self.weight, *self.folds)
            if name is not None
        ]


def wanted_columns(options: TableOptions, fold_columns: Sequence[str]) -> Wanted:
    singles = [str(name) for name in (options.set_column, options.group, options.weight) if name is not None]
    singles += entries(options.unit_column)
    lists = [
        options.key,
        options.responses,
        options.features,
        options.ignore,
        options.smiles,
        options.formula,
    ]
    lists += [options.long, [side for entry in entries(options.on) for side in entry.split("=")]]
    return lambda names: [*singles, *fold_columns, *(piece for each in lists for piece in names.split(each))]


def find_roles(
    tables: list[Table], options: TableOptions, fold_columns: Sequence[str], as_given: bool
) -> Roles:
    names = all_names(tables)
    where = some(table.source for table in tables)

    def single(name: object, option: str) -> str | None:
        if name is not None and not names.find([str(name)]):
            raise names.unknown(str(name), f"{where}, {option}")
        return None if name is None else str(name)

    def spellings(*asked: str | None) -> list[str]:
        return [name for each in asked if each is not None for name in names.like(each)]

    key = named_key(names, options) if as_given else find_key(tables, options)
    for name in key:
        single(name, "--key")
    set_column, group = single(options.set_column, "--set-column"), single(options.group, "--group")
    weight = single(options.weight, "--weight")
    for name in fold_columns:
        single(name, "fold column")
    ignored = list(names.select(options.ignore, f"{where}, --ignore"))
    named_responses = spellings(*names.split(options.responses))
    notations: dict[str, Kind] = {}
    kinds: dict[Kind, Columns | None] = {"smiles": options.smiles, "formula": options.formula}
    for kind, columns in kinds.items():
        for name in names.select(columns, f"{where}, --{kind}"):
            if name in ignored or notations.setdefault(name, kind) != kind:
                raise InputError(f"{where}: {name!r} is given to --{kind} and to another option. Choose one.")
    named_features = [*spellings(*names.split(options.features)), *notations]
    if set_column is None and not as_given:
        set_column = _default_set_column(tables, [*named_responses, *named_features, *spellings(group, *key)])

    special = spellings(*key, set_column, group, weight, *fold_columns)
    responses = names.select(options.responses, f"{where}, --responses", [*special, *named_features])
    if not responses:
        raise InputError("No response was named. Give the columns to predict with --responses.")
    if both := [name for name in (*special, *named_features) if name in responses]:
        raise InputError(
            f"{where}: {both[0]!r} is a response, so it cannot be a feature, key, set, group, weight or fold."
        )
    features = None
    if options.features is not None:
        selected = names.select(options.features, f"{where}, --features", [*special, *responses])
        barred = {*ignored, *spellings(set_column, weight, *fold_columns)}
        features = [spelling for name, spelling in selected.items() if name not in barred]
        features += [name for name in notations if name not in selected]
    return Roles(
        key,
        set_column,
        group,
        list(fold_columns),
        list(responses.values()),
        features,
        {*names.split(options.features), *notations},
        ignored,
        notations,
        weight,
    )


def named_key(names: Names, options: TableOptions) -> list[str]:
    """The columns that ``--key`` names."""
    key = list(dict.fromkeys(names.split(options.key)))
    return [] if key == [ROW_NUMBER] and not names.like(ROW_NUMBER) else key


def all_names(tables: Sequence[Table]) -> Names:
    """Every table's names. One that a later table spells in another case is the same column."""
    names = list(tables[0].names)
    for table in tables[1:]:
        earlier, own = Names(names), set(table.names)
        names += [
            name
            for name in table.names
            if not any(like == name or like not in own for like in earlier.like(name))
        ]
    return Names(names)


def find_key(tables: Sequence[Table], options: TableOptions) -> list[str]:
    names = all_names(tables)
    if options.key is not None:
        return named_key(names, options)
    responses = {name for each in names.split(options.responses) for name in names.like(each)}
    may_repeat = [*names.matching(options.ignore), *names.matching(options.group)]
    found = [name for default in DEFAULT_KEYS for name in names.like(default)[:1] if name not in responses]
    shared = [name for name in found if all(table.index.like(name) for table in tables)]
    for name in shared or found:
        keys = (table.text(own) for table in tables for own in table.index.like(name))
        if name not in may_repeat or all(len(each.unique()) == len(each) for each in keys):
            return [name]
    return []


def _default_set_column(tables: list[Table], taken: list[str]) -> str | None:
    found = None
    for table in tables:
        for name in table.index.like(SET_COLUMN)[:1]:
            if name in taken:
                continue
            if states_row_classes(table, name):
                found = found or name
            elif _class_words(table, name) & set(ROW_CLASSES):
                table.findings.warn(
                    "Not the set column, since it holds more than 'train' and 'predict'", name
                )
                return None
    return found


def set_column_of(table: Table, asked: str | None) -> str | None:
    """This table's set column, if it has one."""
    for name in table.index.like(SET_COLUMN if asked is None else str(asked))[:1]:
        if asked is not None or states_row_classes(table, name):
            return name
    return None


def states_row_classes(table: Table, name: str) -> bool:
    """Near misses count: a slip of the pen must be refused, not turn held-out rows into training rows."""
    words = _class_words(table, name) - {""}
    return bool(words & set(ROW_CLASSES)) and all(
        get_close_matches(word, ROW_CLASSES, cutoff=0.7) for word in words
    )


def _class_words(table: Table, name: str) -> set[str]:
    return set(map(_class_word, distinct_texts(table.text(name))[0]))


def _class_word(text: str) -> str:
    return folded(text).rstrip(".")


def training_rows(table: Table, name: str) -> Mask:
    texts, codes = distinct_texts(table.text(name))
    words = [_class_word(text) for text in texts]
    for position, word in enumerate(words):
        if word not in ROW_CLASSES:
            row = int(np.argmax(codes == position))
            raise table.fault(
                name, row, f"{texts[position]!r} is neither 'train' nor 'predict'. Write one of them."
            )
    return np.array([word == "train" for word in words], bool)[codes]


def check_product_names(key: list[str], responses: list[str], features: list[str]) -> None:
    """Refuse names that two columns of a product, or a feature and a companion, would share."""
    made = {f"{response}_{side}" for response in responses for side in ("lower", "upper")} | {"extrapolating"}
    for name in (*key, *responses):
        if name in made:
            raise InputError(f"The column {name!r} has the name of a column that predict adds. Rename it.")
    companions = {f"{response}.o" for response in responses}
    for name in features:
        if name in companions:
            raise InputError(
                f"The feature {name!r} has the name of the companion of {name[:-2]!r}. Rename or --ignore it."
            )


def is_fold_name(name: str) -> bool:
    return loose(name) in ("fold", "folds", "cvfold", "kfold")
