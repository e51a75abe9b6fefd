"""Upgrade the formulas and steps that version 1 stored. It read three things in them otherwise than R does."""

from dataclasses import replace

from glmcore.errors import InputError
from glmcore.formula.syntax import NA, OPERATORS, Call, Constant, Node, call, is_call, parse, rewritten, unparse
from glmcore.formula.values import level_name
from glmcore.preparation.steps import Derive, Filter, Steps


def _upgrade_node(node: Node) -> Node:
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


def _upgrade_formula(node: Node) -> Node:
    """Upgrade a formula's response and variables, but not its operators: outside a function, %in% nests terms."""
    if isinstance(node, Call) and is_call(node, *OPERATORS):
        if node.function == "~" and node.arguments[1:]:
            return call("~", rewritten(node.arguments[0], _upgrade_node), _upgrade_formula(node.arguments[1]))
        return replace(node, arguments=tuple(map(_upgrade_formula, node.arguments)))
    return rewritten(node, _upgrade_node)


def upgrade_expression(text: str) -> str:
    """Upgrade a formula or a step's expression. One that needs no change, or that is damaged, stays as it was typed."""
    try:
        tree = parse(text)
    except InputError:
        return text
    meant = _upgrade_formula(tree) if is_call(tree, "~") else rewritten(tree, _upgrade_node)
    return text if meant == tree else unparse(meant)


def upgrade_steps(stored: Steps) -> Steps:
    return tuple(
        replace(step, expression=upgrade_expression(step.expression)) if isinstance(step, Derive | Filter) else step
        for step in stored
    )
