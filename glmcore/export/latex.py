"""A table for a LaTeX document."""

import re
import unicodedata

from glmcore.explain.equation import escape_latex
from glmcore.explain.tables import INDENT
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


def _latex_character(character: str) -> str:
    base = unicodedata.normalize("NFD", character)[0]
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(base, "")):
        command = greek[2].lower() if greek[1] == "SMALL" else greek[2].capitalize()
        return _SYMBOLS.get(base) or (f"$\\{command}$" if "Α" <= base <= "ω" else character)
    if unicodedata.category(character) == "Zs":
        return r"\quad{}" if character == INDENT else " "
    return _SYMBOLS.get(character, escape_latex(character))


def _latex_cell(cell: str) -> str:
    text = re.sub("-(?=-)", "-{}", "".join(map(_latex_character, unicodedata.normalize("NFC", printable(cell)))))
    for sign, characters in _SCRIPTS.items():
        for run in sorted(set(re.findall(f"[{characters}]+", text)), key=len, reverse=True):
            text = text.replace(run, f"${sign}{{{run.translate(str.maketrans(characters, '0123456789+-'))}}}$")
    return text.replace("$$", "{}")


def latex_table(grid: Grid, note: str = "") -> str:
    """The table as LaTeX. One that is too wide to shrink to the page goes on in further tables."""
    floats = len(grid.rows) <= LONGEST_FLOAT and len(grid.split_to_fit(WIDEST_SHRUNK, WIDEST_CELL)) == 1
    below = [rf"\par\smallskip{{\raggedright\footnotesize\noindent {_latex_cell(note)}\par}}"] * bool(note)
    if floats:
        body = "\n".join(_floating_table_lines(grid, below))
    else:
        pieces = grid.split_to_fit(WIDEST_LONG, WIDEST_CELL)
        body = "\n".join([*(line for i, piece in enumerate(pieces) for line in _longtable_lines(piece, i)), *below])
    needs = [rf"% Needs \usepackage{{booktabs,{'graphicx' if floats else 'longtable'}}}"]
    if _UNSETTABLE.search(body):
        needs.append("% pdfLaTeX cannot set some of its letters. Use LuaLaTeX or XeLaTeX, with a font that has them.")
    elif not body.isascii():
        needs[0] += r" and \usepackage[T1]{fontenc}"
    return "\n".join([*needs, body, ""])


def _floating_table_lines(grid: Grid, below: list[str]) -> list[str]:
    columns, top, rows = _tabular_parts(grid, WIDEST_PLAIN)
    table = [rf"\begin{{tabular}}{{{columns}}}", *top, *rows, r"\bottomrule", r"\end{tabular}"]
    fitted = [r"\resizebox{\linewidth}{!}{%", *table, "}"] if _table_width(grid) > WIDEST_PLAIN else table
    caption = rf"\caption{{{_latex_cell(grid.caption)}}}"
    return [r"\begin{table}", r"\centering", caption, r"\smallskip", *fitted, *below, r"\end{table}"]


def _longtable_lines(grid: Grid, earlier: int) -> list[str]:
    """The lines of a `longtable`. One that continues `earlier` ones keeps their number."""
    size = r"\tiny" if (width := _table_width(grid)) > WIDEST_SMALL else r"\scriptsize" if width > WIDEST_PLAIN else ""
    columns, top, rows = _tabular_parts(
        grid, {r"\tiny": WIDEST_LONG, r"\scriptsize": WIDEST_SMALL}.get(size, WIDEST_PLAIN)
    )
    tight = r"\setlength{\tabcolsep}{2pt}\let\usualname\tablename\def\tablename{\normalsize\usualname}"
    opening = "{" + (size and size + tight) + r"\addtocounter{table}{-1}" * bool(earlier)
    caption = rf"\caption{'[]' * bool(earlier)}{{{_latex_cell(grid.caption)}}} \\"
    head = [rf"\begin{{longtable}}{{{columns}}}", caption, *top, r"\endfirsthead", *top, r"\endhead"]
    return [opening, *head, *rows, r"\bottomrule", r"\end{longtable}}"]


def _table_width(grid: Grid) -> int:
    return sum(min(width, WIDEST_CELL) + 2 for width in grid.column_widths())


def _tabular_parts(grid: Grid, line: int) -> tuple[str, list[str], list[str]]:
    """The column specification, the head and the rows of a table, on a line of so many characters."""
    kinds, titles = [], []
    for title, width, figure in zip(grid.header, grid.column_widths(), grid.right_aligned, strict=True):
        wraps = width > WIDEST_CELL and not figure
        kinds.append("r" if figure else rf"p{{{0.95 * WIDEST_CELL / line:.2f}\linewidth}}" if wraps else "l")
        stacked = r"\\".join(map(_latex_cell, title.split()))
        titles.append(
            rf"\shortstack[{kinds[-1]}]{{{stacked}}}" if len(title) > width and not wraps else _latex_cell(title)
        )
    rows = [" & ".join(map(_latex_cell, cells)) + r" \\" for cells in grid.rows]
    return "".join(kinds), [r"\toprule", " & ".join(titles) + r" \\", r"\midrule"], rows
