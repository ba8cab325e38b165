"""Tables that list results: the file that ``suggest`` wrote, and others with a line for each result."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from shlex import quote

import numpy as np

from ssel_dask.errors import InputError, nearest, some
from ssel_dask.options import Columns
from ssel_dask.tables.columns.names import Names, loose
from ssel_dask.tables.exports.limit_columns import evident_limits
from ssel_dask.tables.exports.long import Long
from ssel_dask.tables.exports.qualifiers import evident_qualifiers
from ssel_dask.tables.exports.sample_columns import cell_codes, combined, count, holds_results
from ssel_dask.tables.exports.side_columns import names_a_side
from ssel_dask.tables.exports.units import unit_columns
from ssel_dask.tables.formats.table import UNNAMED, Table, distinct_texts

LEFT_OUT = "Left out, since the earlier tables have no such column (--features '*,NAME' keeps one)"
ADVICE = ("cost", "gain", "chance", "prediction", "lower", "upper")
"""What ``suggest`` and ``predict --top`` write beside each response's name."""
_RESPONSE = "response"
_MARK = [_RESPONSE, "cost", "gain"]
_ANALYTES_NAME = re.compile(r"response|analyte|test|assay|property|parameter")
_RESULTS_NAME = re.compile(
    r"(?:measured|observed|actual|lab|test)?(?:results?|values?|measurements?|outcome)?"
)


def without_advice(table: Table, known: Names, responses: Columns) -> Table:
    """Without the run's own figures, which are neither features nor results, however many are left."""
    for own in table.index.like(_RESPONSE)[:1]:
        start = table.names.index(own)
        is_whole = table.names[start : start + len(_MARK)] == _MARK
        if is_whole or (not known.like(own) and Names(_texts(table, own)).matching(responses)):
            table = table.without(list(table.index.find(ADVICE).values()))
            # A feature with the name of one of them was written with an underscore.
            names = [name[:-1] if name[-1:] == "_" and name[:-1] in ADVICE else name for name in table.names]
            return replace(table, names=names)
    return table


def refuse_predictions(table: Table, known: Names, responses: Columns) -> None:
    """In what ``predict`` wrote, a response's own column holds no results."""
    for name in table.index.matching(responses) if "extrapolating" in table.index.known else ():
        ends = f"{name}_lower", f"{name}_upper"
        if all(each in table.index.known and not known.like(each) for each in ends):
            raise InputError(
                f"{table.source} holds predictions of {name}, with {ends[0]} and {ends[1]}. Delete all the "
                f"columns that predict wrote, but for the key, and put the results in a new column {name}."
            )


@dataclass
class ResultList:
    """A table with a line for each sample and response."""

    table: Table
    key: list[str]
    names: str
    """The column of responses' names."""
    others: list[str]
    """The other columns that the samples' own table lacks."""
    unknown: list[str]
    """What ``names`` holds besides responses and known columns."""

    @classmethod
    def of(cls, table: Table, key: Sequence[str], known: Names, responses: Columns) -> "ResultList | None":
        """``known`` are the columns that describe samples."""
        own_key = list(table.index.find(key).values())
        new = [name for name in table.names if name not in own_key and not known.like(name)]
        wide = table.index.matching(responses)
        for name in new if own_key else ():
            if name in wide or holds_results(table, name):
                continue
            texts, codes = distinct_texts(table.text(name))
            asked = set(Names(filter(None, texts)).matching(responses))
            is_unknown = np.array(
                [bool(each) and each not in asked and not known.like(each) for each in texts]
            )
            others = [each for each in new if each != name and each not in wide]
            is_named = bool(_ANALYTES_NAME.fullmatch(loose(name)))
            if wide:
                is_list = bool(asked) and not is_unknown.any()
            elif asked:
                # A feature such as a dopant may have a response's name among its categories.
                samples = count(combined((cell_codes(table, each) for each in own_key), len(table)))
                is_list = is_named or samples < len(table) or is_unknown[codes].mean() <= 0.5
            else:
                is_list = is_named and any(map(_names_results, others))
            if is_list:
                return cls(table, own_key, name, others, np.array(texts, object)[is_unknown].tolist())
        return None

    @property
    def candidates(self) -> list[str]:
        """The columns that may hold the results. So may a blank one that comes first: they are not in yet."""
        others = [name for name in self.others if not name.startswith(UNNAMED) or _texts(self.table, name)]
        numbers = [
            name
            for name in others
            if holds_results(self.table, name) and (name == others[0] or _texts(self.table, name))
        ]
        filled = [name for name in others if _texts(self.table, name)]
        return list(filter(_names_results, others)) or numbers or filled

    def marked(self, taken: Collection[str]) -> Table:
        """The table, told which columns hold its names and results. The ``taken`` ones hold neither."""
        others = [name for name in self.others if name not in taken and not names_a_side(name)]
        values = replace(self, others=others).candidates[:1]
        return replace(self.table, listed=[self.names, *values]) if values else self.table

    def refuse_unknown(self, responses: list[str], ignored: Columns | None) -> None:
        passed_over = Names(self.unknown).matching(ignored)
        if unknown := [name for name in self.unknown if name not in passed_over]:
            raise self.table.fault(
                self.names,
                self.table.text(self.names).to_pylist().index(unknown[0]),
                f"{unknown[0]!r} is not one of the responses.{nearest(unknown[0], responses)} Correct it, "
                f"add it to --responses, or leave it out with --ignore {quote(','.join(unknown))}.",
            )

    def widened(self, is_new: bool = False) -> Table:
        """A row for each sample, and a column for each response."""
        table, candidates = self.table, self.candidates
        if len(candidates) != 1:
            advice = (
                f"Its results could be in {some(candidates)}. Give the name 'result' to the right column."
                if candidates
                else "Add a column 'result' with each line's result."
            )
            raise InputError(f"{table.source} has a line for each sample and response. {advice}")
        (values,) = candidates
        extra = [name for name in self.others if name != values]
        filled = [name for name in extra if _texts(table, name)]
        if sides := [name for name in _side_columns(table, self.names, values) if name in filled]:
            remedy = (
                "Give each response a column of its own, with limits written as <5"
                if is_new
                else f"Add --long {quote(f'{self.names},{values}')}"
            )
            raise InputError(f"{table.source}: {some(sides)} says how to read the results. {remedy}.")
        table.findings.note("Results read from the column", f"{values} ({table.source})")
        if is_new:
            heading = "Not used, since the fit had no such column (write limits as <5, and errors as 5 ± 0.2)"
            table.findings.warn(heading, *filter(names_a_side, filled))
        else:
            table.findings.warn(LEFT_OUT, *(f"{name} ({table.source})" for name in filled))
        if not _texts(table, values):
            table.findings.warn("No results yet in the column", f"{values} ({table.source})")
        table = table.without(extra)
        features = [name for name in table.names if name not in (self.names, values)]
        return Long(table, [self.names], values, None).widened(self.key, None, features, optional=())


def by_response(
    table: Table, key: Sequence[str], known: Names, responses: Columns, ignored: Columns | None
) -> Table:
    """A fit's later table with a row for each sample, if it lists results."""
    listed = ResultList.of(table, key, known, responses)
    if listed is None:
        return table
    if wide := table.index.matching(responses):
        if twice := [name for name in listed.others if _names_results(name) and _texts(table, name)]:
            raise InputError(
                f"{table.source} has results in {some(twice)}, and also the column {wide[0]!r}. Keep one."
            )
        filled = (name for name in listed.others if _texts(table, name))
        table.findings.warn(LEFT_OUT, *(f"{name} ({table.source})" for name in filled))
        return table.without([listed.names, *listed.others])
    listed.refuse_unknown(known.matching(responses), ignored)
    return listed.widened()


def _side_columns(table: Table, names: str, values: str) -> list[str]:
    taken = {names, values}
    sides, unclear = evident_qualifiers(table, taken, values, [values], ())
    sides += evident_limits(table, taken, values, [values])
    return [*(side.column for side in sides), *unclear, *unit_columns(table, [names, values], taken)]


def _names_results(name: str) -> bool:
    return bool(loose(name) and _RESULTS_NAME.fullmatch(loose(name)))


def _texts(table: Table, name: str) -> list[str]:
    return table.text(name).drop_null().unique().to_pylist()
