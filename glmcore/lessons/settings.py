"""A step's settings: the lines such as `show: curve` that say what stands beside its words."""

import re

from glmcore.errors import InputError
from glmcore.lessons.labs import VIEWS
from glmcore.lessons.lesson import GLIMPSE, OF_TEXT, PANELS, Dial, Step
from glmcore.lessons.markup import placeholder
from glmcore.lessons.tokens import bare, known, masked, nearest, number, pairs, refuse_commas_in_numbers, split

MOST_AT_ONCE = 6
_FIRST_SETTINGS = ("use", "show", "before", "under", "along", "by", "at", "slide", "draw", "lines", "truth", "expect")
SETTINGS = (*_FIRST_SETTINGS, "lab", "teach", "level")
_PICTURES = (*PANELS, *(f"lab {view}" for view in VIEWS))
_LINE = re.compile(r"([A-Za-z]+) ?:(.*)")
_DIAL = re.compile(r"(.+?)(?: from (\S+) to (\S+))?(?: by (\S+))?(?: at (\S+))?")
_SENTENCE = re.compile(r".*\s\S*[.?!]$|(?:.*\s)?(?:(?!(?:from|to|by|at)\s)[^\W\d]+\s+){3}[^\W\d]")


def setting_in(line: str, starts_paragraph: bool) -> tuple[str, str] | None:
    """The name and value of a line that is meant as a setting, however it is spelt. 'Note: this is prose.' is none."""
    if (found := _LINE.fullmatch(line)) is None:
        return None
    word, text = found[1], found[2].strip()
    is_plain = word in _FIRST_SETTINGS or (starts_paragraph and word.islower())
    looks_so = text and nearest(word, SETTINGS, 0.75) and not _SENTENCE.match(masked(text))
    return (word.lower(), text) if is_plain or looks_so else None


def apply_setting(step: Step, line: int, key: str, text: str) -> None:
    if known(key, SETTINGS, "setting") in step.where:
        raise InputError(f"Line {step.where[key]} already has this step's '{key}:'. Keep one; a list takes commas.")
    step.where[key] = line
    if key in ("at", "slide", "draw", "lab", "level"):
        refuse_commas_in_numbers(text)
    items = split(text, ",")
    if not items or (len(items) > MOST_AT_ONCE and key != "truth"):
        raise InputError(f"{key} takes at least one value, and at most {MOST_AT_ONCE}.")
    match key:
        case "use":
            step.models = list(dict.fromkeys(items))
        case "show":
            step.show = [known(item, _PICTURES, "picture") for item in dict.fromkeys(items)]
        case "before":
            step.before = known(text, [*_PICTURES, GLIMPSE], "picture")
        case "under":
            step.under = known(text, [name for name in PANELS if name not in OF_TEXT], "chart")
        case "at" | "lab":
            setattr(step, key, _values(key, items))
        case "slide" | "draw":
            setattr(step, key, [_dial(line, item) for item in items])
        case "lines":
            step.lines = tuple(map(number, items))
        case "level":
            step.level = _level(text)
        case "expect":
            step.expect = placeholder(line, text, is_expected=True)
        case "truth":
            step.truth = text
        case _:
            setattr(step, key, bare(text))


def _values(key: str, items: list[str]) -> dict[str, str]:
    given = pairs(items)
    if not all(given.values()):
        raise InputError(f"Give each name a value, as in '{key}: x = 5, group = B'. Put quotes round one with a comma.")
    return {bare(name): bare(value) for name, value in given.items()}


def _level(text: str) -> float:
    if not 50 <= (percent := number(text.removesuffix("%"))) < 100:
        raise InputError("Give the intervals' level as a percentage from 50 to 99.9, as in 'level: 90%'.")
    return percent / 100


def _dial(line: int, text: str) -> Dial:
    parts = _DIAL.fullmatch(masked(text))
    assert parts is not None
    name = bare(text[: parts.end(1)])
    if re.search(r" (?:from|to|by|at)(?: \S*\d|$)", parts[1]):
        raise InputError(f"'{text[:60]}' is not in the form 'x from 0 to 9 by 0.5 at 4', with the parts in that order.")
    low, high, step, start = (None if figure is None else number(figure) for figure in parts.groups()[1:])
    if low is not None and high is not None and (low >= high or (start is not None and not low <= start <= high)):
        raise InputError(f"{name} must run from a lower number to a higher one, and start between them.")
    if step is not None and step < 1e-12:
        raise InputError(f"The step of {name} must be above zero.")
    return Dial(line, name, low, high, step, start)
