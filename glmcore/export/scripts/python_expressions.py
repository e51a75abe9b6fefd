"""R expressions as pandas code, on a table `d` of nullable columns, where a missing value stays unknown."""

import json
import re
from dataclasses import dataclass

import pandas as pd

from glmcore.export.scripts.outline import figure
from glmcore.export.scripts.source import NUMBER, TEXT, TRUTH, kind_of
from glmcore.formula.syntax import Call, Constant, Name, Node, names_in
from glmcore.formula.values import level_name

BASES = ("poly", "ns", "bs")
_CONSTANTS = {"pi": "np.pi", "T": "True", "F": "False"}
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_ELEMENTWISE = ("log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
_SUMMARIES = {"mean": "mean", "median": "median", "min": "min", "max": "max", "sd": "std"}
_PARAMETERS = {"log": ("x", "base"), "ifelse": ("test", "yes", "no"), "factor": ("x", "levels")}


def quoted(text: str) -> str:
    written = json.dumps(text, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in written)


@dataclass(frozen=True)
class Code:
    text: str
    kind: str = NUMBER
    is_loose: bool = False  # whether it needs brackets to be an operand
    is_column: bool = True

    @property
    def tight(self) -> str:
        return f"({self.text})" if self.is_loose else self.text

    def to(self, kind: str) -> "Code":
        if kind == self.kind or not self.is_column:
            return self
        conversions = {
            (TRUTH, NUMBER): f'{self.tight}.astype("Float64")',
            (TRUTH, TEXT): f'{self.tight}.astype("string[python]").str.upper()',
            (NUMBER, TEXT): f"as_text({self.text})",
            (NUMBER, TRUTH): f"{self.tight}.ne(0)",
            (TEXT, TRUTH): f'{self.tight}.eq("TRUE")',
            (TEXT, NUMBER): f'{self.tight}.eq("TRUE").astype("Float64")',  # only a factor of truth values gets here
        }
        return Code(conversions[self.kind, kind], kind)


def column(name: str, table: pd.DataFrame) -> Code:
    return Code(f"d[{quoted(name)}]", kind_of(table[name]))


def expression(node: Node, table: pd.DataFrame) -> Code:
    match node:
        case Name(name):
            return column(name, table) if name in table.columns else Code(_CONSTANTS[name], is_column=False)
        case Constant(str(text)):
            return Code(quoted(text), TEXT, is_column=False)
        case Constant(value):
            return Code(str(value) if isinstance(value, bool) else figure(float(value)), is_column=False)
    assert isinstance(node, Call)
    keywords = {re.sub(r"\W", "_", key.lower()): value for key, value in node.keywords}
    nodes = list(node.arguments)
    nodes += [keywords.pop(key) for key in _PARAMETERS.get(node.function, ("x",))[len(nodes) :] if key in keywords]
    code = _call(node.function, nodes, keywords, table)
    varies = _varies(node, table)
    return Code(code.text, code.kind, code.is_loose, varies)


def _varies(node: Node, table: pd.DataFrame) -> bool:
    if not isinstance(node, Call):
        return any(name in table.columns for name in names_in(node))
    parts = (*node.arguments, *(value for _, value in node.keywords))
    return node.function not in _SUMMARIES and any(_varies(part, table) for part in parts)


def _call(function: str, nodes: list[Node], keywords: dict[str, Node], table: pd.DataFrame) -> Code:
    codes = [expression(node, table) for node in nodes]
    first, numbers = codes[0], [code.to(NUMBER) for code in codes]
    match function:
        case "(" | "I":
            return first
        case "as.numeric":
            return numbers[0]
        case "+":
            signed = (
                f" - {n.text[1:]}" if _is_negated(node) else f" + {n.tight}"
                for node, n in zip(nodes[1:], numbers[1:], strict=True)
            )
            return Code(numbers[0].tight + "".join(signed), is_loose=True)
        case "-":
            return Code(f"-{numbers[0].tight}", is_loose=True)
        case "*" | "/" | "^":
            return Code(f" {function.replace('^', '**')} ".join(n.tight for n in numbers), is_loose=True)
        case "!":
            return Code(f"~{first.to(TRUTH).tight}" if first.is_column else f"not {first.tight}", TRUTH, True)
        case "&" | "|":
            sides = (code.to(TRUTH).tight if code.is_column else f"bool({code.text})" for code in codes)
            return Code(f" {function} ".join(sides), TRUTH, True)
        case "==" | "!=" if TEXT in (first.kind, codes[1].kind):
            subject, level = (first, nodes[1]) if first.is_column else (codes[1], nodes[0])
            return Code(f"{subject.to(TEXT).tight} {function} {_levels(level, table)[0]}", TRUTH, True)
        case _ if function in _COMPARISONS:
            return Code(f"{numbers[0].tight} {function} {numbers[1].tight}", TRUTH, True)
        case "%in%":
            among = f"{first.to(TEXT).tight}.isin([{', '.join(_levels(nodes[1], table))}])"
            return Code(f'{among}.astype("boolean").mask({first.tight}.isna())', TRUTH)
        case "log":
            base = f" / np.log({numbers[1].text})" if codes[1:] else ""
            return Code(f"np.log({numbers[0].text}){base}", is_loose=bool(base))
        case _ if function in _ELEMENTWISE:
            return Code(f"np.{function}({numbers[0].text})")
        case "pmin" | "pmax":
            folded = numbers[0].text
            for other in numbers[1:]:
                folded = f"np.{function[1:]}imum({folded}, {other.text})"
            return Code(folded)
        case "ifelse":
            test = first.to(TRUTH).tight
            if not first.is_column:
                return Code(f"{numbers[1].tight} if {test} else {numbers[2].tight}", is_loose=True)
            chosen = f"np.where({test}.fillna(False), {numbers[1].text}, {numbers[2].text})"
            return Code(f'pd.Series({chosen}, d.index, "Float64").mask({test}.isna())')
        case "factor" if codes[1:]:
            text = first.to(TEXT).tight
            return Code(f"{text}.where({text}.isin([{', '.join(_levels(nodes[1], table))}]))", TEXT)
        case "factor" | "as.factor" | "relevel":
            return first.to(TEXT)  # the order of the levels comes in with the design
        case "c":
            return Code(f"[{', '.join(n.text for n in numbers)}]")
        case "cbind":
            sides = (f'"{j}": {n.text}' for j, n in enumerate(numbers, 1))
            return Code(f"pd.DataFrame({{{', '.join(sides)}}})")
        case _ if function in _SUMMARIES:
            return Code(f"{numbers[0].tight}.{_SUMMARIES[function]}()")
    assert function in (*BASES, "scale")
    named = (f"{key}={expression(value, table).text}" for key, value in keywords.items())
    return Code(f"{function}({', '.join([*(n.text for n in numbers), *named])})")


def _is_negated(node: Node) -> bool:
    return isinstance(node, Call) and node.function == "-"


def _levels(node: Node, table: pd.DataFrame) -> list[str]:
    if isinstance(node, Call) and node.function in ("c", "("):
        return [level for part in node.arguments for level in _levels(part, table)]
    if isinstance(node, Constant):
        return [quoted(level_name(node.value))]
    if isinstance(node, Name):
        return [quoted({"T": "TRUE", "F": "FALSE"}.get(node.name, node.name))]
    return [f'format({expression(node, table).text}, ".15g")']
