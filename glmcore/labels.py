"""What a reader calls a table's columns and their levels. Formulas, keys and R's term names keep the names."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from glmcore.errors import InputError, listing
from glmcore.formula.syntax import Call, Name, Node, Verbatim, names_in, parse, plain_name, rewritten
from glmcore.formula.values import level_name
from glmcore.support.lazy import cached_property

# In characters. A title fits the axis of a half-width chart, and a level fits a legend.
LONGEST_TITLE, LONGEST_LEVEL, LONGEST_UNIT = 40, 28, 20
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


@dataclass(frozen=True)
class ColumnLabel:
    """One column's label, unit and level labels, as they were given. Any of them may be empty."""

    column: str
    title: str = ""
    unit: str = ""
    levels: tuple[tuple[str, str], ...] = ()  # each level, as a formula names it, with its label

    def __bool__(self) -> bool:
        return bool(self.title or self.unit or self.levels)


@dataclass(frozen=True)
class Labels:
    """A table's labels. Whatever has none goes by its name, and no two columns or levels are shown alike."""

    columns: tuple[ColumnLabel, ...] = ()

    @classmethod
    def from_dict(cls, given: Mapping[str, Any]) -> "Labels":
        """Labels from a title for each column, or from a mapping with any of `title`, `unit` and `levels`."""
        found = []
        for name, entry in given.items():
            entry = {"title": entry} if isinstance(entry, str) else entry
            is_known = isinstance(entry, Mapping) and {*entry} <= {"title", "unit", "levels"}
            if not is_known or not isinstance(levels := entry.get("levels", {}), Mapping):
                raise InputError(f"The label of {name} must be text, or a dict of title, unit and a dict of levels.")
            pairs = tuple((level_name(level), str(label)) for level, label in levels.items())
            found.append(ColumnLabel(name, str(entry.get("title") or ""), str(entry.get("unit") or ""), pairs))
        return cls(tuple(found))

    def __bool__(self) -> bool:
        return bool(self.columns)

    def given(self, name: str) -> ColumnLabel:
        """The column's labels in full, before any is shortened or told apart from another."""
        return self._by_name.get(name, ColumnLabel(name))

    def title(self, name: str) -> str:
        """The column's label, or else its name."""
        return self._titles.get(name, name)

    def titles(self, names: Iterable[str]) -> list[str]:
        return [self.title(name) for name in names]

    def unit(self, name: str) -> str:
        return _shortened(self.given(name).unit, LONGEST_UNIT)

    def level(self, name: str, level: object) -> str:
        """The label of a level or of a number, or else its name."""
        text = level_name(level)
        return self._levels.get(name, {}).get(text, text)

    def levels(self, name: str, levels: Iterable[object]) -> tuple[str, ...]:
        return tuple(self.level(name, level) for level in levels)

    def with_unit(self, name: str) -> str:
        """The title for an axis or a heading, such as "mother's weight (lb)"."""
        return f"{self.title(name)} ({unit})" if (unit := self.unit(name)) else self.title(name)

    def with_name(self, name: str) -> str:
        """The title for a list to pick from, such as "lwt: mother's weight", as formulas need the name."""
        title = _shortened(self.given(name).title, LONGEST_TITLE)
        return f"{name}: {title}" if title and title.casefold() != name.casefold() else name

    def tooltip(self, name: str) -> str:
        """The name with the whole label and the unit. Empty if the column has neither."""
        given = self.given(name)
        whole = " ".join(filter(None, [given.title, given.unit and f"({given.unit})"]))
        return whole and f"{name}: {whole}"

    def key(self, names: Iterable[str]) -> list[str]:
        """A line for each of these columns that has labels, which ties its name and its codes to them in full."""
        lines = []
        for name in dict.fromkeys(names):
            codes = listing((f"{level} = {label}" for level, label in self.given(name).levels if label), 12)
            if codes or self.tooltip(name):
                lines.append("; ".join(filter(None, [self.tooltip(name) or name, codes])))
        return lines

    def amount(self, name: str, figure: str) -> str:
        """A figure with the column's unit, such as "10 lb" or "1 year"."""
        unit = self.unit(name)
        if figure.lstrip("+−") == "1":
            unit = _SINGULARS.get(unit, unit)
        return f"{figure}{' ' * (unit not in ('', '%', '°'))}{unit}"

    def change(self, name: str, figure: str) -> str:
        """The same for a difference. One of 10% could be taken for a ratio, so it is in points."""
        if self.unit(name) != "%":
            return self.amount(name, figure)
        return f"{figure} percentage point{'s' * (figure.lstrip('+−') != '1')}"

    def value(self, name: str, text: str) -> str:
        """A level or a number, already written out, by its label or else with the column's unit."""
        return label if (label := self.level(name, text)) != text else self.amount(name, text)

    def setting(self, name: str, text: str) -> str:
        """A column at one value, such as "smoking = smoker" or "age = 20 years"."""
        return f"{self.title(name)} = {self.value(name, text)}"

    def of(self, node: Node) -> str:
        """A formula's variable for a reader, such as "log(mother's weight)"."""
        if isinstance(node, Call) and node.function in ("factor", "as.factor") and node.arguments:
            return self.of(node.arguments[0])
        return plain_name(rewritten(node, self._labelled_node) if self else node)

    def of_term(self, text: str) -> str:
        """The same for a column or a term that a table names as R does, such as "log(lwt):smoke"."""
        if not self or text in self._by_name:
            return self.title(text)
        try:
            node = parse(text)
        except InputError:
            return text
        if not any(self.title(name) != name for name in names_in(node)):
            return text
        return " × ".join(map(self.of, _crossed(node)))

    def level_of(self, node: Node, level: str) -> str:
        """The label of a level of a formula's variable, which has one only if it keeps its column's levels."""
        match node:
            case Name(name):
                return self.level(name, level)
            case Call("factor" | "as.factor" | "ordered" | "relevel" | "I" | "(", (inner, *rest), keywords):
                is_renamed = len(rest) > 1 or "labels" in dict(keywords)
                return level if is_renamed else self.level_of(inner, level)
        return level

    def with_column(self, label: ColumnLabel) -> "Labels":
        """The labels with one column's replaced. An empty label removes them."""
        others = tuple(each for each in self.columns if each.column != label.column)
        return Labels((*others, label) if label else others)

    def for_table(self, table: pd.DataFrame) -> "Labels":
        """The labels of this table's columns, noting any bare name or level that a label could be taken for."""
        if not self:
            return self
        kept = [_with_bare_levels(each, table[each.column]) for each in self.columns if each and each.column in table]
        titles = {_as_title(each.title) for each in kept} - {each.column for each in kept}
        return Labels((*kept, *(ColumnLabel(name) for name in sorted(titles) if name in table)))

    def _labelled_node(self, node: Node) -> Node:
        match node:
            case Name(name) if self.title(name) != name:
                return Verbatim(self.title(name))
        return node

    @cached_property
    def _by_name(self) -> dict[str, ColumnLabel]:
        return {each.column: each for each in self.columns}

    @cached_property
    def _titles(self) -> dict[str, str]:
        return told_apart({each.column: _as_title(each.title) for each in self.columns})

    @cached_property
    def _levels(self) -> dict[str, dict[str, str]]:
        found = {}
        for each in self.columns:
            shown = {level: _shortened(label, LONGEST_LEVEL) for level, label in each.levels}
            # A label that is a number could be taken for a value that has no label.
            bare = {label: "" for label in shown.values() if _NUMBER.fullmatch(label)}
            found[each.column] = told_apart(bare | shown)
        return found


NO_LABELS = Labels()
_SINGULARS = {
    f"{unit}s": unit
    for unit in ["year", "month", "week", "day", "hour", "minute", "second", "mile", "point", "dollar", "langley"]
}


def _crossed(node: Node) -> list[Node]:
    """The variables of a term such as a:b:c."""
    match node:
        case Call(":", parts):
            return [variable for part in parts for variable in _crossed(part)]
    return [node]


def _as_title(label: str) -> str:
    """A label as it stands in a sentence. A survey's question is quoted, or it would run into the words around it."""
    title = _shortened(label, LONGEST_TITLE)
    return f"“{title}”" if "?" in label else title


def _shortened(text: str, most: int) -> str:
    """The text on one line, cut at the end of a clause or a word if it is too long."""
    if len(text := " ".join(text.split())) <= most:
        return text
    clause, words = (text[:most].rpartition(mark)[0] for mark in (", ", " "))
    start = clause if len(clause) > most // 2 else words
    return (start if len(start) > most // 2 else text[: most - 1]).rstrip(",;:.") + "…"


def told_apart(labels: dict[str, str]) -> dict[str, str]:
    """For each name its label, or else itself. A label that another has too is followed by the name."""
    shown = {name: label or name for name, label in labels.items()}
    counts = Counter(shown.values())
    return {name: text if counts[text] == 1 or text == name else f"{text} [{name}]" for name, text in shown.items()}


def _with_bare_levels(label: ColumnLabel, column: pd.Series) -> ColumnLabel:
    if not label.levels or not isinstance(column.dtype, pd.CategoricalDtype):
        return label
    named = dict(label.levels)
    clashes = (text for text in dict.fromkeys(named.values()) if text not in named and text in column.cat.categories)
    return replace(label, levels=(*label.levels, *((text, "") for text in clashes)))
