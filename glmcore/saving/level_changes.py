"""Keep the levels that an expression names in step with a table whose levels have changed."""

from dataclasses import replace

import numpy as np

from glmcore.formula.syntax import NA, Call, Constant, Name, Node, call, is_call, rewritten, walk
from glmcore.formula.values import as_factor, from_column, level_name
from glmcore.preparation.columns import Columns


def _named_levels(node: Node) -> tuple[str, tuple[Node, ...]] | None:
    """The column and the levels that this very node names, as in x == "a" or relevel(x, ref = "a"), or None."""
    match node:
        case Call("==" | "!=", (Name(column), Constant() as level) | (Constant() as level, Name(column))):
            return column, (level,)
        case Call("%in%", (Name(column), listed)) | Call("factor", (Name(column),), (("levels", listed), *_)):
            return column, listed.arguments if isinstance(listed, Call) and is_call(listed, "c") else (listed,)
        case Call("relevel", (Call("factor", (Name(column),)) | Name(column),), (("ref", level),)):
            return column, (level,)
    return None


def lost_levels(tree: Node, before: Columns, after: Columns) -> list[tuple[str, str]]:
    """The (column, level) pairs that the expression names and that only the earlier table has."""
    mentions = (mention for node in walk(tree) if (mention := _named_levels(node)))
    named = ((column, level_name(n.value)) for column, nodes in mentions for n in nodes if isinstance(n, Constant))
    return [(column, level) for column, level in dict.fromkeys(named) if _is_lost(column, level, before, after)]


def unlisted_levels(tree: Node, before: Columns, after: Columns) -> list[tuple[str, str]]:
    """The (column, level) pairs that only the new table has, and that a factor(levels = ) therefore leaves out."""
    found = []
    for node in walk(tree):
        if is_call(node, "factor") and (mention := _named_levels(node)):
            column, listed = mention[0], {level_name(each.value) for each in mention[1] if isinstance(each, Constant)}
            if column in before.table.columns and column in after.table.columns:
                known = {*listed, *before[column].levels}
                found += [(column, level) for level in after[column].levels if level not in known]
    return found


def _is_lost(column: str, level: str, before: Columns, after: Columns) -> bool:
    if column not in before.table.columns or column not in after.table.columns:
        return False
    return level in before[column].levels and bool(after[column].levels) and level not in after[column].levels


def successor_levels(column: str, level: str, before: Columns, after: Columns) -> tuple[str, ...]:
    """The levels that a level's rows have now: its new name, or the levels that were merged into it."""
    if not (before.table.index.is_unique and after.table.index.is_unique):
        return ()
    old, new = (as_factor(from_column(columns.table[column])) for columns in (before, after))
    places = before.table.index.get_indexer(after.table.index)
    had = (places >= 0) & (old.codes[places] == old.levels.index(level))
    found = np.unique(new.codes[had & (new.codes >= 0)])
    if len(found) > 1 and np.isin(new.codes[~had & (places >= 0)], found).any():
        return ()
    return tuple(new.levels[code] for code in found)


def replace_lost_levels(tree: Node, before: Columns, after: Columns) -> Node:
    """Replace each lost level by its successors. Without any, it leaves a list, and stays in a comparison."""
    successors = {pair: successor_levels(*pair, before, after) for pair in lost_levels(tree, before, after)}

    def new_levels(column: str, node: Node) -> list[Node]:
        if not isinstance(node, Constant) or (pair := (column, level_name(node.value))) not in successors:
            return [node]
        return [Constant(level if after[column].is_text else float(level)) for level in successors[pair]]

    def update_node(node: Node) -> Node:
        if not isinstance(node, Call) or (mention := _named_levels(node)) is None:
            return node
        column, named = mention
        levels = tuple(dict.fromkeys(new for old in named for new in new_levels(column, old)))
        return node if levels == named else _with_named_levels(node, Name(column), levels, after.table[column].hasnans)

    return rewritten(tree, update_node) if successors else tree


def _with_named_levels(node: Call, column: Name, levels: tuple[Node, ...], has_gaps: bool) -> Node:
    if node.function == "relevel":
        return replace(node, keywords=(("ref", levels[0]),)) if levels else node.arguments[0]
    if not levels:
        return node
    if node.function == "factor":
        return replace(node, keywords=(("levels", call("c", *levels)), *node.keywords[1:]))
    if len(levels) == 1 and node.function != "%in%":
        return call(node.function, column, levels[0])
    among = call("%in%", column, call("c", *levels))
    test = call("!", call("(", among)) if node.function == "!=" else among
    # A comparison leaves a missing value unknown, and %in% does not.
    return call("ifelse", call("is.na", column), NA, test) if has_gaps and node.function != "%in%" else test
