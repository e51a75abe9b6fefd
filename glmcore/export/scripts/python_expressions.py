"""R expressions as pandas code, on a table `d` of nullable columns, where a missing value stays unknown."""

import json
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from glmcore.export.scripts.column_kinds import NUMBER, TEXT, TRUTH, kind_of
from glmcore.export.scripts.dates import compare_as_days, local_seconds
from glmcore.export.scripts.outline import numeral
from glmcore.formula.arguments import as_tuple, is_column, is_na, level_names
from glmcore.formula.bases import BASES
from glmcore.formula.dates import Calendar, calendar_of
from glmcore.formula.evaluation import Evaluator, bind_arguments
from glmcore.formula.functions import DISTRIBUTIONS, ELEMENTWISE
from glmcore.formula.syntax import COMPARISONS, Call, Name, Node, call, is_call, names_in, unparse
from glmcore.formula.values import CHARACTER, BasisColumns, Factor, from_column

_ARITHMETIC = {"*": "*", "/": "/", "^": "**", "%%": "%", "%/%": "//"}


def py_string(text: str) -> str:
    written = json.dumps(text, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in written)


@dataclass(frozen=True)
class Code:
    """A pandas expression, with the kind of value that it gives."""

    text: str
    kind: str = NUMBER
    needs_brackets: bool = False  # whether it needs brackets to be an operand
    is_column: bool = True
    calendar: Calendar | None = None  # of a date

    @property
    def date_fields(self) -> str:
        seconds, zone = local_seconds(self.operand, self.calendar or Calendar())
        return f"clock({seconds}, {py_string(zone)})"

    @property
    def operand(self) -> str:
        """The expression in brackets if it needs them to be an operand."""
        return f"({self.text})" if self.needs_brackets else self.text

    def to(self, kind: str) -> "Code":
        """The expression converted to give a number, a truth value or text."""
        if kind == self.kind or not self.is_column:
            return self
        if self.calendar and kind == TEXT:
            return Code(
                f'{self.date_fields}.strftime({py_string(self.calendar.pattern)}).astype("string[python]")', TEXT
            )
        conversions = {
            (TRUTH, NUMBER): f'{self.operand}.astype("Float64")',
            (TRUTH, TEXT): f'{self.operand}.astype("string[python]").str.upper()',
            (NUMBER, TEXT): f"as_text({self.text})",
            (NUMBER, TRUTH): f"{self.operand}.ne(0)",
            (TEXT, TRUTH): f'{self.operand}.eq("TRUE")',
            (TEXT, NUMBER): f'{self.operand}.eq("TRUE").astype("Float64")',  # only a factor of truth values gets here
        }
        return Code(conversions[self.kind, kind], kind)


def column_code(name: str, table: pd.DataFrame) -> Code:
    return Code(f"d[{py_string(name)}]", kind_of(table[name]), calendar=calendar_of(from_column(table[name])))


def to_pandas(node: Node, table: pd.DataFrame) -> Code:
    return _Translator(table).code(node)


def _literal_code(value: Any) -> Code:
    if isinstance(value, tuple):
        return Code(f"np.array([{', '.join(_literal_code(each).text for each in value)}])", is_column=False)
    if isinstance(value, str):
        return Code(py_string(value), TEXT, is_column=False)
    if isinstance(value, bool | Factor):
        return Code(str(bool(getattr(value, "codes", value))), TRUTH, is_column=False)
    return Code(float_literal(value), needs_brackets=value < 0, is_column=False)


def float_literal(value: float | str) -> str:
    return numeral(float(value)).replace("inf", "np.inf").replace("nan", "np.nan")


def py_literal(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{py_string(key)}: {py_literal(each)}' for key, each in value.items())}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(py_literal, value))}]"
    return py_string(value) if isinstance(value, str) else float_literal(value) if type(value) is float else repr(value)


def frame_column(node: Node, suffix: str = "") -> str:
    """The code for a variable's column in the script's model frame `v`."""
    return f"v[{py_string(unparse(node) + suffix)}]"


class _Translator:
    """Translates R expressions to pandas. It takes level names from the page's evaluation; the design orders them."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table, self.value = table, Evaluator(table).value

    def code(self, node: Node) -> Code:
        if not any(name in self.table.columns for name in names_in(node)):
            return _literal_code(self.value(node))
        if isinstance(node, Name):
            return column_code(node.name, self.table)
        assert isinstance(node, Call)
        given = bind_arguments(node := compare_as_days(node, self.value))
        named = given.arguments
        code = self._level_call_code(node, named) or self._numeric_call_code(node, given.args, named)
        value = self.value(node)
        return replace(code, is_column=is_column(value) or isinstance(value, BasisColumns), calendar=calendar_of(value))

    def as_text(self, node: Node) -> str:
        """The code for the node's values as text."""
        if (code := self.code(node)).is_column:
            return code.to(TEXT).operand
        if names_in(node) and code.kind == NUMBER:
            return f'format({code.text}, ".15g")'
        return "pd.NA" if is_na(value := self.value(node)) else py_string(level_names(value)[0])

    def _level_call_code(self, node: Call, named: dict[str, Any]) -> Code | None:
        x: Any = named.get("x")
        match node.function:
            case "(" | "I":
                return self.code(x)
            case "==" | "!=" if TEXT in (self.code(side).kind for side in node.arguments):
                return Code(f" {node.function} ".join(map(self.as_text, node.arguments)), TRUTH, True)
            case "%in%":
                wanted = as_tuple(self.value(named["table"]))
                names = level_names(wanted)
                if calendar := self.code(x).calendar:
                    names = tuple(calendar.names([day for day in wanted if not is_na(day)]))
                if self.code(x).kind == TRUTH:
                    names = tuple({"0": "FALSE", "1": "TRUE"}.get(name, name) for name in names)
                among = f'{self.as_text(x)}.isin({py_literal(names)}).astype("boolean")'
                gaps = any(map(is_na, wanted))
                return Code(among + f" | {self.as_text(x)}.isna()" * gaps, TRUTH, gaps)
            case "as.Date":
                is_text = self.code(x).kind == TEXT
                return Code(
                    f'np.floor(days({self.as_text(x)}, "mixed"))' if is_text else f"np.floor({self.code(x).text})"
                )
            case "is.na":
                return Code(f'{self.code(x).operand}.isna().astype("boolean")', TRUTH)
            case "ifelse":
                return self._if_else_code(node, named["test"], named["yes"], named["no"])
            case "factor" | "ordered" if {"levels", "labels"} & named.keys():
                old = self.value(call("factor", x, **{key: named[key] for key in named.keys() & {"levels"}}))
                new, text = self.value(node), self.as_text(x)
                if "labels" not in named:
                    return Code(f"{text}.where({text}.isin({py_literal(old.levels)}))", TEXT)
                pairs = sorted({(a, b) for a, b in zip(old.codes.tolist(), new.codes.tolist(), strict=True) if a >= 0})
                labels = ", ".join(f"{py_string(old.levels[a])}: {py_string(new.levels[b])}" for a, b in pairs)
                return Code(f'{text}.map({{{labels}}}).astype("string[python]")', TEXT)
            case "factor" | "ordered" | "as.factor" | "as.ordered" | "as.character" | "relevel":
                return self.code(x).to(TEXT)
            case "interaction":
                joint = f" + {self.as_text(named['sep']) if 'sep' in named else py_string('.')} + "
                return Code(joint.join(map(self.as_text, (named["first"], *named.get("rest", ())))), TEXT, True)
            case "strata":
                return Code(' + ", " + '.join(map(self.as_text, node.arguments)), TEXT, len(node.arguments) > 1)
            case "cut":
                return self._cut_code(node, named)
            case "as.numeric" | "as.integer":
                if not isinstance(value := self.value(x), Factor) or (value.is_logical and not value.origin):
                    numbers = self.code(x).to(NUMBER)
                elif value.origin == CHARACTER:
                    numbers = Code(f'pd.to_numeric({self.as_text(x)}).astype("Float64")')
                else:
                    places = ", ".join(f"{py_string(level)}: {place}" for place, level in enumerate(value.levels, 1))
                    numbers = Code(f'{self.as_text(x)}.map({{{places}}}).astype("Float64")')
                return Code(f"np.trunc({numbers.text})") if node.function == "as.integer" else numbers
        return None

    def _if_else_code(self, node: Call, test: Node, yes: Node, no: Node) -> Code:
        value, condition = self.value(node), self.code(test).to(TRUTH).text
        if isinstance(value, Factor) and value.origin == CHARACTER:
            return Code(f'if_else({condition}, {self.as_text(yes)}, {self.as_text(no)}, "string[python]")', TEXT)
        sides = ", ".join(self.code(side).to(NUMBER).text for side in (yes, no))
        chosen = Code(f'if_else({condition}, {sides}, "Float64")')
        return chosen.to(TRUTH) if isinstance(value, Factor) else chosen

    def _cut_code(self, node: Call, named: dict[str, Any]) -> Code:
        arguments = [self.code(named[key]).to(NUMBER).text for key in ("x", "breaks")]
        arguments += [f"{key}={self.code(named[key]).text}" for key in ("include_lowest", "right") if key in named]
        places = f"cut({', '.join(arguments)})"
        if not isinstance(value := self.value(node), Factor):
            return Code(places)
        names = level_names(self.value(named["labels"])) if "labels" in named else value.levels
        return Code(f'{places}.map(dict(enumerate({py_literal(names)}, 1))).astype("string[python]")', TEXT)

    def _numeric_call_code(self, node: Call, nodes: tuple[Node, ...], named: dict[str, Any]) -> Code:
        function, codes = node.function, [self.code(each) for each in nodes]
        first, numbers = codes[0], [code.to(NUMBER) for code in codes]
        x = numbers[0]
        match function:
            case "+":
                signed = (
                    f" - {n.text[1:]}" if is_call(each, "-") and n.text[0] == "-" else f" + {n.operand}"
                    for each, n in zip(nodes[1:], numbers[1:], strict=True)
                )
                return Code(x.operand + "".join(signed), needs_brackets=True)
            case "-":
                return Code(f"-{x.operand}", needs_brackets=True)
            case _ if function in _ARITHMETIC:
                return Code(f" {_ARITHMETIC[function]} ".join(n.operand for n in numbers), needs_brackets=True)
            case "!":
                return Code(f"~{first.to(TRUTH).operand}" if first.is_column else f"not {first.operand}", TRUTH, True)
            case "&" | "|":
                sides = (code.to(TRUTH).operand if code.is_column else f"bool({code.text})" for code in codes)
                return Code(f" {function} ".join(sides), TRUTH, True)
            case _ if function in COMPARISONS:
                return Code(f"{x.operand} {function} {numbers[1].operand}", TRUTH, True)
            case "log":
                base = f" / np.log({numbers[1].text})" if codes[1:] else ""
                return Code(f"np.log({x.text}){base}", needs_brackets=bool(base))
            case _ if function in ELEMENTWISE:
                return Code(f"np.{ELEMENTWISE[function]}({x.text})")
            case _ if function in DISTRIBUTIONS:
                return Code(f"special.{DISTRIBUTIONS[function]}({x.text})")
            case "round":
                return Code(f"rounded({', '.join(n.text for n in numbers)})")
            case "pmin" | "pmax":
                folded = x.text
                for other in numbers[1:]:
                    folded = f"np.{function[1:]}imum({folded}, {other.text})"
                return Code(folded)
            case "c":
                return Code(f"np.r_[{', '.join(n.text for n in numbers)}]")
            case ":" | "seq":  # between ends that come from the data
                return _literal_code(self.value(node))
            case "cbind":
                sides = (f'"{j}": {n.text}' for j, n in enumerate(numbers, 1))
                return Code(f"pd.DataFrame({{{', '.join(sides)}}})")
            case "mean" if "trim" in named:
                if (share := self.value(named["trim"])) == 0.5:
                    return Code(f"{x.operand}.median()")
                return Code(f"stats.trim_mean({x.operand}.dropna(), {numeral(share)})")
            case "mean" | "median" | "sd":
                return Code(f"{x.operand}.{function.replace('sd', 'std')}()")
            case "min" | "max" | "range":
                known = ", ".join(f"{n.operand}.dropna()" if n.is_column else n.text for n in numbers)
                ends = [f"np.r_[{known}].{end}()" for end in ("min", "max") if function in (end, "range")]
                return Code(f"np.r_[{', '.join(ends)}]" if ends[1:] else ends[0])
            case "quantile":
                shares = self.code(named["probs"]).text if "probs" in named else "np.linspace(0, 1, 5)"
                return Code(f"np.quantile({x.operand}.dropna(), {shares})")
        assert function in (*BASES, "scale")
        options = (f"{key}={self.code(value).text}" for key, value in named.items() if key != "x")
        return Code(f"{function}({', '.join([x.text, *options])})")
