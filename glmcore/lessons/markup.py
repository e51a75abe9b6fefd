"""Parse a line of a lesson's prose: its bold, italic and code, and the placeholders in braces."""

import re

from glmcore.errors import InputError
from glmcore.lessons.lesson import Placeholder, Span, Text
from glmcore.lessons.lookups import LOOKUPS, SubjectKind
from glmcore.saving.tokens import mask_quoted, match_name, parse_pairs, split_unquoted, unquote

_MARKUP = re.compile(r"(\\.|`[^`]+`|\{[^{}]*\}|\*\*|(?<![\w*])\*(?=\S)|(?<=\S)\*(?![\w*]))")
_SWITCHES = ("percent", "size")
_OWN_OPTIONS = {SubjectKind.SCALED_COEFFICIENT: ("per",), SubjectKind.MEASURE: ("by",)}
_NEEDS_SUBJECT = {
    SubjectKind.COEFFICIENT: "a coefficient",
    SubjectKind.SCALED_COEFFICIENT: "a coefficient",
    SubjectKind.FACTOR: "a factor",
    SubjectKind.GROUPS: "a column of groups",
    SubjectKind.MEASURE: "a measure, such as auc or mae,",
    SubjectKind.ROW: "a row",
    SubjectKind.SETTING: "what was slid or drawn",
}


def parse_spans(number: int, line: str, style: str = "") -> Text:
    """Split a line into styled spans. The last is plain text, perhaps empty, in the style that carries on."""
    found = []
    for position, piece in enumerate(_MARKUP.split(line)):
        if position % 2 == 0:
            if "{" in piece or "}" in piece:
                raise InputError("A brace has no partner. For a brace itself, put a backslash before it.")
            found.append(Span(style, piece))
        elif piece[0] == "*":
            style = "" if style else "b" if piece == "**" else "i"
        elif piece[0] == "`":
            found.append(Span("code", piece[1:-1]))
        else:
            found.append(Span(style, parse_placeholder(number, piece) if piece[0] == "{" else piece[1]))
    return found


def parse_placeholder(number: int, text: str, is_expected: bool = False) -> Placeholder:
    inner = text.removeprefix("{").removesuffix("}")
    if "{" in inner or "}" in inner:
        raise InputError("Give one value in braces, and nothing beside it.")
    head, *options = split_unquoted(inner, ";") or [""]
    word, _, subject = head.partition(" ")
    model, _, name = word.rpartition(".")
    about = LOOKUPS[name := match_name(name, LOOKUPS, "value")].about
    _check_subject(name, about, subject := subject.strip())
    settable = ["digits", "decimals", *_OWN_OPTIONS.get(about, ()), *["within"] * is_expected]
    formats, at = {}, {}
    for key, value in parse_pairs(options).items():
        if key in (settable if value else _SWITCHES):
            formats[key] = unquote(value)
        elif value and about.is_prediction:
            at[unquote(key)] = unquote(value)
        else:
            offered = ", ".join([*(f"{each}=" for each in settable), *_SWITCHES])
            problem = "needs a value after" if key in settable else "takes no option"
            raise InputError(f"{{{name}}} {problem} '{key[:40]}'. It has {offered}.")
    return Placeholder(number, model or None, name, unquote(subject), formats, at)


def _check_subject(name: str, about: SubjectKind, subject: str) -> None:
    if re.search(r"(?:^|\s)[\w.]+\s*=(?!=)", mask_quoted(subject)) and "(" not in subject:
        raise InputError(f"Put a semicolon before each option, as in {{predict; x=20}}. This has '{subject[:40]}'.")
    if subject and about is SubjectKind.MODEL:
        raise InputError(f"{{{name}}} takes nothing after its name. For a model's, write {{{subject[:40]}.{name}}}.")
    if not subject and about in _NEEDS_SUBJECT:
        raise InputError(f"{{{name}}} needs the name of {_NEEDS_SUBJECT[about]} after it.")
