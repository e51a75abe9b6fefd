"""What each term means, in one sentence."""

import re
from dataclasses import dataclass
from functools import cache

from glmcore.datasets import APP_ROOT

FOLDER = APP_ROOT / "data" / "lessons"
_ENTRY = re.compile(r"- \*\*(?P<term>.+?)\*\*(?: \((?P<others>.+?)\))?: (?P<meaning>.+)")


@dataclass(frozen=True)
class Entry:
    topic: str
    term: str
    other_names: tuple[str, ...]
    meaning: str


@cache
def entries() -> tuple[Entry, ...]:
    found, topic = [], ""
    for line in (FOLDER / "glossary.md").read_text("utf-8").splitlines():
        if line.startswith("## "):
            topic = line[3:]
        elif entry := _ENTRY.fullmatch(line):
            others = tuple(entry["others"].split("; ")) if entry["others"] else ()
            found.append(Entry(topic, entry["term"], others, entry["meaning"]))
    return tuple(found)


@cache
def _meanings() -> dict[str, str]:
    return {name.lower(): entry.meaning for entry in entries() for name in (entry.term, *entry.other_names)}


def meaning(term: str) -> str | None:
    """Case, a plural's s, and underscores for spaces make no difference."""
    name = " ".join(term.lower().replace("_", " ").split())
    return _meanings().get(name) or _meanings().get(name.removesuffix("s"))


@cache
def mentions() -> re.Pattern[str]:
    """Finds terms in running text. Other names are left out, as some are everyday words."""
    terms = sorted((entry.term for entry in entries()), key=len, reverse=True)
    return re.compile(rf"(?<![\w-])((?:{'|'.join(map(re.escape, terms))})s?)(?![\w-])", re.IGNORECASE)
