"""Yes/no and graded responses: their levels, lowest first."""

from collections.abc import Sequence
from shlex import quote
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from ssel_dask.arrays import Floats
from ssel_dask.errors import InputError, some
from ssel_dask.options.table import assignments
from ssel_dask.tables.cells.categories import level_of
from ssel_dask.tables.cells.column import Column, Values
from ssel_dask.tables.cells.tokens import plain_number
from ssel_dask.tables.cells.vocabulary import NEGATIONS, NOT_MEASURED, OPPOSITES, TRUTH, carries_a_result
from ssel_dask.tables.columns.names import match_responses
from ssel_dask.tables.formats.table import Cells, as_text, cell_text, distinct_texts
from ssel_dask.tables.readings import Reading

Levels = tuple[str, ...]

_FEWEST_VALUES = 20
"""By the rule of succession, a third number then has a chance of under one in twenty."""
_IN_FULL = {"y": "yes", "n": "no", "t": "true", "f": "false", "pos": "positive", "neg": "negative"}
_NO_LEVELS = "number"
"""In ``--levels``, for a response that has none."""
YES_OR_NO = TRUTH | {"yes": "1", "no": "0"}
_LOWER, _HIGHER = (frozenset(side) for side in zip(*OPPOSITES, strict=True))


def _word(text: str) -> str:
    """What all spellings of a level share. A full stop after it is a slip."""
    word = level_of(text).rstrip(".")
    return _IN_FULL.get(word, word)


def are_numbers(levels: Sequence[str]) -> bool:
    return all(plain_number(level) is not None for level in levels)


def level_labels(levels: Sequence[str]) -> Floats:
    """Each level's label: its own number if all are numbers, and otherwise its position."""
    return np.array(
        [plain_number(each) for each in levels] if are_numbers(levels) else range(len(levels)), float
    )


def find_level(levels: Sequence[str], text: str) -> int | None:
    """The position of the level that the text spells, regardless of case and spaces."""
    spellings = [_word(each) for each in levels]
    return spellings.index(_word(text)) if _word(text) in spellings else None


def asked_levels(given: Any, responses: Sequence[str]) -> dict[str, Levels]:
    """What ``--levels`` says of each response. One entry may name several, by a list or a glob."""
    asked: dict[str, Levels] = {}
    for names, listed in assignments(given, "--levels", "grade=poor,fair,fine"):
        levels = tuple(
            cell_text(each).strip() for each in (listed.split(",") if isinstance(listed, str) else listed)
        )
        if levels == (_NO_LEVELS,):
            levels = ()
        elif len({*map(_word, levels)} - {""}) < max(2, len(levels)):
            raise InputError(
                f"--levels {names}: give two or more different levels, as in {names}=poor,fair,fine. "
                f"For a measurement, write {names}={_NO_LEVELS}."
            )
        if (np.diff(level_labels(levels)) <= 0).any():
            raise InputError(
                f"--levels {names}: levels that are numbers keep their order. List them lowest first."
            )
        asked |= dict.fromkeys(match_responses(names, responses, "--levels"), levels)
    return asked


def declared_levels(cells: Cells) -> Levels:
    """Those of an ordered categorical column."""
    is_ordered = isinstance(cells, pa.DictionaryArray) and cells.type.ordered
    levels = tuple(cells.dictionary.drop_null().to_pylist()) if is_ordered else ()
    return levels if len(levels) > 1 and (np.diff(level_labels(levels)) > 0).all() else ()


def two_numbers(read: Values) -> Levels:
    """The two whole numbers that a response consists of. Other than 0 and 1, a few may be alike by chance."""
    values = np.asarray(read.values)
    values = values[~np.isnan(values)]
    if len(values) < 3 or read.variance is not None or (read.sides is not None and read.sides.any()):
        return ()
    ends = values.min(), values.max()
    counts = [np.count_nonzero(values == end) for end in ends]
    are_codes = min(counts) > 1 and len(values) >= _FEWEST_VALUES and not np.mod(ends, 1).any()
    return tuple(map(cell_text, ends)) if sum(counts) == len(values) and (ends == (0, 1) or are_codes) else ()


def two_words(column: Column, text: pa.Array) -> Levels:
    """The levels of a response that has only words. More than two have no order but the user's."""
    texts, codes = distinct_texts(text)
    counts = np.bincount(codes)
    gaps = _gaps(column, texts)
    # The commonest spelling names a level, so the order of the rows does not matter.
    spellings = {_word(each): each for _, each in sorted(zip(counts, texts, strict=True))}
    words = sorted(spellings.keys() - gaps)
    if len(words) == 1:
        words = next((list(pair) for pair in OPPOSITES if words[0] in pair), words)
    if len(words) == 2:
        return tuple(spellings.get(word, word) for word in _lowest_first(*words))
    first = int(np.argmax(np.array([_word(each) not in gaps for each in texts])[codes]))
    if len(words) == 1:
        problem = (
            "is not a number, and the column has no other level. An empty cell means not measured, so if it "
            "stands for no, write yes and no."
        )
        for other in sorted(spellings[word] for word in spellings.keys() - {"", *words})[:1]:
            levels = quote(f"{column.name}={other},{spellings[words[0]]}")
            problem += f" If {other!r} is the lower level, add --levels {levels}."
        raise column.fault(first, problem)
    # The rarest word is the likeliest slip, and in pooled tables its line names the right file.
    cells = np.array([_word(each) for each in texts], object)[codes]
    first = int(np.argmax(cells == min(words, key=lambda word: np.count_nonzero(cells == word))))
    listed = some((repr(spellings[word]) for word in words), 8)
    problem = (
        f"is not a number, and the order of {listed} is not known. Correct it if it is a slip. "
        f"If they are grades, list them lowest first: --levels {quote(f'{column.name}=LOWEST,...,HIGHEST')}."
    )
    strays = [word for word in words if not carries_a_result(word)]
    if len(strays) == 1 and tuple(_lowest_first(*(set(words) - set(strays)))) in OPPOSITES:
        stray = quote(spellings[strays[0]])
        problem += f" If {stray} means not measured, pass --missing {stray} instead."
    raise column.fault(first, problem)


def _lowest_first(*words: str) -> list[str]:
    """No comes before yes, and a word's negation before it. Other words go by the alphabet."""

    def rank(word: str) -> tuple[bool, int, str]:
        negates = any(word == prefix + other for prefix in NEGATIONS for other in words)
        return not negates, (word in _HIGHER) - (word in _LOWER), word

    return sorted(words, key=rank)


def _gaps(column: Column, texts: Sequence[str]) -> frozenset[str]:
    """Among grades, "none" is the lowest, "NR" may be no response, and "-" is the opposite of "+"."""
    grades = {"none", "nr", *(["-"] if any(each.startswith("+") for each in texts) else [])}
    return frozenset(map(_word, (NOT_MEASURED - grades) | column.missing.words))


def read_words(column: Column, text: pa.Array, reading: Reading) -> Values:
    """Each cell as the position of its level."""
    texts, codes = distinct_texts(text)
    positions = {_word(level): position for position, level in enumerate(reading.levels)}
    digits = {YES_OR_NO.get(word, ""): position for word, position in positions.items()}
    if digits.keys() == {"0", "1"} and len(positions) == 2:
        positions |= digits | {word: digits[digit] for word, digit in YES_OR_NO.items()}
    labels = np.array([positions.get(_word(each), np.nan) for each in texts], float)
    gaps = _gaps(column, texts)
    is_gap = np.array([_word(each) in gaps for each in texts], bool) & np.isnan(labels)
    column.refuse((np.isnan(labels) & ~is_gap)[codes], _unknown(column, reading.levels))
    column.note_gaps(each for each, gap in zip(texts, is_gap, strict=True) if gap)
    return Values(labels[codes], reading)


def as_zero_or_one(cells: Cells) -> Cells:
    """New rows may answer in words where training had 0 and 1."""
    if isinstance(cells, np.ndarray):
        return cells
    texts, codes = distinct_texts(as_text(cells))
    return pa.array([YES_OR_NO.get(_word(each), each) or None for each in texts], pa.large_string()).take(
        codes
    )


def on_levels(column: Column, read: Values, levels: Levels) -> Values:
    """The labels, once each is known to be one of these levels."""
    values = np.asarray(read.values)
    is_other = ~np.isnan(values) & ~np.isin(values, level_labels(levels))
    column.refuse(is_other if read.sides is None else is_other | (read.sides != 0), _unknown(column, levels))
    if not column.is_new:
        column.note("Levels, lowest first", " < ".join(levels))
    return Values(values, replace(read.reading, levels=levels))


def _unknown(column: Column, levels: Levels) -> str:
    listed = some(map(repr, levels), 12)
    if column.is_new:
        problem = f"is not one of the run's levels, {listed}. Correct it, or fit again with it in --levels."
        as_number = (
            f" For a count or a measurement, fit with --levels {quote(f'{column.name}={_NO_LEVELS}')}."
        )
        return problem + as_number * are_numbers(levels)
    return f"is not one of the levels {listed}. Correct it, or add it to --levels{{missing}}."
