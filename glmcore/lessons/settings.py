"""A step's settings: the lines such as `show: curve` that say what stands beside its words."""

import re

from glmcore.errors import InputError
from glmcore.lessons.labs import VIEWS
from glmcore.lessons.lesson import GLIMPSE, PANELS, Step, StepVariable
from glmcore.lessons.markup import parse_placeholder
from glmcore.saving import tokens

MOST_AT_ONCE = 6
_CORE_SETTINGS = ("use", "show", "before", "under", "along", "by", "at", "slide", "draw", "lines", "truth", "expect")
SETTINGS = (*_CORE_SETTINGS, "lab", "teach", "level")
_PICTURES = (*PANELS, *(f"lab {view}" for view in VIEWS))
_NOT_CHARTS = (
    "coefficients",
    "words",
    "summary",
    "estimates",
    "compare",
    "verdict",
    "finding",
    "table",
    "panels",
    "validation",
)
_LINE = re.compile(r"([A-Za-z]+) ?:(.*)")
_VARIABLE = re.compile(r"(.+?)(?: from (\S+) to (\S+))?(?: by (\S+))?(?: at (\S+))?")
_WITH_UNIT = re.compile(r"(\{[^{}]*\}) +((?:[^\W\d_]|°)[^{}]{0,39})")
_SENTENCE = re.compile(r".*\s\S*[.?!]$|(?:.*\s)?(?:(?!(?:from|to|by|at)\s)[^\W\d]+\s+){3}[^\W\d]")


def parse_setting(line: str, starts_paragraph: bool) -> tuple[str, str] | None:
    """The name and value of a line that is meant as a setting, however it is spelt. 'Note: this is prose.' is none."""
    if (found := _LINE.fullmatch(line)) is None:
        return None
    word, text = found[1], found[2].strip()
    is_plain = word in _CORE_SETTINGS or (starts_paragraph and word.islower())
    is_likely = text and tokens.closest_name(word, SETTINGS, 0.75) and not is_sentence(text)
    return (word.lower(), text) if is_plain or is_likely else None


def is_sentence(text: str) -> bool:
    """Whether a text reads as prose, and not as a setting's value."""
    return bool(_SENTENCE.match(tokens.mask_quoted(text)))


def apply_setting(step: Step, line: int, key: str, text: str) -> None:
    if earlier := step.setting_lines.get(tokens.match_name(key, SETTINGS, "setting")):
        raise InputError(f"Line {earlier} already has this step's '{key}:'. Keep one; a list takes commas.")
    step.setting_lines[key] = line
    if key in ("at", "slide", "draw", "lab", "level"):
        tokens.refuse_comma_numbers(text)
    items = tokens.split_unquoted(text, ",")
    if not items or (len(items) > MOST_AT_ONCE and key != "truth"):
        raise InputError(f"{key} takes at least one value, and at most {MOST_AT_ONCE}.")
    match key:
        case "use":
            step.models = list(dict.fromkeys(items))
        case "show":
            step.show = [tokens.match_name(item, _PICTURES, "picture") for item in dict.fromkeys(items)]
        case "before":
            step.before = tokens.match_name(text, [*_PICTURES, GLIMPSE], "picture")
        case "under":
            step.under = tokens.match_name(text, [name for name in PANELS if name not in _NOT_CHARTS], "chart")
        case "at" | "lab":
            setattr(step, key, _parse_named_values(key, items))
        case "slide" | "draw":
            setattr(step, key, [_parse_variable(line, item) for item in items])
        case "lines":
            step.lines = tuple(map(tokens.parse_number, items))
        case "level":
            step.level = _parse_confidence_level(text)
        case "expect":
            value, step.unit = found.groups() if (found := _WITH_UNIT.fullmatch(text)) else (text, "")
            step.expect = parse_placeholder(line, value, is_expected=True)
        case "truth":
            step.truth = text
        case _:
            setattr(step, key, tokens.unquote(text))


def _parse_named_values(key: str, items: list[str]) -> dict[str, str]:
    given = tokens.parse_pairs(items)
    if not all(given.values()):
        raise InputError(f"Give each name a value, as in '{key}: x = 5, group = B'. Put quotes round one with a comma.")
    return {tokens.unquote(name): tokens.unquote(value) for name, value in given.items()}


def _parse_confidence_level(text: str) -> float:
    if not 50 <= (percent := tokens.parse_number(text.removesuffix("%"))) < 100:
        raise InputError("Give the intervals' level as a percentage from 50 to 99.9, as in 'level: 90%'.")
    return percent / 100


def _parse_variable(line: int, text: str) -> StepVariable:
    parts = _VARIABLE.fullmatch(tokens.mask_quoted(text))
    assert parts is not None
    name = tokens.unquote(text[: parts.end(1)])
    if re.search(r" (?:from|to|by|at)(?: \S*\d|$)", parts[1]):
        raise InputError(f"'{text[:60]}' is not in the form 'x from 0 to 9 by 0.5 at 4', with the parts in that order.")
    low, high, step, start = (None if figure is None else tokens.parse_number(figure) for figure in parts.groups()[1:])
    if low is not None and high is not None and (low >= high or (start is not None and not low <= start <= high)):
        raise InputError(f"{name} must run from a lower number to a higher one, and start between them.")
    if step is not None and step < 1e-12:
        raise InputError(f"The step of {name} must be above zero.")
    return StepVariable(line, name, low, high, step, start)
