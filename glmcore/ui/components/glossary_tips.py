"""Text in which the glossary's terms explain themselves when they are pointed at or tapped."""

from glmcore.lessons import glossary
from glmcore.ui.components.escaping import tag


def with_meanings(text: str, explained: set[str]) -> list[str]:
    """Split a text so that each glossary term is a span with its meaning as a tooltip, unless that is `explained`."""
    pieces = glossary.term_pattern().split(text)
    for i in range(1, len(pieces), 2):
        if (meaning := glossary.meaning(pieces[i])) and meaning not in explained:
            explained.add(meaning)
            pieces[i] = tag("span.defined", pieces[i], tabindex="0", data_meaning=meaning, aria_description=meaning)
    return pieces
