"""Keep users' text as text. Streamlit reads labels and alerts as Markdown, and `st.html` as HTML."""

import html
import re
from collections.abc import Container, Iterable, Sequence

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Autolinks, :emoji: and arrows are found after escapes are removed, so an invisible joiner must break them up.
_AUTOMATIC = re.compile(r"(?i)(:(?=\S)|@|www(?=\.)|[-<](?=[->])|[<>~](?==))")
MOST_UNSCROLLED = 66  # rows of a table


def escape_markdown(text: object) -> str:
    """The text on one line, escaped so that Streamlit's Markdown shows it as it is."""
    broken = _AUTOMATIC.sub("\\1\u2060", " ".join(str(text).split()))
    return _PUNCTUATION.sub(r"\\\g<0>", broken)


class Html(str):
    """Markup that is safe to show as it is."""


def tag(name: str, *children: object, **attributes: object) -> Html:
    """An HTML element, as in `tag("td.quiet", text, title=tip)`. Whatever is not already `Html` is escaped."""
    element, *classes = name.split(".")
    written = f' class="{html.escape(" ".join(classes))}"' if classes else ""
    for key, value in attributes.items():
        written += f' {key.replace("_", "-")}="{html.escape(str(value))}"' if value else ""
    inner = "".join([child if isinstance(child, Html) else html.escape(str(child)) for child in children])
    return Html(f"<{element}{written}>{inner}</{element}>")


def html_table(header: Sequence[object], rows: Iterable[Sequence[object]], words: Container[int] = ()) -> Html:
    """An HTML table with its figures set right. The first column, and those numbered in `words`, are set left."""

    def row(kind: str, cells: Sequence[object]) -> Html:
        return tag("tr", *(tag(f"{kind}.words" if i in words else kind, cell) for i, cell in enumerate(cells)))

    lines = [row("td", cells) for cells in rows]
    table = tag("table.plain", row("th", header), *lines)
    if len(lines) <= MOST_UNSCROLLED:
        return tag("div.plain-scroll", table, tabindex="0")
    # Many systems hide a scroll bar, and the table would then seem to end.
    hint = tag("p.quiet.small.after", f"Scroll the table for all {len(lines):,} rows.")
    return tag("div", tag("div.plain-scroll.long", table, tabindex="0"), hint)
