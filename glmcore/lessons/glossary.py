"""The glossary: each statistical term with a one-sentence meaning, and how to spot it in prose."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache

from glmcore.datasets import APP_ROOT

LESSON_FOLDER = APP_ROOT / "data" / "lessons"
_APOSTROPHES_AND_ACCENTS = {"'", "’", *map(chr, range(0x300, 0x370))}
_FIGURES = {r"[\d.]+% interval": "confidence interval", r"p [=<] 0\.\d+": "p-value"}  # as sentences write them
_ENTRY = re.compile(r"- \*\*(?P<term>.+?)\*\*(?: \((?P<others>.+?)\))?: (?P<meaning>.+?)(?: \[(?P<related>.+)\])?")
EVERYDAY_TOPIC = "Foundations"  # its words are too common to mark wherever they appear


@dataclass(frozen=True)
class GlossaryEntry:
    topic: str
    term: str
    other_names: tuple[str, ...]
    meaning: str
    related: tuple[str, ...]  # further words that find it in a search, and need not mean the same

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
            others, related = (tuple(entry[part].split("; ")) if entry[part] else () for part in ("others", "related"))
            found.append(GlossaryEntry(topic, entry["term"], others, entry["meaning"], related))
    return tuple(found)


def normalised_words(text: str) -> list[str]:
    """The words of a text without case, accents, punctuation or a plural's s, with R² as r2 and -ize as -ise."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if c not in _APOSTROPHES_AND_ACCENTS)
    return [
        re.sub("ies$", "y", word).removesuffix("s") or word
        for word in re.findall(r"[^\W_]+", re.sub("(?<=[iy])z", "s", plain))
    ]


def _search_key(name: str) -> str:
    """A form of a name that is the same however it is spelt: Q–Q, q-q or QQ."""
    return "".join(normalised_words(name))


@cache
def _meanings_by_key() -> dict[str, str]:
    return {_search_key(name): entry.meaning for entry in entries() for name in entry.names}


def meaning(term: str) -> str | None:
    name = next((name for pattern, name in _FIGURES.items() if re.fullmatch(pattern, term)), term)
    return _meanings_by_key().get(_search_key(name))


@cache
def term_pattern() -> re.Pattern[str]:
    """A pattern that finds glossary terms in prose. One-word synonyms are left out, as some are everyday words."""
    marked = (entry for entry in entries() if entry.topic != EVERYDAY_TOPIC)
    names = (name for entry in marked for name in entry.names if name == entry.term or " " in name)
    terms = sorted(names, key=len, reverse=True)
    either_way = ("[-– ]".join(map(re.escape, re.split("[-– ]", term))) for term in terms)
    return re.compile(rf"(?<![\w-])((?:{'|'.join([*_FIGURES, *either_way])})s?)(?![\w-])", re.IGNORECASE)
