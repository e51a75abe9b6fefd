"""Build frozen dataclasses from JSON values that anyone may have written, checked against the fields' own types."""

import json
import sys
from contextlib import suppress
from dataclasses import MISSING, fields, is_dataclass
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from glmcore.errors import InputError

T = TypeVar("T")


def parse_json(text: str | bytes, what: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise InputError(f"{what} is damaged. It may have been cut short when copied.") from None


def from_json(kind: type[T], value: Any, what: str) -> T:
    """Build a dataclass from a JSON value, the opposite of `asdict`. A field that has a default may be left out."""
    try:
        return _convert_to_type(kind, value)
    except _MismatchError:
        raise InputError(f"{what} is damaged, or was made by a newer version of GLM Explorer.") from None


class _MismatchError(Exception):
    """A JSON value is not of the type that its field declares."""


def _convert_to_type(kind: Any, value: Any) -> Any:
    inner = get_args(kind)
    if isinstance(kind, UnionType):
        for member in inner:
            with suppress(_MismatchError):
                return _convert_to_type(member, value)
    elif isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        hints = get_type_hints(kind)
        own = [field for field in fields(kind) if field.init]
        if {field.name for field in own if field.default is MISSING} <= value.keys() <= {field.name for field in own}:
            return kind(**{name: _convert_to_type(hints[name], item) for name, item in value.items()})
    elif inner and get_origin(kind) is not dict and isinstance(value, list | tuple):
        kinds = inner if len(inner) > 1 and inner[1] is not ... else inner[:1] * len(value)
        if len(kinds) == len(value):
            return tuple(map(_convert_to_type, kinds, value))
    elif kind is float and type(value) in (int, float) and abs(value) <= sys.float_info.max:
        return float(value)
    elif kind is str and isinstance(value, str):
        return value.encode(errors="replace").decode()  # JSON can spell half a character
    elif kind is not float and type(value) is (get_origin(kind) or kind):
        return value
    raise _MismatchError
