"""Do some predictors fit part of the response perfectly, so that their coefficients are infinite?"""

from dataclasses import replace

import numpy as np

from glmcore.arrays import Mask
from glmcore.design import CodedTerm
from glmcore.diagnosis.finding import Finding, Remedy
from glmcore.errors import counted, listing
from glmcore.fitting.separation import widest_direction
from glmcore.formula.syntax import names_in, plain
from glmcore.formula.values import Factor
from glmcore.model import FIRTH_LINKS, Model
from glmcore.spec import ModelSpec

MOST_TERMS_TO_TRY = 12


def check(model: Model) -> Finding | None:
    if not model.family.discrete:
        return None
    if (separation := model.estimate.separation) is None:
        return Finding("separation", "ok", "Every coefficient has a finite estimate.", title="Finite estimates")
    infinite, y = model.estimate.infinite, model.response.y
    involved = [coded for coded in model.design.terms if coded.term and infinite[coded.columns].any()]
    advice = "Merge levels or drop the predictor."
    if np.ptp(y) == 0 or not involved:
        cause, advice = (
            f"{plain(model.design.formula.response)} is the same in every row",
            "Use rows in which it varies.",
        )
    else:
        cause = _whole_levels(model, involved, separation.rows) or _by_terms(model, involved, separation.rows)
    count = int(infinite.sum())
    message = f"{cause}, so {counted(count, 'coefficient')} {'has' if count == 1 else 'have'} no finite estimate."
    remedies: tuple[Remedy, ...] = ()
    if model.link.name in FIRTH_LINKS.get(model.family.name, ()) and involved:
        remedies = (Remedy("Use Firth's method", replace(ModelSpec.of(model), method="firth")),)
        advice = "Firth's method gives finite estimates. Otherwise merge levels or drop the predictor."
    columns = tuple(names_in(*(variable for coded in involved for variable in coded.term)))
    return Finding("separation", "serious", message, advice, remedies, title="Perfect prediction", columns=columns)


def _outcome(model: Model, rows: Mask) -> str:
    y = model.response.y[rows]
    if model.family.mean_range[1] != 1:
        return "Every count is zero"
    return "The outcome never varies" if np.ptp(y) else "The event always occurs" if y[0] else "The event never occurs"


def _whole_levels(model: Model, involved: list[CodedTerm], rows: Mask) -> str | None:
    """The usual case: the separated rows are whole levels of a factor, or whole cells of several."""
    for coded in involved:
        factors = [value for variable in coded.term if isinstance(value := model.frame.values[variable], Factor)]
        if len(factors) < len(coded.term):
            continue
        shape = [len(factor.levels) for factor in factors]
        cells = np.ravel_multi_index([factor.codes for factor in factors], shape)
        found = np.unique(cells[rows])
        events = np.bincount(cells, model.response.y)[found] / np.bincount(cells)[found]
        if np.array_equal(np.isin(cells, found), rows) and np.isin(events, (0, 1)).all():
            names = [
                ":".join(factor.levels[code] for factor, code in zip(factors, codes, strict=True))
                for codes in zip(*np.unravel_index(found, shape), strict=True)
            ]
            return f"{_outcome(model, rows)} where {':'.join(map(plain, coded.term))} is {listing(names, last='or')}"
    return None


def _by_terms(model: Model, involved: list[CodedTerm], rows: Mask) -> str:
    alone = next((coded for coded in involved[:MOST_TERMS_TO_TRY] if _suffices(model, coded, rows)), None)
    names = [":".join(map(plain, coded.term)) for coded in ([alone] if alone else involved)]
    which = "every row" if rows.all() else counted(int(rows.sum()), "row")
    subject = f"{names[0]} predicts" if len(names) == 1 else f"Together, {listing(names, 8)} predict"
    return f"{subject} the outcome of {which} perfectly"


def _suffices(model: Model, coded: CodedTerm, rows: Mask) -> bool:
    """Whether this term and the intercept separate the same rows, judged on a sample of a large table."""
    if coded.width > 20:
        return False
    columns = sorted({*range(model.design.formula.intercept), *range(coded.start, coded.columns.stop)})
    sample = np.random.default_rng(0).permutation(model.n)[:1000]
    values = model.likelihood.matrix.rows(sample).times(np.eye(model.design.width)[columns])
    separated, signs = rows[sample], np.where(model.response.y[sample] > 0, 1, -1)
    forward, held = (values * signs)[:, separated], values[:, ~separated]
    direction = widest_direction(np.hstack([forward, held, -held]))
    return bool(separated.any() and np.all(direction @ forward > 1e-6))
