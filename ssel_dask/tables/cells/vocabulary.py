"""The words that laboratories write where a number would stand. All are in ``folded`` form."""

import re
import unicodedata

INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\s\x00-\x1f\u00ad\u200b\u200e\u200f\u2060\ufeff]")
DASHES = str.maketrans("\u2010\u2012\u2013\u2014\u2212", "-----")

BLANKS = frozenset(
    {"", "-", "--", "---", "?", ".", "n/a", "n/i", "n.a.", "n.a", "nan", "<na>", "null", "\\n"}
    | {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
"""Not measured, in any column."""

NOT_MEASURED = BLANKS | frozenset(
    {"na", "none", "nat", "missing", "unknown", "nodata", "nm", "n.m.", "n/m", "nr", "n.r.", "n/r"}
    | {"ns", "n.s.", "n/s", "nss", "i.s.", "i/s", "lnr", "snr", "insufficientsample", "nosample"}
    | {"notmeasured", "notanalysed", "notanalyzed", "notdetermined", "notavailable", "nottested"}
    | {"notreported", "notsampled", "notapplicable"}
)
"""Not measured, among numbers. Among categories, ``NA`` may be North America and ``None`` a treatment."""

BELOW_DETECTION = re.compile(
    r"b\.?d\.?(l\.?)?|bl[dq]|bl?loq|bql|<(l?lo[dqr]|m?dl|m?rl|[pm]?ql|d\.l\.)|notdetected|non-?detect(ed)?"
    r"|below(detection|quanti[a-z]+|reporting|l?lo[dqr])(limit)?"
)
ABOVE_RANGE = re.compile(r">(u?lo[lq]|u[dq]?l|ql|max|range)|al?oq|tntc|(over|above)-?range")
NOT_DETECTED_OR_DETERMINED = re.compile(r"n[./]?d\.?")
TRUTH = {"true": "1", "false": "0"}

OPPOSITES = (
    *(("false", "true"), ("f", "t"), ("no", "yes"), ("n", "y"), ("off", "on"), ("-", "+")),
    *(("fail", "pass"), ("failed", "passed"), ("failure", "success"), ("reject", "accept"), ("nok", "ok")),
    *(("rejected", "accepted"), ("bad", "good"), ("poor", "good"), ("inactive", "active"), ("miss", "hit")),
    *(("negative", "positive"), ("neg", "pos"), ("absent", "present"), ("notdetected", "detected")),
    *(("nd", "detected"), ("low", "high"), ("weak", "strong"), ("slow", "fast"), ("dead", "alive")),
    *(("susceptible", "resistant"), ("sensitive", "resistant"), ("nontoxic", "toxic"), ("none", "some")),
    *(("unstable", "stable"), ("insoluble", "soluble"), ("benign", "malignant"), ("control", "case")),
)
"""The two levels of a yes/no response, the lower first."""
NEGATIONS = ("non", "non-", "non_", "not", "not-", "not_", "no", "no-", "no_", "in", "im", "un")
_RESULT_WORDS = frozenset(word for pair in OPPOSITES for word in pair) | {
    "tr",
    "nil",
    "ol",
    "u",
    "uj",
    "inf",
    "-inf",
}
_ABOUT_A_RESULT = re.compile(
    r"[<>≤≥+∞]|(?<![a-z])\d|detect|quanti|limit|range|below|above|under|over|less|greater|exceed|trace|saturat|infinit"
    r"|numerous|activ|toxic|pass|fail|present|absent|growth|effect|inhib|bind|react|solub|run-?out"
    r"|marginal|partial|medium|moderate|intermediate|borderline|equivocal|mild|severe|fair|fine|high|low|zero"
)

_AMOUNT = r"(?:[kmμunp]?g|[mμun]?mol|meq|bq|cfu|[mμu]s)"
UNIT = (
    rf"(?:wt\.?%|vol\.?%|at\.?%|%|‰|pct|pp[mbt]|°[cf]?|{_AMOUNT}/(?:k?g|t|[md]?l|100ml|c?m3?|cc)"
    r"|[kmμn]g|[kcmμn]m|ml|[kmg]pa|ntu)"
)
"""Units that cannot be mistaken for the letters of a code such as ``12A``."""
_SAME_AS = {"mg/kg": "ppm", "g/t": "ppm", "μg/g": "ppm", "μg/kg": "ppb", "ng/g": "ppb", "pct": "%"}
SHORT_UNIT = re.compile(
    r"m|ft|feet|in|inch(es)?|met(er|re)s?|å|g|t|lbs?|oz|l|[μu]l|um|cc|k|s|ms|secs?|min|h|hrs?|hours?|d|days?"
    r"|wk|weeks?|months?|y|yrs?|years?|ma|ka|pa|hpa|m?bar|atm|[kp]si|[km]?[vw]|k?j|k?n|[kmg]?hz|[km]?ev|rpm|k?da"
)
"""Units that can, so that only a whole column tells."""


def compact(text: str) -> str:
    """The text without differences of spaces and Unicode form."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(DASHES)
    return INVISIBLE.sub("", text)


def folded(text: str) -> str:
    """The text without the differences that people do not mean: case, spaces and Unicode form."""
    return compact(text).casefold()


def carries_a_result(text: str) -> bool:
    """Whether the cell says something of the sample, which taking it as not measured would throw away."""
    word = folded(text)
    if NOT_DETECTED_OR_DETERMINED.fullmatch(word):
        return False
    is_limit = BELOW_DETECTION.fullmatch(word) or ABOVE_RANGE.fullmatch(word)
    return bool(is_limit or word in _RESULT_WORDS or _ABOUT_A_RESULT.search(word))


def unit_form(unit: str) -> str:
    """What all spellings of one unit share."""
    form = re.sub(r"^u(?=[a-z])", "μ", folded(unit))
    form = re.sub(r"^([mμn]?g)[.·]?(k?g|t|m?l)-1$", r"\1/\2", form)
    return _SAME_AS.get(form, form)


def unit_in_name(name: str) -> str:
    """The form of the unit that ends a name such as ``Cu_ppm`` or ``P (mg/kg)``, or ``""``."""
    last = re.split(r"[\s_(\[]", name.rstrip(")] "))[1:][-1:]
    return next((form for form in map(unit_form, last) if re.fullmatch(UNIT, form)), "")
