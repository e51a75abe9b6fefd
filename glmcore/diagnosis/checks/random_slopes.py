"""In a mixed model, does a predictor's effect differ from group to group?"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from glmcore.design.groups import Groups
from glmcore.diagnosis.check import Check, spare_rows
from glmcore.diagnosis.finding import Finding, Remedy, Trial, interval_error, severity
from glmcore.diagnosis.outside import FEWEST_GROUPS
from glmcore.diagnosis.remedies import with_random_terms
from glmcore.diagnosis.scoring import surprise
from glmcore.diagnosis.studies.mixed import MixedStudy
from glmcore.diagnosis.study import Predictor
from glmcore.formula.random_terms import RandomTerm
from glmcore.formula.syntax import Name, names_in
from glmcore.models.base import Model
from glmcore.support.arrays import Floats, Integers, distinct

MOST_PREDICTORS = 30
LEAST_WITHIN = 0.1  # of a predictor's variance, for a group to have a slope worth the name
NOTICEABLE = (
    1.2  # times too narrow; more than for other faults, as each slope makes the model harder to fit and to read
)


@dataclass(frozen=True)
class Variation:
    groups: Groups
    predictor: Predictor
    statistic: float  # the χ² of a slope for each group
    df: int
    scale: float  # what the rows' own scatter would make of it, for each degree of freedom

    @property
    def evidence(self) -> float:
        return surprise(self.statistic / self.scale, self.df)


def _check(study: MixedStudy) -> Trial | None:
    found = [
        variation
        for groups in study.model.groupings
        for predictor in study.sides[0].predictors[:MOST_PREDICTORS]
        if _could_vary(study, groups, predictor) and (variation := _variation(study, groups, predictor))
    ]
    if not found:
        return None
    best = max(found, key=lambda variation: variation.evidence)
    columns = (*best.predictor.columns, *best.groups.columns)
    message = "No predictor's effect differs between the groups."
    clean = Finding("random_slopes", "ok", message, title="Slopes alike", plot="residuals_by", columns=columns)
    p_value = min(special.chdtrc(best.df, best.statistic / best.scale) * len(found), 1)
    suspicion = f"an effect of {best.predictor.name} that differs by {best.groups.name}"
    return Trial(float(p_value), clean, lambda: _fault(study, clean, best, len(found)), suspicion)


def _could_vary(study: MixedStudy, groups: Groups, predictor: Predictor) -> bool:
    own = [term for term in study.formula.random if set(term.group) >= set(groups.variables)]
    varying = names_in(*(node for term in own for node in (*term.variables, *term.group)))
    return set(varying).isdisjoint(predictor.columns) and not groups.is_constant(predictor.values)


def _variation(study: MixedStudy, groups: Groups, predictor: Predictor) -> Variation | None:
    """About each group's own level. The rows' scatter is measured, so uneven spread cannot pass for this."""
    codes, weights, scores = groups.codes, study.precision(0), study.blocks[0].scores
    sizes = np.maximum(np.bincount(codes, weights), 1e-300)
    shares = weights / sizes[codes]
    scores = scores - shares * np.bincount(codes, scores)[codes]
    squares = scores**2 / np.maximum(1 - shares, 1e-9) / study.repeats
    if len(predictor.levels) > 2:
        statistic, expected, count = _of_cells(codes, predictor, weights, scores, squares, sizes)
    else:
        x = predictor.values - np.bincount(codes, shares * predictor.values)[codes]
        spreads = np.bincount(codes, weights * x * x)
        if spreads.sum() < LEAST_WITHIN * weights.sum() * predictor.values.var():
            return None
        spreads = np.where(spreads > 1e-9 * sizes, spreads, np.inf)
        statistic = np.sum(np.bincount(codes, scores * x) ** 2 / spreads)
        expected, count = np.sum(squares * x * x / spreads[codes]), int(np.sum(spreads < np.inf))
    if count < FEWEST_GROUPS or not expected > 0 or study.total < groups.count + count + 4:
        return None
    df = count - max(len(predictor.levels) - 1, 1)
    return Variation(groups, predictor, float(statistic), df, float(expected / count)) if df > 0 else None


def _of_cells(
    codes: Integers, factor: Predictor, weights: Floats, scores: Floats, squares: Floats, sizes: Floats
) -> tuple[float, float, int]:
    count = len(factor.levels)
    keys, cells = distinct(codes * count + factor.values, len(sizes) * count)
    own = np.maximum(np.bincount(cells, weights), 1e-300)
    expected = squares @ (1 / own[cells] - 1 / sizes[codes])
    return np.sum(np.bincount(cells, scores) ** 2 / own), float(expected), len(keys) - len(sizes)


def _remedy(study: MixedStudy, groups: Groups, predictor: Predictor) -> Remedy:
    label, terms = f"Let the effect of {predictor.name} vary by {groups.name}", list(study.formula.random)
    node = predictor.node if predictor.width == 1 else Name(predictor.name)
    if len(predictor.levels) > 2:  # one variance serves all the levels
        return with_random_terms(study, label, [*terms, RandomTerm((*groups.variables, node))])
    place = next(i for i, term in enumerate(terms) if set(term.group) == set(groups.variables))
    terms[place] = replace(terms[place], slopes=(*terms[place].slopes, (node,)))
    return with_random_terms(study, label, terms)


def _rescaling(model: Model, other: Model) -> float:
    """With outcomes that are categories, more variance between groups makes every coefficient larger, and its error."""
    if not (model.is_binary or model.categories):
        return 1.0
    before, after = (np.nan_to_num(each.estimates / model.uncertainty.errors) for each in (model, other))
    return max(float(np.linalg.norm(after) / np.linalg.norm(before)), 1)


def _fault(study: MixedStudy, clean: Finding, found: Variation, tries: int) -> Finding:
    model, name, remedy = study.model, found.predictor.name, _remedy(study, found.groups, found.predictor)
    factor = np.sqrt(found.statistic / found.scale / found.df)
    if other := study.refits.of(remedy.spec):
        own = [name in names_in(*coefficient.term) for coefficient in model.coefficients] & model.finite
        if len(ratios := (other.uncertainty.errors / model.uncertainty.errors)[own]) and np.isfinite(ratios).all():
            factor = max(ratios.max() / _rescaling(model, other), 1)
    status, gain = severity(factor, NOTICEABLE, 1.5), study.refits.gain(remedy.spec)
    effect = "That changes its interval little." if status == "remark" else f"Its interval is {interval_error(factor)}."
    return replace(
        clean,
        status=status,
        title="Slopes differ",
        message=f"The effect of {name} differs between the levels of {found.groups.name}. {effect}",
        advice=f"Give each level of {found.groups.name} its own effect of {name}.",
        remedies=(remedy,),
        evidence=surprise(gain, 2, tries) if gain > 0 else found.evidence,
    )


CHECK = Check("random_slopes", "slopes that vary", _check, lambda study: study.model.is_mixed, (spare_rows(8),))
