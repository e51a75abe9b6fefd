"""In a mixed model, does a predictor's effect differ from group to group?"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from glmcore.design.groups import Groups
from glmcore.diagnosis.check import Check, Need, needs_spare_rows
from glmcore.diagnosis.finding import Finding, PendingTest, Remedy, interval_error
from glmcore.diagnosis.inputs.base import Covariate
from glmcore.diagnosis.inputs.mixed import MixedInputs
from glmcore.diagnosis.policy.thresholds import ROUGHLY_NARROW_INTERVALS
from glmcore.diagnosis.remedies import random_terms_remedy
from glmcore.diagnosis.score_tests import log_evidence
from glmcore.formula.random_terms import RandomTerm
from glmcore.formula.syntax import Name, names_in
from glmcore.inference.base import JointTest
from glmcore.models.model import Model
from glmcore.proposals.groupings import FEWEST_GROUPS
from glmcore.study import GROUPS, columns_of
from glmcore.support.arrays import Floats, Integers, distinct

MOST_PREDICTORS = 30
LEAST_WITHIN = 0.1  # of a predictor's variance, for a group to have a slope worth the name


@dataclass(frozen=True)
class SlopeAnova:
    """The F test of a slope for each group, against the scatter about those slopes."""

    groups: Groups
    predictor: Covariate
    ratio: float
    df: int
    df_within: float  # infinite where the family fixes that scatter

    @property
    def p_value(self) -> float:
        return JointTest.of("F", self.ratio * self.df, self.df, self.df_within).p_value

    @property
    def evidence(self) -> float:
        return (
            log_evidence(self.ratio * self.df, self.df) if self.p_value < 1e-290 else float(-2 * np.log(self.p_value))
        )


def _check(inputs: MixedInputs) -> PendingTest | None:
    found = [
        variation
        for groups in inputs.model.random_effects.groupings
        for predictor in inputs.sides[0].predictors[:MOST_PREDICTORS]
        if _could_vary(inputs, groups, predictor) and (variation := _slope_anova(inputs, groups, predictor))
    ]
    if not found:
        return None
    best = max(found, key=lambda variation: variation.evidence)
    columns = (*best.predictor.columns, *best.groups.columns)
    message = "No predictor's effect differs between the groups."
    clean = Finding("random_slopes", "ok", message, title="Slopes alike", plot="residuals_by", columns=columns)
    p_value = min(best.p_value * len(found), 1)
    suspicion = f"an effect of {best.predictor.title} that differs by {inputs.model.labels.of_term(best.groups.name)}"
    return PendingTest(float(p_value), clean, lambda: _describe_fault(inputs, clean, best, len(found)), suspicion)


def _could_vary(inputs: MixedInputs, groups: Groups, predictor: Covariate) -> bool:
    own = [term for term in inputs.formula.random if set(term.group) >= set(groups.variables)]
    varying = names_in(*(node for term in own for node in (*term.variables, *term.group)))
    return set(varying).isdisjoint(predictor.columns) and not groups.is_constant(predictor.values)


def _weights(inputs: MixedInputs) -> Floats:
    """What each row counts for. A censored model's information depends on the row's own outcome, so it is averaged."""
    weights = inputs.precision(0)
    if inputs.response.censoring is None:
        return weights
    return inputs.repeats * weights.sum() / inputs.repeats.sum()


def _slope_anova(inputs: MixedInputs, groups: Groups, predictor: Covariate) -> SlopeAnova | None:
    """The F test of a slope in each group, about the group's own level. None where too few groups have one."""
    codes, weights, scores = groups.codes, _weights(inputs), inputs.blocks[0].scores
    sizes = np.maximum(np.bincount(codes, weights), 1e-300)
    shares = weights / sizes[codes]
    scores = scores - shares * np.bincount(codes, scores)[codes]
    if len(predictor.levels) > 2:
        count = len(predictor.levels)
        cells = distinct(codes * count + predictor.values, len(sizes) * count)[1]
        own = np.maximum(np.bincount(cells, weights), 1e-300)[cells]
        steps, leverage = np.bincount(cells, scores)[cells] / own, weights / own - shares
    else:
        x = predictor.values - np.bincount(codes, shares * predictor.values)[codes]
        spreads = np.bincount(codes, weights * x * x)
        if spreads.sum() < LEAST_WITHIN * weights.sum() * predictor.values.var():
            return None
        spreads = np.where(spreads > 1e-9 * sizes, spreads, np.inf)[codes]
        steps, leverage = x * np.bincount(codes, scores * x)[codes] / spreads, weights * x * x / spreads
    count = round(leverage.sum())
    df = count - max(len(predictor.levels) - 1, 1)
    scale, df_within = _scatter(inputs, codes, scores - weights * steps, leverage, leverage + shares)
    if count < FEWEST_GROUPS or df < 1 or not (scale > 0 and df_within >= 4):
        return None
    # Counts and shares have a known variance. It stands unless their rows exceed it, which 0/1 rows cannot do.
    is_known = inputs.family.discrete and not inputs.family.auxiliaries
    if is_known and (inputs.is_categorical or special.chdtrc(df_within, scale * df_within) > 0.05):
        scale, df_within = 1.0, np.inf
    return SlopeAnova(groups, predictor, float(steps @ scores / df / scale), df, df_within)


def _scatter(
    inputs: MixedInputs, codes: Integers, left: Floats, in_slopes: Floats, leverage: Floats
) -> tuple[float, float]:
    """The dispersion that is `left` once each group has its own slope, and its degrees of freedom.

    Each row counts by its leverage `in_slopes`, so that uneven spread cannot pass for slopes that vary.
    """
    repeats, weights = inputs.repeats, np.maximum(_weights(inputs), 1e-300)
    room = 1 - leverage / repeats
    counted = np.where(room > 1e-6, in_slopes, 0)
    scale = counted @ (left**2 / weights / repeats / np.maximum(room, 1e-6)) / counted.sum()
    # By Satterthwaite's rule, but no group has more degrees of freedom than rows to spare.
    by_group, spare = np.bincount(codes, counted), np.maximum(np.bincount(codes, room * repeats), 1)
    doubt = np.maximum(np.bincount(codes, counted**2 / repeats), by_group**2 / spare)
    return float(scale), float(by_group.sum() ** 2 / doubt.sum())


def _remedy(inputs: MixedInputs, groups: Groups, predictor: Covariate) -> Remedy:
    label, terms = (
        f"Let the effect of {predictor.title} vary by {inputs.model.labels.of_term(groups.name)}",
        list(inputs.formula.random),
    )
    node = predictor.node if predictor.width == 1 else Name(predictor.name)
    cells = RandomTerm((*groups.variables, node))
    denied = (set(columns_of(fact, inputs.model.table.columns)) for fact in inputs.study.denied if fact.role == GROUPS)
    if len(predictor.levels) > 2 and set(names_in(*cells.group)) not in denied:  # one variance serves all the levels
        return random_terms_remedy(inputs, label, [*terms, cells])
    place = next(i for i, term in enumerate(terms) if set(term.group) == set(groups.variables))
    terms[place] = replace(terms[place], slopes=(*terms[place].slopes, (node,)))
    return random_terms_remedy(inputs, label, terms)


def _rescaling(model: Model, other: Model) -> float:
    """How much larger all of a categorical model's coefficients become once `other` adds variance between groups."""
    if not (model.is_share or model.categories):
        return 1.0
    before, after = (np.nan_to_num(each.fit.estimates / model.errors.uncertainty.errors) for each in (model, other))
    return max(float(np.linalg.norm(after) / np.linalg.norm(before)), 1)


def _describe_fault(inputs: MixedInputs, clean: Finding, found: SlopeAnova, tries: int) -> Finding:
    model, name, remedy = inputs.model, found.predictor.name, _remedy(inputs, found.groups, found.predictor)
    factor, title, group = np.sqrt(found.ratio), found.predictor.title, model.labels.of_term(found.groups.name)
    # A sample stands for the table only if it kept the groups whole, as the factor grows with their size.
    refits = inputs.refits.sample if inputs.refits.keeps_whole(found.groups) else inputs.refits
    if other := refits.of(remedy.spec):
        plain = refits.model
        own = [name in names_in(*coefficient.term) for coefficient in plain.coefficients] & plain.fit.finite
        ratios = (other.errors.uncertainty.errors / plain.errors.uncertainty.errors)[own]
        if len(ratios) and np.isfinite(ratios).all():
            factor = max(ratios.max() / _rescaling(plain, other), 1)
    status, gain = ROUGHLY_NARROW_INTERVALS.status(factor), inputs.refits.gain(remedy.spec)
    effect = "That changes its interval little." if status == "remark" else f"Its interval is {interval_error(factor)}."
    return replace(
        clean,
        status=status,
        title="Slopes differ",
        message=f"The effect of {title} differs between the levels of {group}. {effect}",
        advice=f"Give each level of {group} its own effect of {title}.",
        remedies=(remedy,),
        evidence=log_evidence(gain, 2, tries) if gain > 0 else found.evidence,
    )


NEEDS = needs_spare_rows(8), Need(lambda inputs: not inputs.model.correlation, "the residuals are correlated")
CHECK = Check("random_slopes", "slopes that vary", _check, lambda inputs: inputs.model.is_mixed, NEEDS)
