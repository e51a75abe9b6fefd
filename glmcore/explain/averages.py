"""Average effects for steps of a readable size, as a page and its exports show them."""

from collections.abc import Mapping

import pandas as pd

from glmcore.explain.numbers import step_size, value_of
from glmcore.formula.syntax import Name, Node
from glmcore.preparation.columns import Columns


def step_of(name: str, columns: Columns, steps: Mapping[Node, float]) -> float:
    return steps.get(Name(name)) or columns[name].unit


def effect_label(name: str, level: str, step: float, columns: Columns) -> str:
    if level and not columns[name].is_text and columns[name].is_binary:
        return f"{name}: {level} vs {next(other for other in columns[name].levels if other != level)}"
    return f"{name}: {level}" if level else f"{name}, per {step_size(step, columns[name].calendar)}"


def stepped(table: pd.DataFrame, columns: Columns, steps: Mapping[Node, float]) -> pd.DataFrame:
    """A table of `marginal_effects` with each slope scaled to its step, which `per` gives and `label` names."""
    effects = list(zip(table["column"], table["level"], strict=True))
    sizes = [1.0 if level else step_of(name, columns, steps) for name, level in effects]
    scaled = {name: table[name].to_numpy() * sizes for name in ("estimate", "std_error", "conf_low", "conf_high")}
    labels = [effect_label(name, level, size, columns) for (name, level), size in zip(effects, sizes, strict=True)]
    per = [float("nan") if level else size for (_, level), size in zip(effects, sizes, strict=True)]
    return table.assign(**scaled, per=per, label=labels)


def held_at(table: pd.DataFrame) -> dict[str, float | str]:
    """Where a table of means or doses says that other columns stand."""
    return {name.removeprefix("at_"): table[name].iloc[0] for name in table.columns if name.startswith("at_")}


def change_labels(table: pd.DataFrame, columns: Columns) -> list[str]:
    """For the rows of `quartile_effects`."""
    rows = zip(table["column"], table["level"], table["from"], table["to"], strict=True)
    return [
        effect_label(name, level, 1, columns)
        if level
        else f"{name}, {' to '.join(value_of(end, columns[name].calendar, 4) for end in ends)}"
        for name, level, *ends in rows
    ]
