"""What a chemist means by a formula: hydrates, oxide notation, and alloys in nested percentages."""

import re
import unicodedata
from collections import Counter
from math import inf, isclose

from pymatgen.core import Composition, Element

from ssel_dask.errors import InputError

_NUMBER = r"\d+(?:\.\d+)?|\.\d+"
_ADDUCT = re.compile(r"[·•∙⋅*]\s*([\d.]*)([^·•∙⋅*]+)")
_FINAL_WATER = re.compile(r"\.(?=(\d+(\.\d+)?)?H2O$)")
_ISOTOPE = re.compile(r"[⁰¹²³⁴-⁹]+(?=[A-Z])")
_CHARGE = re.compile(r"[⁰¹²³⁴-⁹⁺⁻]")
_TOKEN = re.compile(rf"\s*(?:([A-Z][a-z]?)|([(\[{{])|([)\]}}]))\s*({_NUMBER})?")
_STOP = re.compile(r"(\d*)\.\s*(?=(\d*(?:\.\d+)?)\s*([A-Z(\[].*)?)")
_WATER_OR_OXIDE = re.compile(r"(?:[A-Z][a-z]?\d?O\d?|NH3|HCl)(?:\.|$)")

Amounts = dict[str, float]


def amounts_of(text: str, standardise: bool) -> dict[int, float] | None:
    """The amount of each element, by atomic number. None if the text is no formula."""
    try:
        amounts: Counter[int] = Counter()
        for symbol, amount in (_meant(text) if standardise else _literal(text)).items():
            amounts[Element(symbol).Z] += amount  # type: ignore[assignment]
    except InputError:
        raise
    except ValueError:
        return None
    return dict(+amounts) if 0 < sum(amounts.values()) < inf else None


def _literal(text: str) -> Amounts:
    """pymatgen's reading, in which a bracket always multiplies."""
    text = _FINAL_WATER.sub("·", unicodedata.normalize("NFKC", text).strip(), count=1)
    return Composition(_ADDUCT.sub(r"(\2)\1", text), strict=True).get_el_amt_dict()


def _meant(text: str) -> Amounts:
    text = _ISOTOPE.sub("", text)
    if _CHARGE.search(text):
        raise ValueError("A superscript that is no mass number.")
    pieces = re.split(r"[·•∙⋅*]", unicodedata.normalize("NFKC", text).strip())
    # One who writes a raised dot uses the full stop only in numbers.
    pieces = pieces if len(pieces) > 1 else _split_at_full_stops(pieces[0])
    total: Amounts = {}
    for piece in pieces:
        found = re.fullmatch(rf"\s*({_NUMBER})?(.*?)\s*", piece, re.DOTALL)
        if not found or (found[1] and len(pieces) == 1):
            raise ValueError("A coefficient with no adduct.")
        _add(total, _nested(found[2]), float(found[1] or 1))
    return total


def _split_at_full_stops(text: str) -> list[str]:
    """A full stop is a decimal point, as in ``Al0.5Co``, or joins adducts, as in ``CuSO4.5H2O``."""
    pieces, start, resume = [], 0, 0
    for stop in _STOP.finditer(text):
        before, coefficient, rest = stop[1], stop[2], stop[3] or ""
        if stop.end(1) < resume:
            continue  # The decimal point of a coefficient.
        head = text[start : stop.end(1)]
        is_adduct = not coefficient or "." in coefficient or (not before and bool(rest))
        if not is_adduct and before != "0" and _WATER_OR_OXIDE.match(rest):
            # SiO2.2H2O is a hydrate, and Li1.2MnO2 a fraction. Li3PO4.5SiO2 could be either.
            follows_oxygen = bool(re.search(r"O\d+$|[)\]]\d+$", head))
            is_adduct = rest.startswith(("H2O", "NH3", "HCl")) or (follows_oxygen and _is_oxide(head))
            if follows_oxygen and not is_adduct and head[-len(before) - 1] == "O":
                raise InputError(
                    f"The formula {text!r} can be read in two ways. Write {head}·{text[stop.end() :]} for an "
                    f"adduct, or (O{before}.{coefficient}) in brackets for a decimal amount."
                )
        if is_adduct:
            pieces.append(head)
            start, resume = stop.end(), stop.end() + len(coefficient)
    return [*pieces, text[start:]]


def _is_oxide(text: str) -> bool:
    return bool(re.fullmatch(r"[\d.]*[A-Z][a-z]?\d?O\d", text))


def _nested(text: str) -> Amounts:
    """Brackets multiply, but in ``(Ni40Pt60)95P5`` they hold 95% of the atoms."""
    levels: list[list[tuple[Amounts, float]]] = [[]]
    position = 0
    while position < len(text):
        token = _TOKEN.match(text, position)
        if not token or (token[2] and token[4]) or (token[3] and len(levels) == 1):
            raise ValueError("Not a formula.")
        position, count = token.end(), float(token[4] or 1)
        if token[2]:
            levels.append([])
        else:
            inner = {token[1]: 1.0} if token[1] else _summed(levels.pop())
            levels[-1].append((inner, count))
    if len(levels) > 1 or not levels[0]:
        raise ValueError("Not a formula.")
    return _summed(levels[0])


def _summed(terms: list[tuple[Amounts, float]]) -> Amounts:
    total: Amounts = {}
    whole = sum(count for _, count in terms)
    are_shares = isclose(whole, 100, rel_tol=0.01) or isclose(whole, 1, rel_tol=0.01)
    for inner, count in terms:
        atoms = sum(inner.values())
        # A lipid may have a hundred atoms too.
        is_percent = isclose(atoms, 100, rel_tol=0.01) and "H" not in inner
        if len(inner) > 1 and is_percent and count > 1 and len(terms) > 1 and not are_shares:
            raise InputError(
                f"A formula has percentages of {'-'.join(inner)} in brackets, but the amounts around them "
                f"add up to {whole:g}, not 100. Write each element's own amount."
            )
        # (CoCrNi)94Al3Ti3 is 6% Al and Ti, but (GeTe)95(Sb2Te3)5 counts formula units.
        is_alloy = isclose(whole, 100, rel_tol=0.01) and all(Element(symbol).is_metal for symbol in inner)
        is_share = are_shares and atoms > 0 and (is_alloy or is_percent)
        _add(total, inner, count / atoms if is_share else count)
    return total


def _add(total: Amounts, amounts: Amounts, times: float) -> None:
    for symbol, amount in amounts.items():
        total[symbol] = total.get(symbol, 0) + amount * times
