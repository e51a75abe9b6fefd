"""From a spec and a table with gaps to sets of values for them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from glmcore.errors import InputError
from glmcore.families.traits import Kind
from glmcore.formula.editing import factor_columns
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.syntax import names_in
from glmcore.formula.terms import Formula
from glmcore.formula.values import BasisColumns, Factor, Variable, take_rows
from glmcore.imputation.columns import MOST_LEVELS, IncompleteColumn
from glmcore.imputation.sampler import Draw, ImputationProblem, Sampler
from glmcore.limits import Limits
from glmcore.models.build import fit_to_rows
from glmcore.models.fit import Fit
from glmcore.models.imputed.gaps import ColumnGaps, with_columns
from glmcore.models.imputed.outcomes import Groupings, outcome_model
from glmcore.models.spec import FitOptions
from glmcore.support.arrays import Floats, Integers

SEED = 0
# Chains side by side share Python's overhead, until their arrays outgrow the processor's cache.
CHAIN_CELLS, FEWEST_CHAINS, MOST_CHAINS = 400_000, 2, 20
COPIES_OF_DESIGN = 8  # that the fewest chains need at once


class Filler:
    """Fills the `gaps` in the `kept` rows of a table, in agreement with the `spec`'s model."""

    def __init__(
        self, spec: FitOptions, table: pd.DataFrame, kept: Integers | None, gaps: list[ColumnGaps], limits: Limits
    ) -> None:
        self._spec, self._table, self._kept, self._limits = spec, table, kept, limits
        random = np.random.default_rng(SEED)
        rough = {
            each.name: each.filled(take_rows(each.values, random.choice(each.donors, len(each.rows)))) for each in gaps
        }  # type: ignore[arg-type]
        pilot, errors = fit_to_rows(spec, with_columns(table, rough), kept, limits)
        _refuse_unfillable(pilot, limits)
        self._pilot, used = pilot, (np.arange(len(table)) if kept is None else kept)[pilot.frame.rows]
        self.gaps = [replace(each, rows=each.rows[np.isin(each.rows, used)]) for each in gaps]
        self._places = [np.searchsorted(used, each.rows) for each in self.gaps]
        groupings = Groupings(pilot, errors.clusters)
        problem = _problem(pilot, {each.name: take_rows(each.values, used) for each in gaps}, groupings)
        chains = int(np.clip(CHAIN_CELLS // (pilot.n * (len(pilot.coefficients) + 1)), FEWEST_CHAINS, MOST_CHAINS))
        self.sampler = Sampler(problem, chains, random)
        self.sampler.settle(outcome_model(pilot, self.sampler, groupings, self._refit))

    def _refit(self, chain: int) -> Fit:
        values = self._values(self.sampler.draw_of(chain))
        table = with_columns(self._table, {each.name: each.filled(values[each.name]) for each in self.gaps})
        return fit_to_rows(self._spec, table, self._kept, self._limits, learned=self._pilot.frame.learned)[0]

    def _values(self, draw: Draw) -> dict[str, Floats | Factor]:
        found = {}
        for gaps, places in zip(self.gaps, self._places, strict=True):
            column = self.sampler.models[gaps.name].column
            found[gaps.name] = column.variable(column.in_rows(draw[gaps.name], places))
        return found

    def __iter__(self) -> Iterator[dict[str, Floats | Factor]]:
        """One set after another: by column, the values for its rows among `gaps`."""
        return map(self._values, self.sampler.draws())


def _refuse_unfillable(pilot: Fit, limits: Limits) -> None:
    if pilot.frequencies is not None and pilot.frequencies.max() > 1:
        raise InputError(
            "Each case needs a value of its own, so gaps cannot be filled where a row stands for several. "
            "Give each case a row, or use the complete rows."
        )
    if pilot.n * (width := len(pilot.coefficients)) > (most := limits.design_cells // COPIES_OF_DESIGN):
        raise InputError(
            f"{pilot.n:,} rows by {width:,} coefficients is over the limit of {most:,} values for filling gaps. "
            f"Use fewer terms or fewer rows.{limits.advice}"
        )


def _problem(pilot: Fit, with_gaps: dict[str, Variable], groupings: Groupings) -> ImputationProblem:
    formula, frame, counts = pilot.design.formula, pilot.frame, pilot.response.counts
    as_names = factor_columns(formula)
    incomplete = [IncompleteColumn.of(n, v, n in as_names, groupings.with_repeats) for n, v in with_gaps.items()]  # type: ignore[arg-type]
    for column in incomplete:
        if not column.is_ordered and len(column.choices) > MOST_LEVELS:  # type: ignore[arg-type]
            raise InputError(f"{column.name} has more than the {MOST_LEVELS} levels that gaps are filled from.")
    names = [name for name in names_in(*formula.all_variables) if name in frame.data and name not in with_gaps]
    complete = {name: frame.column(name) for name in names}
    known = [*map(_as_columns, _known_variables(formula, frame.values, complete, set(with_gaps))), np.log(counts)[None]]
    return ImputationProblem(
        incomplete,
        complete,
        np.nan_to_num(np.vstack(known)),
        _response_scores(pilot),
        groupings.with_repeats,
        counts,
        lambda: Evaluator(frame.data, frame.learned),
    )


def _known_variables(
    formula: Formula, values: dict, complete: dict[str, Floats | Factor], incomplete: set[str]
) -> list[Variable]:
    """The formula's variables that have no gaps, and any complete column that enters only beside an incomplete one."""
    nodes = [node for node in (*formula.all_variables, *formula.all_offsets) if incomplete.isdisjoint(names_in(node))]
    covered = names_in(*nodes)
    return [*(values[node] for node in nodes), *(each for name, each in complete.items() if name not in covered)]


def _as_columns(value: Variable) -> Floats:
    if isinstance(value, Factor):
        return value.codes == np.unique(value.codes)[1:, None]
    return value.values if isinstance(value, BasisColumns) else np.asarray(value)[None]


def _response_scores(pilot: Fit) -> Floats:
    """The response as normal scores, or a nominal one as dummies too, and which rows are censored."""
    response = pilot.response
    distinct, places, counts = np.unique(response.y, return_inverse=True, return_counts=True)
    columns = [special.ndtri((counts.cumsum() - counts / 2) / pilot.n)[places]]
    if pilot.family.kind is Kind.NOMINAL:
        columns += list(response.y == distinct[2:, None])
    return np.array(columns if response.censoring is None else [*columns, response.censoring])
