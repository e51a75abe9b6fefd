"""Search the glossary as a student types: half a word, a misspelt one, an abbreviation or a whole question."""

from dataclasses import dataclass
from functools import cache

from glmcore.lessons.glossary import GlossaryEntry, entries, normalised_words
from glmcore.lessons.spelling import intended_word

MOST_WORDS, SHORTEST_STEM, LONGEST_ENDING, SHORTEST_MISSPELT = 12, 6, 5, 5
FILLERS = frozenset(
    normalised_words(
        "a an and are between by can define definition do does explain for how i in interpret is it me mean meaning "
        "model my of on or regression test the to use value versus vs what whats when which why with"
    )
)


@dataclass(frozen=True)
class _IndexedEntry:
    entry: GlossaryEntry
    names: list[list[str]]  # the words of each name, and then of each related phrase
    words: set[str]  # those and the meaning's

    def closeness(self, typed: list[str]) -> int | None:
        """How well a name matches, with 0 the best: whole, from its start, or from a later word."""
        key, own = "".join(typed), len(self.entry.names)
        ranks = [
            (i >= own) + 2 * (tail != key or start > 0) + 2 * (start > 0)
            for i, name in enumerate(self.names)
            for start in range(len(name))
            if (tail := "".join(name[start:])).startswith(key)
        ]
        return min(ranks, default=None)

    def mentions(self, typed: list[str]) -> bool:
        return all(
            any(each.startswith(word) for each in self.words) if len(word) > 2 else word in self.words for word in typed
        )


@cache
def _index() -> list[_IndexedEntry]:
    found = []
    for entry in entries():
        names = [normalised_words(name) for name in (*entry.names, *entry.related)]
        found.append(_IndexedEntry(entry, names, {*normalised_words(entry.meaning)}.union(*names)))
    return found


@cache
def _words_of_names() -> list[str]:
    return sorted({word for each in _index() for name in each.names for word in (*name, "".join(name))})


def search(text: str) -> tuple[list[GlossaryEntry], list[GlossaryEntry]]:
    """The entries whose name matches the text, the closest first, and then those that only mention it."""
    if not (typed := normalised_words(text)[:MOST_WORDS]):
        return [], []
    corrected = list(map(_corrected, typed))
    telling = [word for word in corrected if word not in FILLERS]
    mentioning = [each.entry for each in _index() if telling and each.mentions(telling)]
    named = _named(typed) or _named(corrected) or _named([*corrected[:-1], _stem(corrected[-1])])
    named = named or _named_within(corrected, or_begun=not mentioning)
    return named, [entry for entry in mentioning if entry not in named]


def _named(typed: list[str]) -> list[GlossaryEntry]:
    ranks = {each.entry: rank for each in _index() if (rank := each.closeness(typed)) is not None}
    return sorted(ranks, key=ranks.__getitem__)


def _named_within(typed: list[str], or_begun: bool) -> list[GlossaryEntry]:
    """The entries that a part of a longer text names, such as both of "lasso or ridge". Longest first."""
    parts = [typed[i : i + size] for size in range(len(typed), 0, -1) for i in range(len(typed) - size + 1)]
    parts = [part for part in parts if not FILLERS.issuperset(part)] or [typed[-1:]]
    whole = [each.entry for part in parts for each in _index() if each.closeness(part) in (0, 1)]
    begun = (entry for part in parts if or_begun and len("".join(part)) > 3 for entry in _named(part))
    return list(dict.fromkeys(whole or begun))


def _corrected(word: str) -> str:
    """The word itself if the glossary has it, and else the word of a name that it misspells."""
    if len(word) < SHORTEST_MISSPELT or word in FILLERS or any(each.mentions([word]) for each in _index()):
        return word
    return intended_word(word, _words_of_names(), long_word=8) or _stem(word)


def _stem(word: str) -> str:
    """The word less as short an ending as lets it begin a word of a name, as "validated" does "validation"."""
    stems = (word[:end] for end in range(len(word), max(len(word) - LONGEST_ENDING, SHORTEST_STEM) - 1, -1))
    return next((stem for stem in stems if any(each.startswith(stem) for each in _words_of_names())), word)
