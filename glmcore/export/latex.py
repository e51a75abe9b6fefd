"""A table for a LaTeX document."""

import re
import unicodedata

from glmcore.explain.equation import latex_text
from glmcore.export.document import Grid, printable

LONGEST_FLOAT = 40
# In characters, on the article class's line.
WIDEST_CELL, WIDEST_PLAIN, WIDEST_SMALL, WIDEST_LONG, WIDEST_SHRUNK = 36, 64, 88, 102, 135
_MATH = {"−": "-", "×": r"\times", "∞": r"\infty", "<": "<", ">": ">", "|": "|", "≤": r"\le", "≥": r"\ge", "≠": r"\ne"}
_MATH |= {"√": r"\surd", "→": r"\to", "≈": r"\approx", "′": "'", "″": "''", "∆": r"\Delta", "∑": r"\sum", "⋅": r"\cdot"}
_MATH |= {"ς": r"\varsigma", "ϕ": r"\phi", "ϵ": r"\epsilon", "ο": "o", "λ": r"\lambda", "Λ": r"\Lambda", "∈": r"\in"}
# TeX has no command for a Greek capital that looks like a Latin one.
_LOOKALIKES = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True))
# A bracket or a star that opens a row would be read as an argument of the line break before it.
_SYMBOLS = {symbol: f"${code}$" for symbol, code in _MATH.items()} | _LOOKALIKES
_SYMBOLS |= {"[": "{[}", "*": "{*}", "`": r"\textasciigrave{}", '"': r"\texttt{\char34}", "\u2060": "", "\u200b": ""}
_SCRIPTS = {"^": "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "_": "₀₁₂₃₄₅₆₇₈₉₊₋"}
# What pdfLaTeX sets as it stands: Latin letters but for a few rare ones, and common punctuation.
_UNSETTABLE = re.compile(r"[^\x00-\u017e\u0218-\u021b–—‘’‚“”„†‡•…‰‹›€™℃№←↑↓]|[ĦħĸĿŀŉŦŧ]")


def _character(character: str) -> str:
    base = unicodedata.normalize("NFD", character)[0]
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(base, "")):
        command = greek[2].lower() if greek[1] == "SMALL" else greek[2].capitalize()
        return _SYMBOLS.get(base) or (f"$\\{command}$" if "Α" <= base <= "ω" else character)
    if unicodedata.category(character) == "Zs":
        return " "
    return _SYMBOLS.get(character, latex_text(character))


def _text(cell: str) -> str:
    text = re.sub("-(?=-)", "-{}", "".join(map(_character, unicodedata.normalize("NFC", printable(cell)))))
    for sign, characters in _SCRIPTS.items():
        for run in sorted(set(re.findall(f"[{characters}]+", text)), key=len, reverse=True):
            text = text.replace(run, f"${sign}{{{run.translate(str.maketrans(characters, '0123456789+-'))}}}$")
    return text.replace("$$", "{}")


def latex_table(grid: Grid) -> str:
    """One that is too wide to shrink to the page goes on in further tables."""
    floats = len(grid.rows) <= LONGEST_FLOAT and len(grid.pieces(WIDEST_SHRUNK, WIDEST_CELL)) == 1
    pieces = [grid] if floats else grid.pieces(WIDEST_LONG, WIDEST_CELL)
    body = "\n".join(_float(grid) if floats else (line for i, each in enumerate(pieces) for line in _long(each, i)))
    needs = [rf"% Needs \usepackage{{booktabs,{'graphicx' if floats else 'longtable'}}}"]
    if _UNSETTABLE.search(body):
        needs.append("% pdfLaTeX cannot set some of its letters. Use LuaLaTeX or XeLaTeX, with a font that has them.")
    elif not body.isascii():
        needs[0] += r" and \usepackage[T1]{fontenc}"
    return "\n".join([*needs, body, ""])


def _float(grid: Grid) -> list[str]:
    columns, top, rows = _parts(grid, WIDEST_PLAIN)
    table = [rf"\begin{{tabular}}{{{columns}}}", *top, *rows, r"\bottomrule", r"\end{tabular}"]
    fitted = [r"\resizebox{\linewidth}{!}{%", *table, "}"] if _width(grid) > WIDEST_PLAIN else table
    caption = rf"\caption{{{_text(grid.caption)}}}"
    return [r"\begin{table}", r"\centering", caption, r"\smallskip", *fitted, r"\end{table}"]


def _long(grid: Grid, earlier: int) -> list[str]:
    """A table that continues `earlier` ones keeps their number."""
    size = r"\tiny" if (width := _width(grid)) > WIDEST_SMALL else r"\scriptsize" if width > WIDEST_PLAIN else ""
    columns, top, rows = _parts(grid, {r"\tiny": WIDEST_LONG, r"\scriptsize": WIDEST_SMALL}.get(size, WIDEST_PLAIN))
    tight = r"\setlength{\tabcolsep}{2pt}\let\usualname\tablename\def\tablename{\normalsize\usualname}"
    opening = "{" + (size and size + tight) + r"\addtocounter{table}{-1}" * bool(earlier)
    caption = rf"\caption{'[]' * bool(earlier)}{{{_text(grid.caption)}}} \\"
    head = [rf"\begin{{longtable}}{{{columns}}}", caption, *top, r"\endfirsthead", *top, r"\endhead"]
    return [opening, *head, *rows, r"\bottomrule", r"\end{longtable}}"]


def _width(grid: Grid) -> int:
    return sum(min(width, WIDEST_CELL) + 2 for width in grid.widths())


def _parts(grid: Grid, line: int) -> tuple[str, list[str], list[str]]:
    """The columns' kinds, the head and the rows, on a line of so many characters."""
    kinds, titles = [], []
    for title, width, figure in zip(grid.header, grid.widths(), grid.figures, strict=True):
        wraps = width > WIDEST_CELL and not figure
        kinds.append("r" if figure else rf"p{{{0.95 * WIDEST_CELL / line:.2f}\linewidth}}" if wraps else "l")
        stacked = r"\\".join(map(_text, title.split()))
        titles.append(rf"\shortstack[{kinds[-1]}]{{{stacked}}}" if len(title) > width and not wraps else _text(title))
    rows = [" & ".join(map(_text, cells)) + r" \\" for cells in grid.rows]
    return "".join(kinds), [r"\toprule", " & ".join(titles) + r" \\", r"\midrule"], rows
