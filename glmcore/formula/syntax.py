"""The grammar of R expressions: text to a tree, and a tree back to the text that R would print."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NoReturn

from glmcore.errors import InputError

LONGEST_TEXT = 100_000
DEEPEST_NESTING = 40


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Verbatim(Name):
    """A column's label in place of its name. It is only ever printed, and without backticks."""


@dataclass(frozen=True)
class Constant:
    value: float | str | bool


@dataclass(frozen=True)
class Call:
    """A function or an operator. A sum is one flat call, so a thousand terms do not nest."""

    function: str
    arguments: tuple["Node", ...] = ()
    keywords: tuple[tuple[str, "Node"], ...] = ()
    package: str = ""  # of splines::ns(x), which R keeps in the term's name


Node = Name | Constant | Call
DOT, NA = Call("."), Call("NA")

_PRECEDENCE = {"~": 1, "|": 2, "||": 2, "&": 3, "+": 6, "-": 6, "*": 7, "/": 7, ":": 9, "^": 11}
_PRECEDENCE |= dict.fromkeys(["%in%", "%%", "%/%"], 8)
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_PRECEDENCE |= dict.fromkeys(COMPARISONS, 5)
_PREFIX_PRECEDENCE = {"!": 4, "-": 10, "+": 10}
OPERATORS = frozenset([*_PRECEDENCE, "!", "("])
_RESERVED = re.compile(r"if|else|repeat|while|function|for|in|next|break|TRUE|FALSE|NULL|Inf|NaN|NA|\.")
_PLAIN_NAME = re.compile(r"(?:[^\W\d_]|\.(?!\d))[\w.]*")
_TOKEN = re.compile(
    r"""\s*(?:
      (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    | (?P<word>[\w.]+)
    | (?P<column>`(?:[^`\\]|\\.)*`)
    | (?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    | (?P<symbol>%(?:in|/)?%|::|\|\||\*\*|[=!<>]=|\S)
    )""",
    re.VERBOSE | re.DOTALL,
)
_WORDS: dict[str, Node] = {".": DOT, "NA": NA, "Inf": Constant(math.inf)}
_WORDS |= {"TRUE": Constant(True), "FALSE": Constant(False)}
_PACKAGES = ("base", "stats", "splines", "mgcv")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def call(function: str, *arguments: Node, **keywords: Node) -> Call:
    return Call(function, arguments, tuple(keywords.items()))


def parse(text: str) -> Node:
    if len(text) > LONGEST_TEXT:
        raise InputError(f"The formula is longer than {LONGEST_TEXT:,} characters. Use . to stand for every column.")
    parser = _Parser(text)
    tree = parser.parse_expression(0, 0)
    if parser.kind != "end":
        parser.raise_unexpected()
    return tree


class _Parser:
    """A parser of R expressions by precedence climbing, with one token of look-ahead."""

    def __init__(self, text: str) -> None:
        self.tokens = [(str(m.lastgroup), m.group().strip()) for m in _TOKEN.finditer(text.rstrip())]
        self.tokens += [("end", "")] * 2
        self.position = 0
        self.kind, self.token = self.tokens[0]

    def next_token(self) -> str:
        taken = self.token
        self.position += 1
        self.kind, self.token = self.tokens[self.position]
        return taken

    def raise_unexpected(self) -> NoReturn:
        before = " ".join(token for _, token in self.tokens[max(0, self.position - 3) : self.position])
        if self.kind == "end":
            raise InputError(f"The formula ends too soon after '{before}'. A term or a closing bracket is missing.")
        if self.token == "$" and self.tokens[self.position + 1][0] in ("word", "column"):
            table, name = self.tokens[self.position - 1][1][:40], self.tokens[self.position + 1][1][:40]
            raise InputError(f"Drop the {table}$ and write {name} alone: a formula names the columns of its own table.")
        if self.token in "`\"'":
            raise InputError(f"The formula opens a {self.token} that is never closed.")
        raise InputError(
            f"The formula has an unexpected '{self.token[:40]}' {f'after {before!r}' if before else 'at its start'}. "
            "Join terms with +, and put a column name that has spaces or symbols between backticks."
        )

    def parse_expression(self, floor: int, depth: int) -> Node:
        left = self.parse_operand(depth)
        while (precedence := _PRECEDENCE.get(operator := self.token.replace("**", "^"), 0)) > floor:
            depth = self.nest(depth)
            if operator in "+-":
                parts = [left]
                while self.token in ("+", "-"):
                    sign, part = self.next_token(), self.parse_expression(precedence, depth)
                    parts.append(part if sign == "+" else call("-", part))
                left = call("+", *parts)
            else:
                self.next_token()
                left = call(operator, left, self.parse_expression(precedence - (operator == "^"), depth))
        return left

    def nest(self, depth: int) -> int:
        if depth >= DEEPEST_NESTING:
            raise InputError(f"The formula nests more than {DEEPEST_NESTING} operations. Write it more simply.")
        return depth + 1

    def parse_operand(self, depth: int) -> Node:
        if self.token in _PREFIX_PRECEDENCE:
            operator = self.next_token()
            operand = self.parse_expression(_PREFIX_PRECEDENCE[operator], self.nest(depth))
            return operand if operator == "+" else call(operator, operand)
        if self.token == "(":
            self.next_token()
            inner = self.parse_expression(1, self.nest(depth))
            self.expect_close()
            return call("(", inner)
        if self.kind == "number":
            if not math.isfinite(number := float(self.next_token().rstrip("L"))):
                raise InputError("The formula has a number that is too large to use.")
            return Constant(number)
        if self.kind == "text":
            return Constant(_unquote(self.next_token()))
        if self.kind == "column":
            return Name(_unquote(self.next_token()))
        if self.kind != "word":
            self.raise_unexpected()
        word = self.next_token()
        if self.token == "::" and self.tokens[self.position + 1][0] == "word":
            _, function = self.next_token(), self.next_token()
            if self.token != "(":
                self.raise_unexpected()
            if word not in _PACKAGES:
                raise InputError(f"A formula cannot use {function[:40]}() of the package {word[:40]}.")
            return replace(self.arguments(function, self.nest(depth)), package=word)
        if self.token == "(":
            return self.arguments(word, self.nest(depth))
        return _WORDS.get(word, Name(word))

    def arguments(self, function: str, depth: int) -> Call:
        arguments: list[Node] = []
        keywords: list[tuple[str, Node]] = []
        while not (arguments or keywords) or self.token == ",":
            self.next_token()
            if self.kind == "word" and self.tokens[self.position + 1][1] == "=":
                keyword, _ = self.next_token(), self.next_token()
                keywords.append((keyword, self.parse_expression(1, depth)))
            else:
                arguments.append(self.parse_expression(1, depth))
        self.expect_close()
        return Call(function, tuple(arguments), tuple(keywords))

    def expect_close(self) -> None:
        if self.token != ")":
            self.raise_unexpected()
        self.next_token()


def _unquote(token: str) -> str:
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1], flags=re.DOTALL)


def _quote(text: str, mark: str) -> str:
    text = text.replace("\\", "\\\\").replace(mark, "\\" + mark)
    for letter, character in _ESCAPES.items():
        text = text.replace(character, "\\" + letter)
    return mark + text + mark


def is_call(node: Node, *functions: str) -> bool:
    return isinstance(node, Call) and node.function in functions


def unparse(node: Node) -> str:
    """The node as R prints it, which is also how R names a term."""
    match node:
        case Verbatim(text):
            return text
        case Name(name):
            return name if _PLAIN_NAME.fullmatch(name) and not _RESERVED.fullmatch(name) else _quote(name, "`")
        case Constant(bool(value)):
            return str(value).upper()
        case Constant(str(value)):
            return _quote(value, '"')
        case Constant(math.inf):
            return "Inf"
        case Constant(value):
            scientific = re.sub(r"\.?0*e", "e", f"{value:.14e}")
            return min(f"{value:.15g}", scientific, key=len)
        case Call("." | "NA" as word, (), ()):
            return word
        case Call("(", (inner,)):
            return f"({unparse(inner)})"
        case Call("-" | "!" as operator, (operand,)):
            return operator + unparse(operand)
        case Call("+", (first, *rest)):
            signed = (f" - {unparse(part)[1:]}" if is_call(part, "-") else f" + {unparse(part)}" for part in rest)
            return unparse(first) + "".join(signed)
        case Call(operator, (left, right)) if operator in _PRECEDENCE:
            space = "" if operator in ("/", ":", "^", "%%", "%/%") else " "
            return f"{unparse(left)}{space}{operator}{space}{unparse(right)}"
    assert isinstance(node, Call)
    written = [*map(unparse, node.arguments), *(f"{key} = {unparse(value)}" for key, value in node.keywords)]
    return f"{node.package}{'::' * bool(node.package)}{node.function}({', '.join(written)})"


def plain_name(node: Node) -> str:
    """The node's name for a reader: a column without its backticks, an expression without its I()."""
    match node:
        case Name(name):
            return name
        case Call("I" | "(", (inner,)):
            return plain_name(inner)
    return unparse(node)


def column_name(node: Node) -> str:
    """The name of the node's one column, without any factor() around it, or the whole expression if it has several."""
    return names[0] if len(names := names_in(node)) == 1 else plain_name(node)


def walk(node: Node) -> Iterator[Node]:
    """The node and all the nodes within it, outermost first."""
    yield node
    if isinstance(node, Call):
        for child in (*node.arguments, *(value for _, value in node.keywords)):
            yield from walk(child)


def rewritten(node: Node, change: Callable[[Node], Node]) -> Node:
    """The tree with `change` applied to every node, innermost first."""
    if isinstance(node, Call):
        arguments = tuple(rewritten(argument, change) for argument in node.arguments)
        node = replace(node, arguments=arguments, keywords=tuple((k, rewritten(v, change)) for k, v in node.keywords))
    return change(node)


def names_in(*nodes: Node) -> list[str]:
    """The names that the nodes mention, in order and without repeats."""
    return list(dict.fromkeys(part.name for node in nodes for part in walk(node) if isinstance(part, Name)))
