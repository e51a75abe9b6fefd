"""Read a number as a student types it: 325 ms, 3/5, £1,200, p = 0.69, 44 percent or 2.5 × 10⁻³."""

import re
import unicodedata
from itertools import product
from typing import NamedTuple

from glmcore.errors import InputError

MOST_CHARACTERS = 80
_FIGURE = r"(?:\d{1,3}(?:\ \d{3})+(?!\d)(?:[.,]\d+)?|\d[\d.,]*|[.,]\d+)(?:e[-+]?\d+)?"
_ANSWER = re.compile(
    rf"""(?:[^\W\d][\w() ]*[=:≈]|[=≈~x×*]|about|around|approx\.?|approximately|roughly)?\ ?
    (?P<sign>[-+]?)\ ?[$£€¥]?\ ?(?P<late_sign>-?)
    (?:(?P<whole>\d+)\ (?=\d+/\d))?(?P<top>{_FIGURE})
    (?:\ ?(?:[/÷:]|in|out\ of)\ ?(?P<bottom>-?{_FIGURE}))?
    (?:\ ?[x×*]\ ?10\^(?P<power>[-+]?\d+))?
    \ ?(?P<unit>.*)""",
    re.VERBOSE,
)
# Words, and signs such as ° and /. A digit may only be a power, so that "3 or 4" is not 3.
_UNIT = re.compile(r"(?:[^\W\d_](?:\^-?\d|[23]\b)?|[ /°$£€¥×·.'()]|-(?=[^\W\d]))*")
_PERCENT = re.compile(r"%|per ?cent(?:age)?\b|pct\b")
_MULTIPLES = {"hundred": 1e2, "thousand": 1e3, "million": 1e6, "billion": 1e9}
_CHANGES_THE_NUMBER = re.compile(r"(?:e|k|pi|π|squared|cubed|and|half|halves|(?:third|quarter|fifth|tenth)s?|dozen)\b")
_SYMBOLS = {"millisecond": "ms", "msec": "ms", "second": "s", "sec": "s", "minute": "min", "hour": "h", "hr": "h"}
_SYMBOLS |= {"day": "d", "week": "wk", "month": "mo", "year": "y", "yr": "y"}
_SYMBOLS |= {"millimetre": "mm", "centimetre": "cm", "metre": "m", "kilometre": "km", "per": "/", "a": "/"}
_SYMBOLS |= {"milligram": "mg", "gram": "g", "kilogram": "kg"}
_PLAIN = re.compile(r"-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")


class TypedAnswer(NamedTuple):
    readings: list[float]  # 1,366 is read in two ways in different parts of the world
    is_percentage: bool
    unit: str  # the words after the number


def read_answer(typed: str) -> TypedAnswer:
    """The numbers that a text could mean."""
    if len(typed) > MOST_CHARACTERS or not (parts := _ANSWER.fullmatch(_in_plain_characters(typed))):
        raise _not_a_number()
    unit, percent = parts["unit"], _PERCENT.match(parts["unit"])
    if not _UNIT.fullmatch(unit[percent.end() :] if percent else unit) or _CHANGES_THE_NUMBER.match(unit):
        raise _not_a_number()
    multiple, _, rest = unit.partition(" ")
    scale = float(f"1e{parts['power'] or 0}") * _MULTIPLES.get(multiple, 1)
    scale *= -1 if "-" in (parts["sign"], parts["late_sign"]) else 1
    pairs = product(_readings(parts["top"]), _readings(parts["bottom"] or "1"))
    if not (found := [scale * (int(parts["whole"] or 0) + top / bottom) for top, bottom in pairs if bottom]):
        raise _not_a_number()
    return TypedAnswer(found, bool(percent), rest if multiple in _MULTIPLES else unit)


def is_same_unit(first: str, second: str) -> bool:
    """Whether two units differ only in spelling, as ms/day and milliseconds per day do."""
    return _unit_symbols(first) == _unit_symbols(second)


def _unit_symbols(unit: str) -> list[str]:
    words = re.findall(r"[^\W\d_]+|-?\d|[/$£€¥]", _in_plain_characters(unit).replace("meter", "metre"))
    singular = (word.removesuffix("s") if len(word) > 2 else word for word in words)  # ms is no plural of m
    return [_SYMBOLS.get(word, word) for word in singular]


def _in_plain_characters(typed: str) -> str:
    """The text in lower case, with 1½ as 1 1/2, a raised power after ^, and one kind of minus and of space."""
    text = re.sub("[¼-¾⅐-⅞]", r" \g<0>", re.sub("[⁻⁰¹²³⁴-⁹]+", r"^\g<0>", typed))
    text = unicodedata.normalize("NFKC", text).casefold().replace("⁄", "/")
    return " ".join(re.sub("[−–—]", "-", text).split()).removesuffix(".")


def _readings(figure: str) -> list[float]:
    figure = figure.replace(" ", "")
    written = [figure.replace(",", "."), *[figure.replace(",", "")] * bool(_THOUSANDS.fullmatch(figure))]
    return [float(each) for each in written if _PLAIN.fullmatch(each)]


def _not_a_number() -> InputError:
    return InputError("Type a number, such as 0.25, 3/5 or 325 ms.")
