"""The example data sets in `data/`."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from glmcore.errors import InputError, listing
from glmcore.study import Study

_PACKAGE = Path(__file__).parent
# A wheel carries the app inside the package; a checkout has it beside the package.
APP_ROOT = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parent


@dataclass(frozen=True)
class Example:
    title: str
    about: str
    source: str
    columns: dict[str, str]
    models: dict[str, dict[str, str]]  # by page: a formula, and any other arguments of `fit`
    levels: dict[str, list[str]] = field(default_factory=dict)  # where the order is not alphabetical
    labels: dict[str, Any] = field(default_factory=dict)  # as `Labels.from_dict` takes them
    study: dict[str, Any] = field(default_factory=dict)  # the fields of its `Study`


@cache
def examples() -> dict[str, Example]:
    entries = tomllib.loads((APP_ROOT / "data" / "examples.toml").read_text("utf-8"))
    return {name: Example(**entry) for name, entry in entries.items()}


@cache
def example_study(name: str) -> Study:
    """The study that an example comes with, which leaves nothing to ask."""
    return Study(**examples()[name].study, is_complete=True)


def load_example(name: str) -> pd.DataFrame:
    if name not in examples():
        raise InputError(f"There is no example called {name[:60]}. Choose {listing(examples(), 99, 'or')}.")
    table = pd.read_csv(APP_ROOT / "data" / f"{name}.csv")
    if table.columns[0].startswith("Unnamed"):
        table = table.set_index(table.columns[0]).rename_axis(None)
    ordered = {column: pd.CategoricalDtype(levels, ordered=True) for column, levels in examples()[name].levels.items()}
    return table.astype(ordered)
