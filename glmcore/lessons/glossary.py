"""The glossary: each statistical term with a one-sentence meaning, and how to search it."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache

from glmcore.datasets import APP_ROOT

LESSON_FOLDER = APP_ROOT / "data" / "lessons"
_APOSTROPHES_AND_ACCENTS = {"'", "’", *map(chr, range(0x300, 0x370))}
_FIGURES = {r"[\d.]+% interval": "confidence interval", r"p [=<] 0\.\d+": "p-value"}  # as sentences write them
_ENTRY = re.compile(r"- \*\*(?P<term>.+?)\*\*(?: \((?P<others>.+?)\))?: (?P<meaning>.+)")


@dataclass(frozen=True)
class GlossaryEntry:
    topic: str
    term: str
    other_names: tuple[str, ...]
    meaning: str

    @property
    def names(self) -> tuple[str, ...]:
        return self.term, *self.other_names


@cache
def entries() -> tuple[GlossaryEntry, ...]:
    found, topic = [], ""
    for line in (LESSON_FOLDER / "glossary.md").read_text("utf-8").splitlines():
        if line.startswith("## "):
            topic = line[3:]
        elif entry := _ENTRY.fullmatch(line):
            others = tuple(entry["others"].split("; ")) if entry["others"] else ()
            found.append(GlossaryEntry(topic, entry["term"], others, entry["meaning"]))
    return tuple(found)


def _normalised_words(text: str) -> list[str]:
    """The words of a text without case, accents, punctuation or a plural's s, and with R² as r2."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if c not in _APOSTROPHES_AND_ACCENTS)
    return [word.removesuffix("s") for word in re.findall(r"[^\W_]+", plain)]


def _search_key(name: str) -> str:
    """A form of a name that is the same however it is spelt: Q–Q, q-q or QQ."""
    return "".join(_normalised_words(name))


@cache
def _meanings_by_key() -> dict[str, str]:
    return {_search_key(name): entry.meaning for entry in entries() for name in entry.names}


def meaning(term: str) -> str | None:
    name = next((name for pattern, name in _FIGURES.items() if re.fullmatch(pattern, term)), term)
    return _meanings_by_key().get(_search_key(name))


def search(text: str) -> tuple[list[GlossaryEntry], list[GlossaryEntry]]:
    """The entries whose name matches the text, the closest first, and then those that only mention it."""
    key, words = _search_key(text), _normalised_words(text)

    def matches_name(name: list[str]) -> bool:
        return any("".join(name[i:]).startswith(key) for i in range(len(name)))

    named = [entry for entry in entries() if any(matches_name(_normalised_words(name)) for name in entry.names)]
    named.sort(key=lambda entry: key not in map(_search_key, entry.names))
    rest = ((e, _normalised_words(f"{' '.join(e.names)} {e.meaning}")) for e in entries() if e not in named)
    return named, [entry for entry, full in rest if all(any(each.startswith(word) for each in full) for word in words)]


@cache
def term_pattern() -> re.Pattern[str]:
    """A pattern that finds glossary terms in prose. One-word synonyms are left out, as some are everyday words."""
    names = (name for entry in entries() for name in entry.names if name == entry.term or " " in name)
    terms = sorted(names, key=len, reverse=True)
    either_way = ("[-– ]".join(map(re.escape, re.split("[-– ]", term))) for term in terms)
    return re.compile(rf"(?<![\w-])((?:{'|'.join([*_FIGURES, *either_way])})s?)(?![\w-])", re.IGNORECASE)
