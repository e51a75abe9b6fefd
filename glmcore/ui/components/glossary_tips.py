"""Text in which the glossary's terms explain themselves when they are pointed at or tapped."""

import re
from collections.abc import Collection
from functools import cache

from glmcore.lessons.glossary import entries, meaning
from glmcore.ui.components.escaping import Html, tag

# Terms that are everyday words too, which a sentence seldom means in the glossary's sense.
_EVERYDAY = {
    "baseline",
    "difference",
    "estimate",
    "events",
    "formula",
    "lift",
    "normal",
    "outcome",
    "precision",
    "shift",
}


@cache
def _terms() -> re.Pattern[str]:
    names = {name for entry in entries() for name in entry.names if name.casefold() not in _EVERYDAY}
    longest_first = (re.escape(name.removesuffix("s")) for name in sorted(names, key=len, reverse=True))
    return re.compile(rf"(?<![\w–-])(?:(?:{'|'.join(longest_first)})s?|p [=<] 0\.\d+)(?![\w–-])", re.IGNORECASE)


def explained(text: str, own_words: Collection[str] = ()) -> Html:
    """The text with a tip on the first use of each term. The user's `own_words`, such as columns, get none."""
    pieces: list[object] = []
    end, seen, own = 0, set(), " | ".join(own_words).casefold()
    for found in _terms().finditer(text):
        tip = meaning("p-value" if found[0][:2] == "p " else found[0])
        if tip and tip not in seen and not re.search(rf"\b{re.escape(found[0].casefold())}\b", own):
            pieces += [text[end : found.start()], tag("abbr", found[0], tabindex="0", data_tip=re.sub("[*`]", "", tip))]
            end = found.end()
            seen.add(tip)
    return tag("span", *pieces, text[end:])
