"""A study on one line, as a command or a lesson gives it: 'effects = drug; groups = clinic, patient'."""

import re
from typing import Any

from glmcore.errors import InputError
from glmcore.saving import tokens
from glmcore.study import Study, Value

_SEVERAL = ("effects", "groups", "confounders", "categories", "coordinates")
_SINGLE = ("matched", "time", "exposure")
NAMES = (*_SEVERAL, *_SINGLE, "event", "floor", "ceiling", "predict")
STUDY_HELP = "the question and the design: 'effects = drug; groups = clinic; event = status is dead'"
_EVENT = re.compile(r"(.+?)(?: is | ?== ?)(.+)")


def read_study(text: str) -> Study:
    """Read the study's fields from 'name = value' pairs between semicolons. Raises InputError on any other text."""
    given: dict[str, Any] = {}
    for name, value in tokens.parse_pairs(tokens.split_unquoted(text, ";")).items():
        name = tokens.match_name(name, NAMES, "part of a study")
        if bool(value) == (name == "predict"):
            raise InputError("Write predict alone, with no value." if value else f"Give {name} a value after an =.")
        if name in _SEVERAL:
            given[name] = tuple(map(tokens.unquote, tokens.split_unquoted(value, ",")))
        elif name in _SINGLE:
            given[name] = tokens.unquote(value)
        elif name == "predict":
            given["predicts"] = True
        else:
            given[name] = _event(value) if name == "event" else tokens.parse_number(value)
    return Study(limits=(given.pop("floor", None), given.pop("ceiling", None)), **given)


def _event(text: str) -> tuple[str, Value]:
    if not (parts := _EVENT.fullmatch(tokens.mask_quoted(text))):
        raise InputError("Write the event as a column and its value where the time ended: 'event = status is dead'.")
    column, value = tokens.unquote(text[: parts.end(1)]), text[parts.start(2) :].strip()
    if value in ("TRUE", "FALSE"):
        return column, value == "TRUE"
    return column, tokens.parse_number(value) if re.fullmatch(r"-?\d+(\.\d+)?", value) else tokens.unquote(value)
