"""How a table was made from its file: the reading, and the steps."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmcore.labels import NO_LABELS, Labels
from glmcore.limits import LOCAL, Limits
from glmcore.preparation.relabelling import labels_after
from glmcore.preparation.reshaping import Lengthen
from glmcore.preparation.steps import Steps, Tabulate, prepare
from glmcore.reading import Origin
from glmcore.support.lazy import cached_property


@dataclass(frozen=True, eq=False)
class Recipe:
    """A prepared table with its history. `new_rows.prepare_new_rows` does the same to any other rows."""

    original: pd.DataFrame  # as it was read
    table: pd.DataFrame  # after the steps
    steps: Steps = ()
    origin: Origin | None = None
    original_labels: Labels = NO_LABELS
    labels: Labels = NO_LABELS  # after the steps

    @classmethod
    def of(cls, table: pd.DataFrame, origin: Origin | None = None, labels: Labels = NO_LABELS) -> "Recipe":
        """The recipe of a table that has had no step. Without `labels`, it has those of its file."""
        labels = (labels or (origin.labels if origin else NO_LABELS)).for_table(table)
        return cls(table, table, (), origin, labels, labels)

    def with_steps(self, steps: Steps, limits: Limits = LOCAL) -> "Recipe":
        """The same data under this whole list of steps. Raises InputError if one of them does not apply."""
        done = len(self.steps) if steps[: len(self.steps)] == self.steps else 0
        table, labels = (self.table, self.labels) if done else (self.original, self.original_labels)
        for step in steps[done:]:
            before, table = table, prepare(table, [step], limits)
            labels = labels_after(step, labels, before, table)
        return replace(self, table=table, steps=steps, labels=labels)

    @cached_property
    def memo(self) -> dict[Any, Any]:
        """Where one fit of this table leaves what others can use, as all strengths of a penalty share a path."""
        return {}

    @property
    def reshaping(self) -> Steps:
        """The steps that make new rows. Without any, a row's label is that of the same row as read."""
        return tuple(step for step in self.steps if isinstance(step, Lengthen | Tabulate))

    def is_mostly(self, other: "Recipe") -> bool:
        """Whether over half of the rows as read are also rows of the other table, in the columns that both have."""
        names = self.original.columns.intersection(other.original.columns)
        numbers = {name: float for name in names if all(r.original[name].dtype.kind in "iuf" for r in (self, other))}
        ours, theirs = (recipe.original[names].astype(numbers) for recipe in (self, other))
        return bool(len(names) and np.mean(_row_hashes(ours).isin(_row_hashes(theirs))) > 0.5)


def _row_hashes(table: pd.DataFrame) -> pd.Series:
    return pd.util.hash_pandas_object(table, index=False)
