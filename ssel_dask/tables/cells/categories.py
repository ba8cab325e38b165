"""Text as categories. Spellings that differ only by spaces are one, and by case unless case has meaning."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from ssel_dask.tables.cells.column import Column, Values
from ssel_dask.tables.cells.vocabulary import BLANKS, NOT_MEASURED, compact, folded
from ssel_dask.tables.formats.table import distinct_texts
from ssel_dask.tables.readings import Reading

WHOLE_WITH_POINT = re.compile(r"(-?\d+)\.0")
CASE_HABITS = (str.lower, str.upper, str.title, str.capitalize)
SMILES = re.compile(
    r"(?:Cl|Br|[BCNOPSFIbcnops]|\[[^\[\]]+\])(?:Cl|Br|[BCNOPSFIbcnops\d()=#%/\\.+-]|\[[^\[\]]+\])*"
)
RING = re.compile(r"[A-Za-z\]](\d)(?:\d*[^A-Za-z\d]*[A-Za-z]){2}.*\1")
FORMULA = re.compile(
    r"(?:(?:A[cglmrstu]|B[aeir]?|C[adeflmorsu]?|Dy|E[ru]|F[er]?|G[ade]|H[efgo]?|I[nr]?|Kr?|L[aiu]|M[gno]"
    r"|N[abdeip]?|Os?|P[abdmortu]?|R[abehnu]|S[bceimnr]?|T[abcehilm]|U|V|W|Xe|Yb?|Z[nr])[\d.()]*)+"
)


def level_of(text: str, keeps_case: bool = False) -> str:
    """What all spellings of a category share. Software that meets a gap among codes writes 1 as 1.0."""
    level = folded(text)
    if keeps_case and level not in NOT_MEASURED:
        level = compact(text)
    return level[:-2] if WHOLE_WITH_POINT.fullmatch(level) else level


def case_has_meaning(texts: Iterable[str]) -> bool:
    """Whether a column holds molecules, or two texts that differ by case as no typist's habit explains."""
    filled = [text for text in dict.fromkeys(texts) if folded(text) not in NOT_MEASURED]
    molecules = list(filter(SMILES.fullmatch, filled))
    if 2 * len(molecules) > len(filled) and any(map(RING.search, molecules)):
        return True
    are_formulas = all(map(FORMULA.fullmatch, filled))
    first_spellings: dict[str, str] = {}
    for text in filled:
        first = first_spellings.setdefault(text.lower(), text)
        if first != text and (
            not {first, text} & {habit(text) for habit in CASE_HABITS}
            or are_formulas  # Co and CO
            or all(SMILES.fullmatch(each) and RING.search(each) for each in (first, text))
        ):
            return True
    return False


def read_categories(column: Column, text: pa.Array, known: Reading | None) -> Values:
    """Categories in order of appearance, each under its first spelling."""
    texts, codes = distinct_texts(text)
    reading = known or Reading("category", keeps_case=case_has_meaning(texts))
    blanks = BLANKS | column.missing.words
    # In new rows the encoding decides, since it knows whether training had a "-" beside a "+".
    if known or "+" in texts:
        blanks -= {"-"} - column.missing.words
    levels = ["" if level_of(each) in blanks else level_of(each, reading.keeps_case) for each in texts]
    spellings: dict[str, str] = {}
    for level, each in zip(levels, texts, strict=True):
        if level and spellings.setdefault(level, each) != each:
            column.note("Categories that differ only by case or spaces, merged")
    column.note_gaps(each for level, each in zip(levels, texts, strict=True) if not level)
    positions = {level: position for position, level in enumerate(spellings)}
    recoded = np.array([positions.get(level, -1) for level in levels], int)
    categories = pd.Index(list(spellings.values()), dtype=object)
    return Values(pd.Categorical.from_codes(recoded[codes], categories), reading)
