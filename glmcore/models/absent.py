"""A stand-in for a part that a model lacks."""

from typing import Any, NoReturn

from glmcore.errors import InputError


class _Absent:
    """A missing part of a model: false in a condition, and an InputError when used."""

    def __init__(self, message: str) -> None:
        self._message = message

    def __bool__(self) -> bool:
        return False

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("_") else InputError(self._message)


def absent(message: str) -> Any:
    """A part that is false in a condition, and raises InputError with this message when anything is asked of it."""
    return _Absent(message)
