"""The small pieces of a lesson's lines: lists, names and numbers."""

import math
import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches

from glmcore.errors import InputError, listing

_QUOTED = re.compile(r'`[^`]*`|"[^"]*"')


def masked(text: str) -> str:
    """With what is in backticks or quotes blotted out, so that a pattern finds only the line's own punctuation."""
    return _QUOTED.sub(lambda match: "_" * len(match[0]), text)


def split(text: str, separator: str) -> list[str]:
    """`separator` is a pattern. Each piece is stripped, and empty ones are dropped."""
    cuts = [0, *(end for match in re.finditer(separator, masked(text)) for end in match.span()), len(text)]
    return [piece for start, end in zip(cuts[::2], cuts[1::2], strict=True) if (piece := text[start:end].strip())]


def bare(text: str) -> str:
    """A name without its backticks, or a level without its quotes."""
    text = text.strip()
    return text[1:-1] if _QUOTED.fullmatch(text) else text


def pairs(items: Iterable[str]) -> dict[str, str]:
    """From 'name = value'. A name keeps its backticks, and a lone word has an empty value."""
    found: dict[str, str] = {}
    for item in items:
        cut = masked(item + "=").index("=")
        if (name := item[:cut].strip()) in found:
            raise InputError(f"{name[:40]} is given twice. Keep one.")
        found[name] = item[cut + 1 :].strip()
    return found


def refuse_commas_in_numbers(text: str) -> None:
    if found := re.search(r"(?<![\w.])\d+,\d+(?![\w])", masked(text)):
        raise InputError(f"'{found[0][:40]}' has a comma in it. Write a half as 0.5, and a thousand as 1000.")


def number(text: str) -> float:
    refuse_commas_in_numbers(text)
    try:
        value = float(text.replace("−", "-"))
    except ValueError:
        value = math.nan
    if math.isnan(value):
        raise InputError(f"'{text[:40]}' is not a number.")
    if abs(value) >= 1e12:
        raise InputError(f"'{text[:40]}' is not a number of a usable size.")
    return value


def whole_number(text: str) -> int:
    if (value := number(text)) % 1:
        raise InputError(f"'{text[:40]}' is not a whole number.")
    return int(value)


def nearest(name: str, names: Iterable[str], likeness: float = 0.7) -> str | None:
    folded = {each.casefold(): each for each in names}
    return next((folded[each] for each in get_close_matches(name.casefold()[:100], folded, 1, likeness)), None)


def known(name: str, names: Collection[str], noun: str) -> str:
    """One of `names`, in which backticks may be left out."""
    if name in names:
        return name
    for each in names:
        if each.replace("`", "") == bare(name).replace("`", ""):
            return each
    near = nearest(name, names)
    offer = f" Did you mean {near}?" if near else f" Choose {listing(names, 70, 'or')}." if len(names) else ""
    raise InputError(f"There is no {noun} called '{name[:40]}'.{offer}")
