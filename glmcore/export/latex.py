"""A table for a LaTeX document."""

import re

from glmcore.explain.equation import latex_text
from glmcore.export.document import Grid, printable

LONGEST_FLOAT = 40
WIDEST_LINE, WIDEST_TABLE = 45, 70  # in characters
_SUPERSCRIPTS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_MATH = {"−": "-", "×": r"\times", "∞": r"\infty", "<": "<", ">": ">", "|": "|", "≤": r"\le", "≥": r"\ge"}
_MATH |= {"θ": r"\theta", "χ": r"\chi", "μ": r"\mu", "φ": r"\phi", "Δ": r"\Delta", "√": r"\surd", "→": r"\to"}
# A bracket or a star that opens a row would be read as an argument of the line break before it.
_SYMBOLS = {symbol: f"${code}$" for symbol, code in _MATH.items()} | {"[": "{[}", "*": "{*}", "`": r"\textasciigrave{}"}


def _text(cell: str) -> str:
    escaped = "".join(_SYMBOLS.get(character) or latex_text(character) for character in printable(cell))
    return re.sub("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+", lambda power: f"$^{{{power[0].translate(_SUPERSCRIPTS)}}}$", escaped)


def latex_table(grid: Grid) -> str:
    widths = [max(map(len, cells)) for cells in zip(grid.header, *grid.rows, strict=True)]
    wrapped = f"p{{{0.6 / max(sum(width > WIDEST_LINE for width in widths), 1):.2f}\\linewidth}}"
    columns = "".join(
        "r" if figure else wrapped if width > WIDEST_LINE else "l"
        for figure, width in zip(grid.figures, widths, strict=True)
    )
    header, *rows = (" & ".join(map(_text, cells)) + r" \\" for cells in (grid.header, *grid.rows))
    caption, top = rf"\caption{{{_text(grid.caption)}}}", [r"\toprule", header, r"\midrule"]
    is_wide = sum(widths) + 2 * len(widths) > WIDEST_TABLE
    if len(rows) > LONGEST_FLOAT:
        lines = [r"% Needs \usepackage{booktabs,longtable}", rf"\begin{{longtable}}{{{columns}}}", caption + r" \\"]
        lines += [*top, r"\endfirsthead", *top, r"\endhead", *rows, r"\bottomrule", r"\end{longtable}"]
        lines = [lines[0], r"{\tiny\setlength{\tabcolsep}{2pt}", *lines[1:], "}"] if is_wide else lines
    else:
        lines = [r"% Needs \usepackage{booktabs,graphicx}", r"\begin{table}", r"\centering", caption]
        body = [rf"\begin{{tabular}}{{{columns}}}", *top, *rows, r"\bottomrule", r"\end{tabular}"]
        lines += [*([r"\resizebox{\linewidth}{!}{%", *body, "}"] if is_wide else body), r"\end{table}"]
    return "\n".join(lines) + "\n"
