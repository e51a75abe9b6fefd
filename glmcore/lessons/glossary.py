"""What each term means, in one sentence."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache

from glmcore.datasets import APP_ROOT

FOLDER = APP_ROOT / "data" / "lessons"
_DROPPED = {"'", "’", *map(chr, range(0x300, 0x370))}
_ENTRY = re.compile(r"- \*\*(?P<term>.+?)\*\*(?: \((?P<others>.+?)\))?: (?P<meaning>.+)")


@dataclass(frozen=True)
class Entry:
    topic: str
    term: str
    other_names: tuple[str, ...]
    meaning: str

    @property
    def names(self) -> tuple[str, ...]:
        return self.term, *self.other_names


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


def _words(text: str) -> list[str]:
    """Without case, accents, punctuation or a plural's s, and with R² as r2."""
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", text.casefold()) if letter not in _DROPPED)
    return [word.removesuffix("s") for word in re.findall(r"[^\W_]+", plain)]


def _key(name: str) -> str:
    """The same for Q–Q, q-q and QQ."""
    return "".join(_words(name))


@cache
def _meanings() -> dict[str, str]:
    return {_key(name): entry.meaning for entry in entries() for name in entry.names}


def meaning(term: str) -> str | None:
    return _meanings().get(_key(term))


def search(text: str) -> tuple[list[Entry], list[Entry]]:
    """The entries that are called so, the closest first, and those that only mention it."""
    key, words = _key(text), _words(text)

    def is_called(name: list[str]) -> bool:
        return any("".join(name[i:]).startswith(key) for i in range(len(name)))

    named = [entry for entry in entries() if any(is_called(_words(name)) for name in entry.names)]
    named.sort(key=lambda entry: key not in map(_key, entry.names))
    told = ((entry, _words(f"{' '.join(entry.names)} {entry.meaning}")) for entry in entries() if entry not in named)
    return named, [entry for entry, said in told if all(any(each.startswith(word) for each in said) for word in words)]


@cache
def mentions() -> re.Pattern[str]:
    """Finds terms in running text. Other names of one word are left out, as some are everyday words."""
    names = (name for entry in entries() for name in entry.names if name == entry.term or " " in name)
    terms = sorted(names, key=len, reverse=True)
    either_way = ("[-– ]".join(map(re.escape, re.split("[-– ]", term))) for term in terms)
    return re.compile(rf"(?<![\w-])((?:{'|'.join(either_way)})s?)(?![\w-])", re.IGNORECASE)
