"""What the names of levels give away: their order, and which of them are one level spelt in several ways."""

import re

from glmcore.formula.values import Factor, alphabetical_key

# Lowest first. Words joined by | share a place.
_SCALES = """
none|absent|no|control|placebo, very low|lowest, low|lo, medium|med|mid|middle|moderate|intermediate|normal|average,
    high|hi, very high|highest;
none|absent|no|normal, minimal|trace, slight|mild|minor|light|some, moderate|medium, marked|major|heavy, severe,
    very severe|extreme|critical;
strongly disagree|disagree strongly, disagree, somewhat disagree, slightly disagree,
    neutral|undecided|neither|neither agree nor disagree|neither disagree nor agree,
    slightly agree, somewhat agree, agree, strongly agree|agree strongly;
extremely dissatisfied, very dissatisfied|very unsatisfied, dissatisfied|unsatisfied, somewhat dissatisfied,
    neutral|neither satisfied nor dissatisfied, somewhat satisfied, satisfied, very satisfied, extremely satisfied;
very unlikely, unlikely, somewhat unlikely, neutral, somewhat likely, likely, very likely;
never, almost never|very rarely, rarely|seldom, occasionally, sometimes, often|frequently, usually|very often,
    almost always, always;
never, yearly, monthly, weekly, daily;
not at all, a little|slightly, somewhat|moderately, quite a bit|very|a lot, very much|extremely;
terrible|very poor|very bad, poor|bad, fair|average|ok|neutral, good, very good, excellent;
much worse, worse, same|no change|unchanged, better|improved, much better|much improved;
very small|xs, small|s, medium|m, large|l|big, very large|extra large|xl;
none, primary, secondary|high school, college|tertiary|bachelor|university, master, doctorate|phd;
i, ii, iii, iv, v, vi;
first, second, third, fourth, fifth;
monday|mon, tuesday|tue, wednesday|wed, thursday|thu, friday|fri, saturday|sat, sunday|sun;
january|jan, february|feb, march|mar, april|apr, may, june|jun, july|jul, august|aug, september|sep, october|oct,
    november|nov, december|dec
"""
_RANKS_BY_SCALE = [
    {word.strip(): place for place, words in enumerate(scale.split(",")) for word in words.split("|")}
    for scale in _SCALES.split(";")
]
_ANSWERS = (
    ("yes y true t 1 ja j oui si sim", "no n false f 0 nein nee non nao"),
    ("male m man", "female f fem woman w"),
    ("positive pos p +", "negative neg n -"),
)
_BAND = re.compile(r"(<=?|≤|under|below|less than|up to)?(?:>=?|≥|over|above|more than)? ?[(\[]?(-?\d+(?:\.\d+)?)(.*)")


def _normalise(level: str) -> str:
    """A level without case, accents, a closing full stop or the marks that join words. A+ and A- stay apart."""
    return re.sub(r"\s+|(?<=[a-z])[-_.](?=[a-z])", " ", alphabetical_key(level)[0]).strip().removesuffix(".")


def is_alphabetical(levels: tuple[str, ...]) -> bool:
    """Whether the levels are in alphabetical order, as they are when nobody has chosen one."""
    return levels == tuple(sorted(levels, key=alphabetical_key))


def evident_order(levels: tuple[str, ...]) -> tuple[str, ...] | None:
    """The levels in numeric order if all are plain numbers, or else in their `natural_order`, if they have one."""
    try:
        return tuple(sorted(levels, key=float))
    except ValueError:
        return natural_order(levels)


def natural_order(levels: tuple[str, ...]) -> tuple[str, ...] | None:
    """The levels lowest first, if they are of a usual scale or are bands such as <18, 18-65 and >65. Otherwise None."""
    words = {level: _normalise(level) for level in levels}
    for places in _RANKS_BY_SCALE:
        if set(words.values()) <= places.keys() and len({places[word] for word in words.values()}) > 1:
            return tuple(sorted(levels, key=lambda level: places[words[level]]))
    bands = {level: band for level, word in words.items() if (band := _BAND.fullmatch(word))}
    starts = {level: (float(band[2]), not band[1], not band[0][0].isdigit()) for level, band in bands.items()}
    if len(set(starts.values())) == len(levels) > 1 and any(band[0] != band[2] for band in bands.values()):
        # 2 days and 1 week cannot be ordered by their numbers, but the labels of a coded scale can.
        units = {re.sub(r"[^a-z]|\b(to|and|or|over|more|above|older)\b|s\b", "", band[3]) for band in bands.values()}
        is_coded = all(re.match(r" ?[-=:.)] ?[a-z]", band[3]) for band in bands.values())
        if len(units - {""}) < 2 or is_coded:
            return tuple(sorted(levels, key=starts.__getitem__))
    return None


def misspellings(counts: dict[str, int]) -> dict[str, str]:
    """Map each level that looks like another spelling of a commoner one to that commoner one."""
    usual: dict[str, str] = {}
    found = _synonyms(counts)
    for level in sorted((level for level in counts if level not in found), key=lambda level: -counts[level]):
        spelling = _normalise(level)
        if re.fullmatch(r"(?:([a-z])\1){1,3}", spelling):  # AA, Aa and aa are different genotypes
            continue
        typos = (
            other for word, other in usual.items() if 5 * counts[level] <= counts[other] and _is_typo(spelling, word)
        )
        if meant := usual.get(spelling) or next(typos, None):
            found[level] = meant
        else:
            usual[spelling] = level
    return found


def _synonyms(counts: dict[str, int]) -> dict[str, str]:
    """Map Y to Yes, N to No and the like, where the column has both answers and little else. N could also be North."""
    for answers in _ANSWERS:
        sides = [[level for level in counts if _normalise(level) in words.split()] for words in answers]
        others = [_normalise(level) for level in counts if not any(level in side for side in sides)]
        is_spelled = any(len(_normalise(level)) > 1 for side in sides for level in side)
        if all(sides) and is_spelled and not any(len(other) < 2 and other.isalnum() for other in others):
            usual = [max(side, key=lambda level: (len(_normalise(level)) > 1, counts[level])) for side in sides]
            return {level: one for side, one in zip(sides, usual, strict=True) for level in side if level != one}
    return {}


def _is_typo(typed: str, meant: str) -> bool:
    """Whether one letter is wrong, missing, extra or swapped, in a word too long for that to tell levels apart."""
    if abs(len(typed) - len(meant)) > 1 or re.findall(r"\d+", typed) != re.findall(r"\d+", meant):
        return False
    at = next((i for i, (a, b) in enumerate(zip(typed, meant, strict=False)) if a != b), min(len(typed), len(meant)))
    before, a, b = meant[:at], typed[at:], meant[at:]
    if len(before.rpartition(" ")[2] + b.partition(" ")[0]) < 4 or not (a[:1] + b[:1]).replace(" ", "").isalpha():
        return typed.replace(" ", "") == meant.replace(" ", "")
    if "a" + typed == meant or typed == "a" + meant:  # typical and atypical
        return False
    if len(a) == len(b) and a[1:] == b[1:]:
        return len(a) > 1  # siteA and siteB differ on purpose
    return a[1:] == b or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])


def numbered_order(levels: tuple[str, ...]) -> tuple[str, ...] | None:
    """The levels by their numbers, if they differ in nothing else, as week 2 and week 10 do. Otherwise None."""
    found = [re.fullmatch(r"(\D*)(\d+(?:\.\d+)?)(\D*)", level) for level in levels]
    if not all(found) or len({(each[1], each[3]) for each in found if each}) > 1:
        return None
    return tuple(each[0] for each in sorted(filter(None, found), key=lambda each: float(each[2])))


def ordered_visits(values: Factor, is_ordered: bool) -> Factor | None:
    """Named visits in their order, or None if their names do not show one."""
    levels = values.seen_levels()
    order = levels if is_ordered or not is_alphabetical(levels) else evident_order(levels) or numbered_order(levels)
    return values.recoded(order) if order else None
