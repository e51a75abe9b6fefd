"""Parse the small pieces of a typed line, in a lesson or a command: lists, names and numbers."""

import math
import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches

from glmcore.errors import InputError, listing

_QUOTED = re.compile(r'`[^`]*`|"[^"]*"')


def mask_quoted(text: str) -> str:
    """Blot out what is in backticks or quotes, so that a pattern finds only the line's own punctuation."""
    return _QUOTED.sub(lambda match: "_" * len(match[0]), text)


def split_unquoted(text: str, separator: str) -> list[str]:
    """Split at a regular expression, except inside quotes. Each piece is stripped, and empty ones are dropped."""
    cuts = [0, *(end for match in re.finditer(separator, mask_quoted(text)) for end in match.span()), len(text)]
    return [piece for start, end in zip(cuts[::2], cuts[1::2], strict=True) if (piece := text[start:end].strip())]


def unquote(text: str) -> str:
    """A name without its backticks, or a level without its quotes."""
    text = text.strip()
    return text[1:-1] if _QUOTED.fullmatch(text) else text


def parse_pairs(items: Iterable[str]) -> dict[str, str]:
    """Read items of the form 'name = value'. A name keeps its backticks, and a lone word has an empty value."""
    found: dict[str, str] = {}
    for item in items:
        cut = mask_quoted(item + "=").index("=")
        if (name := item[:cut].strip()) in found:
            raise InputError(f"{name[:40]} is given twice. Keep one.")
        found[name] = item[cut + 1 :].strip()
    return found


def refuse_comma_numbers(text: str) -> None:
    if found := re.search(r"(?<![\w.])\d+,\d+(?![\w])", mask_quoted(text)):
        raise InputError(f"'{found[0][:40]}' has a comma in it. Write a half as 0.5, and a thousand as 1000.")


def parse_number(text: str) -> float:
    refuse_comma_numbers(text)
    try:
        value = float(text.replace("−", "-"))
    except ValueError:
        value = math.nan
    if math.isnan(value):
        raise InputError(f"'{text[:40]}' is not a number.")
    if abs(value) >= 1e12:
        raise InputError(f"'{text[:40]}' is not a number of a usable size.")
    return value


def parse_whole_number(text: str) -> int:
    if (value := parse_number(text)) % 1:
        raise InputError(f"'{text[:40]}' is not a whole number.")
    return int(value)


def closest_name(name: str, names: Iterable[str], cutoff: float = 0.7) -> str | None:
    folded = {each.casefold(): each for each in names}
    return next((folded[each] for each in get_close_matches(name.casefold()[:100], folded, 1, cutoff)), None)


def match_name(name: str, names: Collection[str], noun: str) -> str:
    """The one of `names` that is meant, with or without its backticks. Otherwise raises, suggesting the closest."""
    if name in names:
        return name
    for each in names:
        if each.replace("`", "") == unquote(name).replace("`", ""):
            return each
    near = closest_name(name, names)
    offer = f" Did you mean {near}?" if near else f" Choose {listing(names, 70, 'or')}." if len(names) else ""
    raise InputError(f"There is no {noun} called '{name[:40]}'.{offer}")
