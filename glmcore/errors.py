"""The one error that users are meant to see, and the phrases its messages share."""

from collections.abc import Iterable


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and what to do about it."""


class UnusableRowsError(InputError):
    """Input that could be used without certain rows, whose labels it holds."""

    def __init__(self, message: str, rows: Iterable[object] = ()) -> None:
        super().__init__(message)
        self.rows = tuple(map(str, rows))


def listing(items: Iterable[object], most: int = 4, last: str = "and") -> str:
    """The items joined as 'a, b and c', cut short with a count when there are more than `most`."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(count: int, noun: str) -> str:
    """The count and its noun, which is plural unless the count is 1: '1,200 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def upper_first(text: str) -> str:
    """The text as it opens a sentence. A word with capitals of its own, such as pH, is left alone."""
    return text[:1].upper() + text[1:] if text.partition(" ")[0].islower() else text


class TooManyCoefficientsError(InputError):
    """A model that is too wide for its rows or for a limit, which a penalty may allow."""
