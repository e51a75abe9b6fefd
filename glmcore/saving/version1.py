"""Version 1 read three things in formulas otherwise than R does. What it stored is reworded to mean the same."""

from dataclasses import replace

from glmcore.errors import InputError
from glmcore.formula.syntax import NA, OPERATORS, Call, Constant, Node, call, is_call, parse, rewritten, unparse
from glmcore.formula.values import level_name
from glmcore.preparation.steps import Derive, Filter, Steps


def _reworded(node: Node) -> Node:
    def as_level(ref: Node) -> Node:
        match ref:
            case Constant(float(number)):
                return Constant(level_name(number))
            case Call("-", (Constant(float(number)),)):
                return Constant(level_name(-number))
        return ref

    match node:
        case Call("%in%", (x, _)):  # a missing value stayed unknown
            return call("ifelse", call("is.na", x), NA, node)
        case Call("relevel", arguments, keywords):  # a number named a level
            named = tuple((key, as_level(value)) for key, value in keywords)
            return replace(node, arguments=tuple(map(as_level, arguments)), keywords=named)
        case Call("mean" | "min" | "max" as function, (x, _)):  # the second argument was ignored
            return call(function, x)
    return node


def _in_terms(node: Node) -> Node:
    """Outside a function, %in% nests terms."""
    if isinstance(node, Call) and is_call(node, *OPERATORS):
        if node.function == "~" and node.arguments[1:]:
            return call("~", rewritten(node.arguments[0], _reworded), _in_terms(node.arguments[1]))
        return replace(node, arguments=tuple(map(_in_terms, node.arguments)))
    return rewritten(node, _reworded)


def expression(text: str) -> str:
    """A formula or a step's expression. One that needs no change, or that is damaged, stays as it was typed."""
    try:
        tree = parse(text)
    except InputError:
        return text
    meant = _in_terms(tree) if is_call(tree, "~") else rewritten(tree, _reworded)
    return text if meant == tree else unparse(meant)


def steps(stored: Steps) -> Steps:
    return tuple(
        replace(step, expression=expression(step.expression)) if isinstance(step, Derive | Filter) else step
        for step in stored
    )
