"""A frequency table written out as its cases, so that one data set in either form gets one verdict."""

from dataclasses import replace

import numpy as np

from glmcore.diagnosis.finding import Finding
from glmcore.diagnosis.inputs import inputs_of
from glmcore.errors import InputError
from glmcore.families.base import is_fractional
from glmcore.formula.syntax import Name
from glmcore.models.model import Model

MOST_CASES = 50_000  # past which a verdict would be slow, so the checks count each row by its frequency instead


def by_case(model: Model) -> Model:
    """The same fit with a row for each case, under its row's label. Any other model is returned as it is."""
    if (
        (name := model.spec.weights) is None
        or model.stratified
        or not model.converged
        or not model.table.index.is_unique
    ):
        return model
    counts, inputs = model.frame.numbers(Name(name), "weights"), inputs_of(model)
    are_frequencies = model.spec.weighting != "sampling" and np.array_equal(inputs.repeats, counts[inputs.rows])
    if not are_frequencies or is_fractional(counts).any() or not model.n < counts.sum() <= MOST_CASES:
        return model
    rows = np.repeat(np.flatnonzero(model.used), np.rint(counts).astype(np.intp))
    table = model.table if name in model.design.formula.names else model.table.drop(columns=name)
    try:
        cases = replace(model.spec, weights=None, weighting=None).fit(table.take(rows), model.limits)
    except InputError:
        return model
    return cases if cases.converged else model


def with_weights_of(model: Model, finding: Finding) -> Finding:
    """The finding, with its remedies changed back to fit the frequency table and its weights."""
    own = model.spec
    remedies = (
        replace(r, spec=replace(r.spec, weights=own.weights, weighting=own.weighting)) for r in finding.remedies
    )
    return replace(finding, remedies=tuple(remedies))
