"""A column of <, > and =, or of a laboratory's flags: whose it is, and what it makes of their cells."""

import re
from collections.abc import Collection, Mapping, Sequence
from shlex import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssel_dask.arrays import Mask
from ssel_dask.tables.cells.categories import level_of
from ssel_dask.tables.cells.qualifiers import CAVEATS, NO, REJECTED, YES, has_limit_marks, meaning_of
from ssel_dask.tables.cells.tokens import token
from ssel_dask.tables.cells.vocabulary import NOT_MEASURED, unit_in_name
from ssel_dask.tables.columns.names import loose
from ssel_dask.tables.exports.sample_columns import ABOUT_RESULTS, named_after
from ssel_dask.tables.exports.scope import Scope, Side
from ssel_dask.tables.formats.table import Cells, Table, as_text, distinct_texts

_SURE_WORD = r"qualifiers?|detection[\W_]?condition"
_FLAG_WORD = rf"{_SURE_WORD}|qual|censor(?:ed|ing)?|remark|flag"
_WORD = rf"{_FLAG_WORD}|relation|operator|modifier|prefix|symbol"
_SHORT_WORD = r"q|rel|op|mod|sign|cens?|rmk|lt|r"
_NAME = re.compile(
    rf"(.*?)(?:[\W_]*(?:{_WORD})|[\W_]+(?:{_SHORT_WORD}))(?:[\W_]*(?:code|cd|text))?\W*"
    rf"|(?:{_WORD}|{_SHORT_WORD})[\W_]+(.+)",
    re.IGNORECASE,
)
_FLAG_NAME = re.compile(rf"{_FLAG_WORD}|detect|(?<![a-z])(?:q|rmk)(?![a-z])", re.IGNORECASE)
"""Such a column holds a laboratory's flags. The others may as well hold initials or classes."""
QUESTION = re.compile(
    r"(?P<stem>.*?)(?:^|[\W_]+|(?=[<>])|(?-i:(?<=[a-z])(?=[A-Z])))(?:is[\W_]?)?"
    r"(?:(?P<below>(?:non?|not|un)[\W_]?detect(?:ed)?|nd|bdl|blq|bql|bl?loq|left[\W_]?cens(?:ored)?"
    r"|(?:<|below|under|lt|less[\W_]?than)[\W_]?(?:detect(?:ion)?|l?lo[dq]|m?dl|limit))"
    r"|(?P<above>right[\W_]?cens(?:ored)?|run[\W_]?out|over[\W_]?range|(?:>|above)[\W_]?(?:ulo[dq]|range))"
    r"|(?P<censored>censor(?:ed|ing)?|cens?)|(?P<detected>detect(?:ed|ion)?))(?:[\W_]*flag)?\W*",
    re.IGNORECASE,
)
"""The name of a column of yes and no."""
LIMIT_SIGN = re.compile(r"['\"]?(?:=?[<>≤≥]+=?)['\"]?")
_MOST_SPELLINGS = 30
_OF_A_LIMIT = r"(?i)^\D*(?:[<>]|detect|quanti|limit|range|bdl|lo[dq]|tntc)\D*$|^n\.?d\.?$"
"""A quick sieve for the cells of a long column that may speak of a limit."""
_NUMBER = r"[-+−]?[.,]?[0-9]"
_WITHOUT_NUMBER = {"below": "<LOD", "above": ">ULOQ"}
"""The words that a limit column, or ``--limit``, then gives a number."""


def names_a_qualifier(name: str) -> bool:
    return bool(_NAME.fullmatch(name) or QUESTION.fullmatch(name))


def qualified_by_name(table: Table, column: str, preferred: Sequence[str]) -> str | None:
    return named_after(table, column, _stem(column), preferred)


def _stem(column: str) -> str:
    if question := QUESTION.fullmatch(column):
        return question["stem"]
    match = _NAME.fullmatch(column)
    return (match and (match[1] or match[2])) or ""


def answers(column: str, qualified: str, codes: Mapping[str, str]) -> dict[str, str]:
    """What yes and no say of a number: by ``--code``, or if the column's name asks that of ``qualified``."""
    for words, opposites in ((YES, NO), (NO, YES)):
        for meaning in {codes.get(word) for word in words} & {"below", "above", "missing"}:
            return dict.fromkeys(words, str(meaning)) | dict.fromkeys(opposites, "value")
    if not (match := QUESTION.fullmatch(column)):
        return {}
    # Whether a crack was detected says nothing of its length.
    stem, name = loose(match["stem"]), loose(qualified)
    if not (
        ABOUT_RESULTS.fullmatch(stem) or name == stem or (name.startswith(stem) and unit_in_name(qualified))
    ):
        return {}
    limit, value = (NO, YES) if match["detected"] else (YES, NO)
    return dict.fromkeys(limit, "above" if match["above"] else "below") | dict.fromkeys(value, "value")


def evident_qualifiers(
    table: Table, taken: Collection[str], values: str | None, responses: Sequence[str], told: Collection[str]
) -> tuple[list[Side], list[str]]:
    """The qualifier columns that show what they qualify, and those that do not.

    ``values`` is a long table's column of them, and ``told`` are the flags that the user has explained.
    """
    found, unclear, is_response = [], [], set(responses).__contains__
    for column in table.names:
        if column in taken:
            continue
        is_named = names_a_qualifier(column)
        if not (spellings := _spellings(table.filled_cells(column), is_named)):
            continue
        has_sign = any(map(LIMIT_SIGN.fullmatch, spellings))
        own = qualified_by_name(table, column, responses)
        of = own or values
        if of and (
            has_sign
            or (is_named and _are_qualifiers(column, of, spellings, told, bool(own), is_response(of)))
        ):
            found.append(Side("qualifier", of, column))
        elif has_sign or (not of and is_named and _marks_some_limit(column, spellings)):
            unclear.append(column)
        elif has_limit_marks(spellings) and not is_response(column) and not _is_never_detected(table, column):
            # Beside U, the letters B, D and H may be classes.
            words = {
                level_of(text) for text in spellings if not meaning_of(text) or level_of(text) in CAVEATS
            }
            # Under any other name, as in y_blank, "not detected" may be said of something else.
            if of and is_named and words <= set(told):
                found.append(Side("qualifier", of, column))
            else:
                unclear.append(column)
    return found, unclear


def _spellings(cells: Cells, is_named: bool) -> list[str]:
    """The first ones, and those that may speak of a limit. Empty for a column of results."""
    if not len(cells) or (isinstance(cells, np.ndarray) and not is_named):
        return [""] * is_named

    def is_result(text: str) -> bool:
        return token(text).kind == "number" and not (is_named and level_of(text) in YES | NO)

    if is_result(as_text(cells[:1])[0].as_py()):
        return []
    distinct = as_text(cells).unique()
    first, rest = distinct[:_MOST_SPELLINGS].to_pylist(), distinct[_MOST_SPELLINGS:]
    if any(map(is_result, first)) and not any(map(LIMIT_SIGN.fullmatch, first)):
        return []
    return [*first, *rest.filter(pc.match_substring_regex(rest, _OF_A_LIMIT))[:_MOST_SPELLINGS].to_pylist()]


def _marks_some_limit(column: str, spellings: list[str]) -> bool:
    """As a bare "censored", "detected" or "qualifier" may."""
    told = answers(column, "", {})
    is_flag = told or (_FLAG_NAME.search(column) and ABOUT_RESULTS.fullmatch(loose(_stem(column))))
    return bool(is_flag and {"below", "above"} & {meaning_of(text, told) for text in spellings})


def _is_never_detected(table: Table, column: str) -> bool:
    """A column with a limit in every row is an analyte's own results."""
    return all(
        token(text).kind in ("below detection", "nd") for text in distinct_texts(table.text(column))[0]
    )


def _are_qualifiers(
    column: str, of: str, spellings: list[str], told: Collection[str], is_by_name: bool, is_response: bool
) -> bool:
    """One flag that is known is enough. The others are then refused, and not passed over with it."""
    words, meanings = {level_of(text) for text in spellings} - NOT_MEASURED, list(map(meaning_of, spellings))
    if not _FLAG_NAME.search(column) and not QUESTION.fullmatch(column):
        return not words & CAVEATS and None not in meanings
    if re.search(_SURE_WORD, column, re.IGNORECASE) or {"below", "above"} & set(meanings):
        return True
    if words & (YES | NO) and QUESTION.fullmatch(column):
        return bool(answers(column, of, {}))
    is_about_results = is_by_name or bool(ABOUT_RESULTS.fullmatch(loose(_stem(column))))
    # A response's own flags are never features, whatever they say. Sentences are remarks.
    are_flags = is_response and not any(re.search(r"\w{6}", text) for text in spellings)
    return is_about_results and (None not in meanings or are_flags or bool(words & {*REJECTED, *told}))


def _meanings(table: Table, side: Side, codes: Mapping[str, str], scope: Scope) -> list[Mask]:
    """The rows whose qualifier means below, above and missing, and those in which it is a bare sign."""
    spellings, places = distinct_texts(table.text(side.column))
    told = (
        answers(side.column, side.of, codes)
        | dict.fromkeys(scope.missing.words - {""}, "missing")
        | dict(codes)
    )
    meanings = [meaning_of(each, told) for each in spellings]
    for position in (position for position, meaning in enumerate(meanings) if meaning is None):
        spelling = spellings[position]
        remedy = f"Say what it means with --code {quote(f'{spelling}=below')}, or =above, =value or =missing"
        if level_of(spelling) in YES | NO:
            remedy = (
                "Say what yes means with --code yes=below, yes=above or yes=missing, or with no=below if no "
                "marks a non-detect. Or name the column after what yes means, as in Cu_detected"
            )
        elif level_of(spelling) in REJECTED:
            remedy = f"Add --missing {quote(spelling)} if it means rejected, or else explain it with --code"
        remedy += ". If the column says nothing of the results, --ignore it"
        remedy = "Write <, > or =, or fit again with --code" if scope.is_new else remedy
        row = int(np.argmax(places == position))
        raise table.fault(side.column, row, f"{spelling!r} is no known qualifier. {remedy}.")
    order = ("above", "below", "missing") if side.sign else ("below", "above", "missing")
    flags = [[each == meaning for each in meanings] for meaning in order]
    flags.append([bool(LIMIT_SIGN.fullmatch(each)) for each in spellings])
    return [np.array(each, bool)[places] for each in flags]


def with_qualifier(
    table: Table, codes: Mapping[str, str], scope: Scope, side: Side, cells: Cells
) -> pa.Array:
    text = as_text(cells)
    below, above, is_missing, is_sign = _meanings(table, side, codes, scope)

    def starts(pattern: str) -> Mask:
        return np.asarray(pc.match_substring_regex(text, f"^{pattern}").fill_null(False))

    says_below, says_above = starts("[<≤]"), starts("[>≥]")
    for row in np.flatnonzero((below & says_above) | (above & says_below))[:1]:
        raise table.fault(
            side.column, row, f"the qualifier contradicts {text[row].as_py()!r}. Correct one of them."
        )
    # A non-detect is often exported without a number, or with 0. Only on a log scale is 0 a limit.
    is_zero = starts(r"0*[.,]?0*$") & below & ~is_sign
    is_number = starts(_NUMBER) & ~is_zero
    is_bare = is_zero | ~(starts(r".*[0-9]") | says_below | says_above)
    if (is_lost := is_bare & is_sign & (above | bool(side.sign))).any():
        table.findings.warn("Signs beside no number, read as not measured", side.column)
    for meaning, rows, sign in (("below", below, "<"), ("above", above, ">")):
        text = pc.if_else(rows & is_number, pc.utf8_replace_slice(text, 0, 0, sign), text)
        text = pc.if_else(rows & is_bare & ~is_lost, _WITHOUT_NUMBER[meaning], text)
    return pc.if_else(is_missing, None, text)


def with_codes(codes: Mapping[str, str], cells: Cells) -> Cells:
    """The cells in which a ``--code`` word stands for a number, or after one."""
    if isinstance(cells, np.ndarray):
        return cells
    text = as_text(cells)
    for word, meaning in codes.items():
        if re.search(r"\d", word) or LIMIT_SIGN.fullmatch(word):
            continue
        spelt = r"(?i:" + r"\s*".join(map(re.escape, word)) + ")"
        sign = {"below": "<", "above": ">"}.get(meaning, "")
        after_number = rf"^({_NUMBER}[0-9.,]*(?:[eE][-+]?[0-9]+)?)\s*{spelt}$"
        text = pc.replace_substring_regex(text, after_number, "NA" if meaning == "missing" else rf"{sign}\1")
        if meaning != "value":
            text = pc.replace_substring_regex(text, rf"^{spelt}$", _WITHOUT_NUMBER.get(meaning, "NA"))
    return text
