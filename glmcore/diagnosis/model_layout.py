"""A fitted model's table as the proposals read it, and the groups that the model or its study already has."""

from collections.abc import Iterable, Iterator

import numpy as np

from glmcore.errors import InputError, listing
from glmcore.formula.survival import measured_part
from glmcore.formula.syntax import Name, Node, names_in
from glmcore.formula.values import Factor
from glmcore.models.model import Model
from glmcore.proposals.groupings import CandidateGrouping
from glmcore.proposals.layout import TableLayout
from glmcore.study import GROUPS, MATCHED, Fact, Study, columns_of
from glmcore.support.arrays import Integers


def response_column(model: Model) -> str:
    """The column that the response measures: the time within Surv, and the successes within cbind."""
    names = names_in(measured_part(model.design.formula.response))
    return next((name for name in names if name in model.table), "")


def study_of(model: Model, study: Study) -> Study:
    """The study as it bears on this model's response. Raises InputError if it names a column that the table lacks."""
    if not isinstance(study, Study):
        raise InputError("study is a glmcore.Study.")
    study = study.about(response_column(model))
    if missing := study.missing_columns(model.table.columns):
        raise InputError(f"The study names {listing(missing)}, which the table does not have.")
    return study


def predictor_columns(model: Model) -> list[str]:
    variables = (node for side in model.design.formula.sides for node in side.variables)
    return [name for name in names_in(*variables) if name in model.table]


def layout_of(model: Model, rows: Integers | slice = slice(None)) -> TableLayout:
    """The layout of the fitted rows, or of some of them."""
    formula, spec = model.design.formula, model.spec
    taken = {*names_in(formula.response, *formula.all_offsets), *filter(None, (spec.weights, spec.strata))}
    used = None if model.n == len(model.table) and isinstance(rows, slice) else np.flatnonzero(model.used)[rows]
    return TableLayout(model.table, response_column(model) or None, predictor_columns(model), taken, used)


def grouping_of(layout: TableLayout, name: str) -> CandidateGrouping | None:
    """The groups that a study's name for them stands for. None if the table lacks a column of it."""
    return _grouping(layout, columns_of(Fact(GROUPS, name), layout.table.columns))


def groupings_among(layout: TableLayout, facts: Iterable[Fact]) -> Iterator[CandidateGrouping]:
    found = (grouping_of(layout, fact.column) for fact in facts if fact.role in (GROUPS, MATCHED))
    return filter(None, found)


def modelled_groupings(model: Model, layout: TableLayout) -> list[CandidateGrouping]:
    """The groups of the model's random terms, strata, correlation and clusters, the smallest groups first."""
    formula = model.design.formula
    variables = [*(term.group for term in formula.random), formula.strata_variables]
    variables += [formula.correlation.group] if formula.correlation else []
    columns = [*(names_in(*each) for each in variables), [model.spec.cluster] * bool(model.spec.cluster)]
    found = filter(None, (_grouping(layout, each) for each in columns if each))  # type: ignore[arg-type]
    return sorted(found, key=lambda grouping: -grouping.count)


def known_groupings(model: Model, layout: TableLayout, study: Study) -> list[CandidateGrouping]:
    return [*modelled_groupings(model, layout), *groupings_among(layout, study.facts)]


def factor_columns(model: Model) -> list[str]:
    """The columns that have a coefficient for each of their levels."""
    lone = (term[0] for term in model.design.formula.terms if len(term) == 1)
    names = (names_in(node) for node in lone if isinstance(model.frame.values[node], Factor))
    return [each[0] for each in names if len(each) == 1 and each[0] in model.table]


def variables_of_grouping(grouping: CandidateGrouping) -> tuple[Node, ...]:
    return tuple(map(Name, grouping.columns))


def _grouping(layout: TableLayout, columns: list[str]) -> CandidateGrouping | None:
    return CandidateGrouping.of(layout, columns) if all(name in layout.table for name in columns) else None
