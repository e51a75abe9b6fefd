"""Tables of the rows with gaps: which columns they lack, and how they differ from the complete ones."""

import numpy as np
import pandas as pd

from glmcore.formula.evaluation import Evaluator
from glmcore.formula.syntax import names_in
from glmcore.formula.values import Factor, is_missing, take_rows
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, Integers, Mask
from glmcore.support.lazy import cached_property

FEWEST_ROWS = 5  # with fewer on either side, a mean says nothing
MOST_LEVELS = 12  # of a factor whose shares are compared


def has_gaps(model: Model) -> bool:
    """Whether the model left out any row for a missing value, or filled one."""
    return bool(model.imputation) or any(why.startswith("missing") for why in model.frame.dropped)


class IncompleteRows:
    """The gaps in a model's columns. Arrays by row follow `rows`, which are those that its ranges let through."""

    def __init__(self, model: Model) -> None:
        self.model, self._evaluator = model, Evaluator(model.table)
        kept = model.spec.kept_rows(model.table) if model.imputation else model.kept
        self.rows: Integers = np.arange(len(model.table)) if kept is None else kept
        self.is_used: Mask = model.used[self.rows]
        names = dict.fromkeys([*model.design.formula.names, model.spec.weights])
        self.names = [name for name in names if name and name in model.table]
        self.filled = model.imputation.names if model.imputation else []
        found = {name: is_missing(self.column(name)) for name in self.names}
        # Where rows are used without a value, as under is.na(), that column has cost none.
        self.gaps: dict[str, Mask] = {
            name: gaps
            for name, gaps in sorted(found.items(), key=lambda item: -item[1].sum())
            if gaps.any() and (name in self.filled or not gaps[self.is_used].any())
        }
        self.is_incomplete: Mask = self.lack_any(list(self.gaps))

    def column(self, name: str) -> Floats | Factor:
        return take_rows(self._evaluator.column(name), self.rows)

    def lack_any(self, names: list[str]) -> Mask:
        return np.any([np.zeros(len(self.rows), dtype=bool), *(self.gaps[name] for name in names)], axis=0)

    @property
    def of_response(self) -> list[str]:
        """The columns with gaps that make up the response."""
        return [name for name in names_in(self.model.design.formula.response) if name in self.gaps]

    @cached_property
    def patterns(self) -> list[tuple[tuple[str, ...], Integers]]:
        """Each set of columns that some rows lack, with those rows' places. The commonest stands first."""
        if not len(places := np.flatnonzero(self.is_incomplete)):
            return []
        table = pd.DataFrame(np.array(list(self.gaps.values())).T[places])
        groups = sorted(table.groupby(list(table.columns), sort=False).indices.values(), key=lambda rows: -len(rows))
        return [(tuple(n for n, gaps in self.gaps.items() if gaps[places[rows[0]]]), places[rows]) for rows in groups]

    def differences(self, others: Mask | None = None) -> pd.DataFrame:
        """The complete rows against the `others`, which by default are all the incomplete ones."""
        others, found = self.is_incomplete if others is None else others, []
        for name in self.names:
            values = self.column(name)
            known = ~is_missing(values)
            sides = known & self.is_used & ~self.is_incomplete, known & others
            if min(side.sum() for side in sides) < FEWEST_ROWS:
                continue
            for level, numbers in _as_numbers(values):
                complete, incomplete = (numbers[side] for side in sides)
                first, second, spread = (
                    complete.mean(),
                    incomplete.mean(),
                    complete.var(ddof=1) + incomplete.var(ddof=1),
                )
                gap = (second - first) / np.sqrt(spread / 2) if spread > 0 else np.nan
                found.append((name, level, first, second, gap, int(sides[1].sum())))
        return pd.DataFrame(found, columns=["column", "level", "complete", "incomplete", "difference", "n"])


def _as_numbers(values: Floats | Factor) -> list[tuple[str, Floats]]:
    if not isinstance(values, Factor):
        return [("1" if np.all((values == 0) | (values == 1) | np.isnan(values)) else "", np.asarray(values))]
    seen = values.seen_levels()
    shown = seen[1:] if len(seen) == 2 else seen if len(seen) <= MOST_LEVELS else ()
    return [(level, 1.0 * (values.codes == values.levels.index(level))) for level in shown]


def missing_pattern(model: Model) -> pd.DataFrame:
    """For each set of the model's columns that some rows are `missing`: how many `rows`, and how many were `used`.

    The complete rows stand first, with an empty set, and then the commonest.
    """
    found = IncompleteRows(model)
    patterns = [((), np.flatnonzero(~found.is_incomplete)), *found.patterns]
    rows = [(names, len(places), int(found.is_used[places].sum())) for names, places in patterns]
    return pd.DataFrame(rows, columns=["missing", "rows", "used"])


def missing_differences(model: Model) -> pd.DataFrame:
    """By `column` and `level`: the mean or share in the `complete` and in the `incomplete` rows.

    `difference` is the second less the first, in SDs. `n` counts the incomplete rows that have the column.
    """
    return IncompleteRows(model).differences()
