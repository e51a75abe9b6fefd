"""A line of a lesson's prose: its bold, italic and code, and the numbers in braces."""

import re

from glmcore.errors import InputError
from glmcore.lessons.lesson import Placeholder, Span, Text
from glmcore.lessons.lookups import LOOKUPS, About
from glmcore.lessons.tokens import bare, known, masked, pairs, split

_MARKS = re.compile(r"(\\.|`[^`]+`|\{[^{}]*\}|\*\*|(?<![\w*])\*(?=\S)|(?<=\S)\*(?![\w*]))")
_SWITCHES = ("percent", "size")
_OWN_OPTIONS = {About.SCALED_COEFFICIENT: ("per",), About.MEASURE: ("by",)}
_NEEDS_SUBJECT = {
    About.COEFFICIENT: "a coefficient",
    About.SCALED_COEFFICIENT: "a coefficient",
    About.FACTOR: "a factor",
    About.GROUPS: "a column of groups",
    About.MEASURE: "a measure, such as auc or mae,",
    About.ROW: "a row",
    About.SETTING: "what was slid or drawn",
}


def spans(number: int, line: str, style: str = "") -> Text:
    """The last span is plain text, perhaps empty, in the style that a further line would go on with."""
    found = []
    for position, piece in enumerate(_MARKS.split(line)):
        if position % 2 == 0:
            if "{" in piece or "}" in piece:
                raise InputError("A brace has no partner. For a brace itself, put a backslash before it.")
            found.append(Span(style, piece))
        elif piece[0] == "*":
            style = "" if style else "b" if piece == "**" else "i"
        elif piece[0] == "`":
            found.append(Span("code", piece[1:-1]))
        else:
            found.append(Span(style, placeholder(number, piece) if piece[0] == "{" else piece[1]))
    return found


def placeholder(number: int, text: str, is_expected: bool = False) -> Placeholder:
    inner = text.removeprefix("{").removesuffix("}")
    if "{" in inner or "}" in inner:
        raise InputError("Give one value in braces, and nothing beside it.")
    head, *options = split(inner, ";") or [""]
    word, _, subject = head.partition(" ")
    model, _, name = word.rpartition(".")
    about = LOOKUPS[name := known(name, LOOKUPS, "value")].about
    _check_subject(name, about, subject := subject.strip())
    settable = ["digits", "decimals", *_OWN_OPTIONS.get(about, ()), *["within"] * is_expected]
    formats, at = {}, {}
    for key, value in pairs(options).items():
        if key in (settable if value else _SWITCHES):
            formats[key] = bare(value)
        elif value and about.is_prediction:
            at[bare(key)] = bare(value)
        else:
            offered = ", ".join([*(f"{each}=" for each in settable), *_SWITCHES])
            needs = "a value after" if key in settable else "no option"
            raise InputError(
                f"{{{name}}} {'needs' if key in settable else 'takes'} {needs} '{key[:40]}'. It has {offered}."
            )
    return Placeholder(number, model or None, name, bare(subject), formats, at)


def _check_subject(name: str, about: About, subject: str) -> None:
    if re.search(r"(?:^|\s)[\w.]+\s*=(?!=)", masked(subject)) and "(" not in subject:
        raise InputError(f"Put a semicolon before each option, as in {{predict; x=20}}. This has '{subject[:40]}'.")
    if subject and about is About.MODEL:
        raise InputError(f"{{{name}}} takes nothing after its name. For a model's, write {{{subject[:40]}.{name}}}.")
    if not subject and about in _NEEDS_SUBJECT:
        raise InputError(f"{{{name}}} needs the name of {_NEEDS_SUBJECT[about]} after it.")
