"""From a spec and a table with gaps to sets of values for them."""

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
from glmcore.imputation.covariates import OrderedModel
from glmcore.imputation.sampler import ImputationProblem, Sampler
from glmcore.limits import Limits
from glmcore.models.build import fit_to_rows
from glmcore.models.fit import Fit
from glmcore.models.imputed.filled_column import FilledColumn
from glmcore.models.imputed.gaps import ColumnGaps, refuse_unfillable, with_columns
from glmcore.models.imputed.outcomes import Groupings, outcome_model
from glmcore.models.spec import FitOptions
from glmcore.support.arrays import Floats, Integers

SEED = 0
# Chains side by side share Python's overhead, until their arrays outgrow the processor's cache.
CHAIN_CELLS, FEWEST_CHAINS, MOST_CHAINS = 400_000, 2, 20


class Filler:
    """Fills the `gaps` in the `kept` rows of a table, in agreement with the `spec`'s model."""

    def __init__(
        self, spec: FitOptions, table: pd.DataFrame, kept: Integers | None, gaps: list[ColumnGaps], limits: Limits
    ) -> None:
        self._spec, self._table, self._kept, self._limits = spec, table, kept, limits
        random = np.random.default_rng(SEED)
        rough = {
            each.name: each.filled(take_rows(each.values, random.choice(each.donors, len(each.rows)))) for each in gaps
        }
        pilot, errors = fit_to_rows(spec, with_columns(table, rough), kept, limits)
        refuse_unfillable(pilot, pilot.n, limits)
        self._pilot, used = pilot, (np.arange(len(table)) if kept is None else kept)[pilot.frame.rows]
        groupings = Groupings(pilot, errors.clusters)
        problem = _problem(pilot, {each.name: take_rows(each.values, used) for each in gaps}, groupings)
        chains = int(np.clip(CHAIN_CELLS // (pilot.n * (len(pilot.coefficients) + 1)), FEWEST_CHAINS, MOST_CHAINS))
        self.sampler = Sampler(problem, chains, random)
        self.columns = [self._filled_column(each, used) for each in gaps]
        self.sampler.settle(outcome_model(pilot, self.sampler, groupings, self._refit))

    def _filled_column(self, gaps: ColumnGaps, used: Integers) -> FilledColumn:
        model, rows = self.sampler.models[gaps.name], gaps.rows[np.isin(gaps.rows, used)]
        margin = model.margin if isinstance(model, OrderedModel) else None
        return FilledColumn(replace(gaps, rows=rows), model.column, np.searchsorted(used, rows), margin)

    def _refit(self, chain: int) -> Fit:
        draw = self.sampler.draw_of(chain)
        table = with_columns(
            self._table, {each.name: each.gaps.filled(each.values(draw[each.name])) for each in self.columns}
        )
        return fit_to_rows(self._spec, table, self._kept, self._limits, learned=self._pilot.frame.learned)[0]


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
