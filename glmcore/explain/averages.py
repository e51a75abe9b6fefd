"""Average effects for steps of a readable size, as a page and its exports show them."""

import re
from collections.abc import Mapping

import pandas as pd

from glmcore.explain.effects import per_step
from glmcore.explain.numbers import format_value
from glmcore.formula.syntax import Name, Node
from glmcore.preparation.columns import Columns


def step_for_column(name: str, columns: Columns, steps: Mapping[Node, float]) -> float:
    return steps.get(Name(name)) or columns[name].unit


def effect_label(name: str, level: str, step: float, columns: Columns) -> str:
    """The label of an average effect, such as 'age, per 10' or 'sex: male vs female'."""
    labels, column = columns.labels, columns[name]
    if not level:
        return f"{labels.title(name)}, {per_step(column, step, labels)}"
    if not column.is_text and column.is_binary:
        level = f"{level} vs {next(other for other in column.levels if other != level)}"
    return f"{labels.title(name)}: {contrast_label(name, level, columns)}"


def contrast_label(name: str, contrast: str, columns: Columns) -> str:
    """A table's `level`, which is one level or two joined by ' vs ', in the column's labels."""
    if not (labelled := dict(columns.labels.given(name).levels)):
        return contrast
    # A level may itself hold " vs ", so every place is tried.
    ends = [(contrast[: at.start()], contrast[at.end() :]) for at in re.finditer(" vs ", contrast)]
    pair = next((pair for pair in ends if {*pair} <= {*labelled, *columns[name].levels}), None)
    return " vs ".join(columns.labels.levels(name, pair or [contrast]))


def scale_to_steps(table: pd.DataFrame, columns: Columns, steps: Mapping[Node, float]) -> pd.DataFrame:
    """A table of `marginal_effects` with each slope scaled to its step, which `per` gives and `label` names."""
    effects = list(zip(table["column"], table["level"], strict=True))
    sizes = [1.0 if level else step_for_column(name, columns, steps) for name, level in effects]
    scaled = {name: table[name].to_numpy() * sizes for name in ("estimate", "std_error", "conf_low", "conf_high")}
    labels = [effect_label(name, level, size, columns) for (name, level), size in zip(effects, sizes, strict=True)]
    per = [float("nan") if level else size for (_, level), size in zip(effects, sizes, strict=True)]
    return table.assign(**scaled, per=per, label=labels)


def held_values(table: pd.DataFrame) -> dict[str, float | str]:
    """The values at which a table of means or doses holds the other columns, by column."""
    return {name.removeprefix("at_"): table[name].iloc[0] for name in table.columns if name.startswith("at_")}


def quartile_effect_labels(table: pd.DataFrame, columns: Columns) -> list[str]:
    """A label, such as 'age, 30 to 55', for each row of `quartile_effects`."""
    labels = []
    for name, level, *ends in zip(table["column"], table["level"], table["from"], table["to"], strict=True):
        values = (format_value(end, columns[name].calendar, 4) for end in ends)
        rise = f"{columns.labels.title(name)}, {columns.labels.amount(name, ' to '.join(values))}"
        labels.append(effect_label(name, level, 1, columns) if level else rise)
    return labels
