"""A formula or an expression as R code, on a table whose text is held as factors."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from glmcore.export.scripts.column_kinds import TEXT, kind_of
from glmcore.export.scripts.dates import compare_as_days, local_seconds
from glmcore.formula import syntax
from glmcore.formula.dates import Calendar, calendar_of
from glmcore.formula.evaluation import Evaluator, bind_arguments, r_name
from glmcore.formula.factors import LEVEL_FUNCTIONS
from glmcore.formula.functions import FUNCTIONS, LEARNERS, SUMMARIES
from glmcore.formula.syntax import Call, Constant, Name, Node, call, is_call, names_in, parse, rewritten, unparse, walk
from glmcore.formula.values import Factor, from_column
from glmcore.models.model import Model

_RESERVED = re.compile(r"NA_(integer|real|character|complex)_|T|F|pi")


def r_string(text: str) -> str:
    return _escape_non_ascii(unparse(Constant(text)))


def _escape_non_ascii(code: str) -> str:
    """The code with Unicode escapes, which work in every locale. Only its strings can need them, as names are plain."""
    return re.sub(r"[^ -~]", lambda found: f"\\U{{{ord(found[0]):x}}}", code)


def r_vector(values: Iterable[str]) -> str:
    return f"c({', '.join(values)})"


class RNames(dict[str, str]):
    """A plain R name for each column. mgcv and others cannot take one in backticks."""

    def __init__(self, columns: list[str]) -> None:
        self.update({name: name for name in columns if self._is_plain(name)})
        for name in columns:
            letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
            stem = re.sub(r"[^A-Za-z0-9]+", "_", letters)[:40].strip("_")
            new, count = stem if self._is_plain(stem) else f"x{stem}", 1
            stem = new
            while name not in self and new in self.values():
                new, count = f"{stem}_{count + 1}", count + 1
            self.setdefault(name, new)

    @staticmethod
    def _is_plain(name: str) -> bool:
        is_word = bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9._]*", name))
        return is_word and unparse(Name(name)) == name and not _RESERVED.fullmatch(name)

    def code(self, tree: Node, table: pd.DataFrame) -> str:
        """The expression as R code, with the script's names for its columns."""
        value = Evaluator(table).value
        has_dates = any(dtype.kind == "M" for dtype in table.dtypes)
        dated = _rewrite_dates(tree, value, is_call(tree, "~")) if has_dates else tree
        in_r = rewritten(dated, lambda node: _adapt_node(node, table))
        return _escape_non_ascii(
            unparse(rewritten(in_r, lambda n: Name(self.get(n.name, n.name)) if isinstance(n, Name) else n))
        )

    def formula(self, tree: Node, model: Model) -> str:
        """A model's formula as R code, with levels listed where R's locale might sort them in another way."""

        def with_levels(node: Node) -> Node:
            value = model.frame.values.get(node)
            is_sorted = any(is_call(part, "ifelse", "as.character") for part in walk(node))
            if is_sorted and isinstance(value, Factor) and not _sorts_alike_in_any_locale(value.levels):
                return call("factor", node, levels=_string_vector(value.levels))
            return node

        return self.code(rewritten(tree, with_levels), model.frame.data)


def _sorts_alike_in_any_locale(levels: tuple[str, ...]) -> bool:
    return levels == tuple(sorted(levels)) and all(level.isalnum() and level.isascii() for level in levels)


def _string_vector(levels: tuple[str, ...]) -> Node:
    return call("c", *map(Constant, levels))


def _as_character(node: Node, table: pd.DataFrame) -> Node:
    """The node in `as.character()` if it is a factor, as R would take its codes or refuse to compare two."""
    is_text = isinstance(node, Name) and node.name in table and kind_of(table[node.name]) == TEXT
    is_band = is_call(node, "cut") and ("labels", Constant(False)) not in getattr(node, "keywords", ())
    is_factor = is_call(node, "factor", "as.factor", "relevel", "interaction") or is_band
    return call("as.character", node) if is_text or is_factor else node


def _column_levels(node: Node, table: pd.DataFrame) -> tuple[str, ...]:
    """The levels of a node that is a bare column. They may include unused ones, which the script's factor lacks."""
    values = from_column(table[node.name]) if isinstance(node, Name) and node.name in table else None
    return values.levels if isinstance(values, Factor) and not values.is_logical else ()


def date_fields_code(days: str, calendar: Calendar) -> str:
    seconds, zone = local_seconds(days, calendar)
    return f"as.POSIXlt(.POSIXct(round({seconds}), {r_string(zone)}))"


def date_text_code(days: str, calendar: Calendar) -> str:
    return f"format({date_fields_code(days, calendar)}, {r_string(calendar.pattern)})"


def _rewrite_dates(node: Node, value: Callable[[Node], Any], is_term: bool) -> Node:
    """The tree with its dates made fit for R: compared as days, and written as text where they become levels.

    It works from the outside in, while each part can still be evaluated. Among terms, %in% is no comparison.
    """
    if not isinstance(node, Call):
        return node
    is_term = is_term and node.function in syntax.OPERATORS
    node = node if is_term and node.function == "%in%" else compare_as_days(node, value)

    def part(child: Node) -> Node:
        calendar = calendar_of(value(child)) if node.function in LEVEL_FUNCTIONS else None
        written = _rewrite_dates(child, value, is_term)
        return parse(date_text_code(unparse(written), calendar)) if calendar else written

    keywords = tuple((key, part(child)) for key, child in node.keywords)
    return replace(node, arguments=tuple(map(part, node.arguments)), keywords=keywords)


def _adapt_node(node: Node, table: pd.DataFrame) -> Node:
    """The node rewritten so that R evaluates it as the page does."""
    match node:
        case Call("==" | "!=" as operator, sides) if not any(isinstance(side, Constant) for side in sides):
            return call(operator, *(_as_character(side, table) for side in sides))
        case Call(function) if (
            function in FUNCTIONS | LEARNERS and function not in syntax.OPERATORS and node != syntax.NA
        ):
            return _adapt_call(node, table)
    return node


def _adapt_call(node: Call, table: pd.DataFrame) -> Node:
    """A function's call rewritten so that R evaluates it as the page does."""
    given = bind_arguments(node)
    x, named = given.arguments.get("x", syntax.NA), given.arguments
    # Contrasts are always treatment contrasts, which R gives only to factors without an order.
    function = node.function.replace("ordered", "factor")
    for unwanted in ("ordered", "ordered_result", "na_rm"):
        named.pop(unwanted, None)
    match function, named.get("ref", syntax.NA):
        case "ifelse", _:
            return call(function, named["test"], *(_as_character(named[side], table) for side in ("yes", "no")))
        case "Surv" | "s", _:  # R matches these by place
            placed = tuple(named.pop(name) for name in ("time", "time2", "event", "x", "y") if name in named)
            return Call(function, placed, tuple(named.items()))
        case "as.Date", _:
            is_text = not names_in(x) or _column_levels(x, table)
            return call("as.numeric", call(function, x)) if is_text else call("floor", x)
        case "as.numeric" | "as.integer", _ if levels := _column_levels(x, table):
            return call("match", x, _string_vector(levels))
        case "relevel", ref:
            if (levels := _column_levels(x, table)) and not isinstance(place := Evaluator(table).value(ref), str):
                ref = Constant(levels[int(place) - 1])
            ref = call("paste", ref) if isinstance(ref, Constant) and isinstance(ref.value, bool) else ref
            return call(function, x if is_call(x, "factor") else call("as.factor", x), ref=ref)
    leading = 1 if node.keywords and not any(isinstance(v, tuple) for v in named.values()) else len(given.args)
    keywords = {r_name(name): value for name, value in list(named.items())[leading:] if not isinstance(value, tuple)}
    keywords |= {"na.rm": Constant(True)} if function in SUMMARIES else {}
    return Call(function, given.args[:leading], tuple(keywords.items()))
