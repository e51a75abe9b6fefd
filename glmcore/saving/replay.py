"""Keep a model through a change to its table."""

from dataclasses import replace

from glmcore.errors import InputError
from glmcore.formula import editing
from glmcore.formula.syntax import names_in
from glmcore.formula.terms import Formula, parse_formula
from glmcore.models.spec import ModelSpec
from glmcore.preparation.columns import Columns


def adapted(spec: ModelSpec, before: Columns, after: Columns) -> ModelSpec | None:
    """The model without the columns that have gone, or None if its response is one of them."""
    gone = set(before.names) - set(after.names)
    spec = replace(
        spec,
        ranges=tuple(r for r in spec.ranges if r.column in after.table.columns and not after[r.column].is_text),
        weights=None if spec.weights in gone else spec.weights,
    )
    if spec.cluster in gone:
        spec = replace(spec, cluster=None, covariance=None)
    try:
        formula = parse_formula(spec.formula, before.names)
    except InputError:
        return spec
    if not gone.isdisjoint(names_in(formula.response)):
        return None
    if gone.isdisjoint(formula.names):
        return spec
    formula = _without_offsets(editing.without_columns(formula, gone), gone)
    return replace(spec, formula=editing.write(formula), smoothness=())


def _without_offsets(formula: Formula, gone: set[str]) -> Formula:
    return formula.with_each_part(
        lambda part: replace(part, offsets=tuple(node for node in part.offsets if gone.isdisjoint(names_in(node))))
    )
