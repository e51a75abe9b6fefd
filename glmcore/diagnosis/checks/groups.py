"""Are rows that share a value of some other column more alike than the model knows?

Every column that could mark groups gets a quick look. The best few get the F test of adding them as a factor.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from glmcore.diagnosis.design_effects import (
    column_totals_by_group,
    error_ratios_after,
    intervals_sentence,
    moulton_factors,
    worst_factor_by_term,
)
from glmcore.diagnosis.finding import Finding, PendingTest, Remedy, gravest, rounded
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.model_layout import groupings_among, modelled_groupings, variables_of_grouping
from glmcore.diagnosis.policy.thresholds import (
    ALIKE_IN_GROUPS,
    ENOUGH_TO_CLUSTER,
    NARROW_OVERALL_LEVEL,
    interval_status,
)
from glmcore.diagnosis.remedies import random_terms_remedy, takes_random_terms
from glmcore.diagnosis.study_phrases import group_title
from glmcore.errors import counted, listing
from glmcore.formula.random_terms import RandomTerm
from glmcore.formula.syntax import Name
from glmcore.models.model import Model
from glmcore.proposals import names
from glmcore.proposals.groupings import (
    FEWEST_BLOCKS,
    FEWEST_GROUPS,
    MANY_GROUPS,
    CandidateGrouping,
    repeating_columns,
    subdivisions,
)
from glmcore.study import GROUPS, Fact
from glmcore.support.arrays import Floats, Integers, distinct, is_constant_within
from glmcore.support.lazy import cached_property

MOST_TESTED, MOST_PROPOSED = 2, 8
CLEAN = Finding("dependence", "ok", "", title="Grouped rows", plot="groups")


@dataclass(frozen=True)
class GroupAnova:
    """An analysis of variance, between groups and within them."""

    labels: CandidateGrouping
    ratio: float
    df: float
    df_within: float

    @cached_property
    def p_value(self) -> float:
        return float(special.fdtrc(self.df, self.df_within, self.ratio))

    @property
    def evidence(self) -> float:
        """−2 log p, or about that where that underflows."""
        if self.p_value > 1e-290:
            return float(-2 * np.log(self.p_value))
        return float((self.df + self.df_within) * np.log1p(self.ratio * self.df / self.df_within) - self.df)

    @property
    def correlation(self) -> float:
        """Of two rows in the same group."""
        size = (self.df + self.df_within + 1) / (self.df + 1)
        return float(np.clip((self.ratio - 1) / (self.ratio - 1 + size), 0, 0.99))


def grouping_test(inputs: CheckInputs) -> tuple[list[CandidateGrouping], PendingTest | None]:
    """The groupings that were looked at, with the likeliest first, and its test."""
    looks = [look for look in _quick_anovas(inputs) if look.labels.count >= FEWEST_GROUPS]
    tested, passed_over = _exact_anovas(inputs, looks, MOST_TESTED)
    if not tested:
        return [], None
    best = max(tested, key=lambda anova: anova.evidence)
    clean = replace(CLEAN, columns=best.labels.columns[-1:])
    seen = list(dict.fromkeys([best.labels, *(look.labels for look in looks if look.labels not in passed_over)]))
    p_value, title = min(best.p_value * len(seen), 1), group_title(inputs.model.labels, best.labels.columns)
    return seen, PendingTest(
        p_value, clean, lambda: _describe_fault(inputs, clean, best, len(seen)), f"groups in {title}"
    )


def grouping_anovas(inputs: CheckInputs) -> list[GroupAnova]:
    """The tests of the groupings that a question could be about, those that are named as groups first."""
    looks = sorted(_quick_anovas(inputs), key=lambda look: not look.labels.is_named)
    return _exact_anovas(inputs, looks, MOST_PROPOSED)[0]


def _candidates(inputs: CheckInputs) -> Iterator[CandidateGrouping]:
    """The groupings that the model lacks and the study does not deny: a column's, or those within the model's own."""
    layout, study = inputs.layout, inputs.study
    known, denied = modelled_groupings(inputs.model, layout), list(groupings_among(layout, study.denied))
    known += groupings_among(layout, study.facts)
    used = {*inputs.formula.names, inputs.spec.cluster}
    columns = list(repeating_columns(layout, inputs.total, fewest=2 if known else FEWEST_BLOCKS))
    found = [each for each in columns if each.name not in used and each.count >= FEWEST_BLOCKS]
    # Labels that are used again within each group, as when every school numbers its rooms from 1.
    reused = [each for each in columns if each.count <= 2 * MANY_GROUPS and not names.TIME(each.name)]
    for outer in dict.fromkeys(each.name for each in known if len(each.columns) == 1):
        found += subdivisions(next(each for each in known if each.name == outer), reused)
    for grouping in found:
        if _is_new(inputs, grouping) and not any(grouping.is_same(each.codes) for each in (*known, *denied)):
            yield grouping


def _quick_anovas(inputs: CheckInputs) -> list[GroupAnova]:
    """A quick look at each candidate, the strongest first."""
    residuals = _whitened(inputs.winsorised_residuals)
    if not len(residuals):
        return []
    pulls, total = residuals * inputs.repeats, float(np.sum(residuals**2 @ inputs.repeats))
    looks = (_quick_anova(inputs, labels, pulls, total) for labels in _candidates(inputs))
    return sorted((look for look in looks if look.df_within >= 4), key=lambda look: -look.evidence)


def _exact_anovas(
    inputs: CheckInputs, looks: list[GroupAnova], most: int
) -> tuple[list[GroupAnova], set[CandidateGrouping]]:
    """The exact tests of the first few that could name groups, and the groupings that were passed over."""
    tested, passed_over, residuals = [], set(), _whitened(inputs.winsorised_residuals)
    for look in looks:
        if not look.labels.is_label:
            passed_over.add(look.labels)
        elif exact := _exact_anova(inputs, look.labels, residuals) if look.p_value < 0.5 else look:
            tested.append(exact)
        if len(tested) == most:
            break
    return tested, passed_over


def _whitened(series: Floats) -> Floats:
    """The rows of `series` made uncorrelated, so that the categories' opposed residuals can be pooled."""
    sizes, axes = np.linalg.eigh(np.nan_to_num(series @ series.T))
    kept = sizes > 1e-9 * sizes.max()
    return (axes[:, kept] / np.sqrt(sizes[kept])).T @ series


def _is_new(inputs: CheckInputs, labels: CandidateGrouping) -> bool:
    """Whether the model's clusters or Newey–West errors do not already allow for this grouping."""
    if inputs.spec.covariance == "HAC" and np.count_nonzero(np.diff(labels.codes)) < labels.count:
        return False
    clusters = inputs.model.errors.choice.clusters
    return clusters is None or not labels.is_constant(clusters[inputs.rows])


def _sizes(inputs: CheckInputs, codes: Integers) -> Floats:
    return np.bincount(codes, None if inputs.total == inputs.n else inputs.repeats)


def _quick_anova(inputs: CheckInputs, labels: CandidateGrouping, pulls: Floats, total: float) -> GroupAnova:
    if inputs.model.is_mixed and (above := _anova_of_group_effects(inputs, inputs.model, labels)):
        return above
    sizes = np.maximum(labels.sizes if inputs.total == inputs.n else _sizes(inputs, labels.codes), 1)
    between = sum(float((totals := np.bincount(labels.codes, pull)) @ (totals / sizes)) for pull in pulls)
    return _anova(labels, between, total, labels.count - 1, inputs.total - 1, len(pulls))


def _anova(
    labels: CandidateGrouping, between: float, total: float, df: float, df_total: float, count: int = 1
) -> GroupAnova:
    ratio = between / max(total - between, 1e-12 * total) * (df_total - df) / max(df, 1)
    return GroupAnova(labels, float(ratio) if ratio >= 0 else 0.0, max(df, 1) * count, (df_total - df) * count)


def _anova_of_group_effects(inputs: CheckInputs, model: Model, labels: CandidateGrouping) -> GroupAnova | None:
    """The analysis of variance of the model's own group effects, where its groups lie within these."""
    inner = [groups for groups in model.random_effects.groupings if groups.is_constant(labels.codes)]
    if not inner:
        return None
    effects, outer = inputs.group_residuals(inner[-1].codes), labels.codes[inner[-1].members]
    effects = effects - effects.mean()
    between = np.sum(np.bincount(outer, effects) ** 2 / np.maximum(np.bincount(outer), 1))
    return _anova(labels, between, effects @ effects, labels.count - 1, len(effects) - 1)


def _exact_anova(inputs: CheckInputs, labels: CandidateGrouping, residuals: Floats) -> GroupAnova | None:
    """The F test of the groups as one more factor, in a linear model of the residuals."""
    if inputs.model.is_mixed and (above := _anova_of_group_effects(inputs, inputs.model, labels)):
        return above
    codes, block, weights = distinct(labels.codes, len(labels.sizes))[1], inputs.blocks[0], inputs.repeats
    lengths, axes = np.linalg.eigh(np.nan_to_num(block.root.T @ block.matrix.gram(weights) @ block.root))
    kept = lengths > 1e-12 * lengths.max(initial=0)
    root = block.root @ (axes[:, kept] / np.sqrt(lengths[kept]))
    sizes, shared = _sizes(inputs, codes), column_totals_by_group(block.matrix, codes, weights)
    fitted = block.matrix.cross(residuals * weights) @ root
    totals = np.array([np.bincount(codes, each * inputs.repeats) for each in residuals]) - fitted @ root.T @ shared.T
    # A combination of the predictors that is the same throughout each group costs the groups a degree of freedom.
    within, axes = np.linalg.eigh(np.eye(root.shape[1]) - root.T @ (shared.T @ (shared / sizes[:, None]) @ root))
    varies = within > 1e-8
    freed = totals / sizes @ shared @ root @ axes[:, varies]
    between = np.sum(totals**2 / sizes) + np.sum(freed**2 / within[varies])
    df, total = len(sizes) - int(np.sum(~varies)), np.sum(residuals**2 @ inputs.repeats) - np.sum(fitted**2)
    if df < 2 or inputs.df - df < 4:
        return None
    return _anova(labels, between, total, df, inputs.df, len(residuals))


def _remedies(inputs: CheckInputs, labels: CandidateGrouping) -> tuple[Remedy, ...]:
    model, name = inputs.model, group_title(inputs.model.labels, labels.columns)
    present = inputs.formula.random or [RandomTerm((Name(cluster),)) for cluster in [inputs.spec.cluster] if cluster]
    # Labels that are used again in each group were not the same groups after all.
    present = [term for term in present if term.slopes or term.group != (Name(labels.columns[-1]),)]
    label = f"Add a random intercept for {listing([*[inputs.spec.cluster] * bool(inputs.spec.cluster), name])}"
    label += f", without {counted(labels.unlabelled, 'row')}" * bool(labels.unlabelled)
    intercept = (random_terms_remedy(inputs, label, [*present, RandomTerm(variables_of_grouping(labels))]),)
    clusters = model.errors.choice.clusters
    is_crossed = clusters is not None and not is_constant_within(clusters[inputs.rows], labels.codes)
    if model.is_mixed or is_crossed or len(labels.columns) > 1:
        return intercept
    clustered = (inputs.remedy(f"Cluster errors by {name}", cluster=labels.name, covariance=None),)
    return intercept + clustered if takes_random_terms(model) else clustered


def _describe_fault(inputs: CheckInputs, clean: Finding, anova: GroupAnova, tries: int) -> Finding:
    labels, remedies = anova.labels, _remedies(inputs, anova.labels)
    tried = error_ratios_after(inputs, remedies[0]) if inputs.model.is_mixed else None
    factors = shown = worst_factor_by_term(
        inputs, moulton_factors(inputs, labels.codes, anova.correlation) if tried is None else tried
    )
    if labels.count >= ENOUGH_TO_CLUSTER and remedies[-1].spec.cluster and not inputs.spec.cluster:
        # The groups' totals also show slopes that differ between them, which the theory leaves out.
        quick = replace(remedies[-1], spec=replace(remedies[-1].spec, covariance="HC1"))
        if (seen := error_ratios_after(inputs, quick)) is not None:
            shown = worst_factor_by_term(inputs, seen)
    effects = [factor for name, factor in factors.items() if name]
    overall = factors.get("", 1)
    status = gravest(interval_status(max([*effects, 1])), interval_status(min([*effects, 1])))
    if status == "remark" and (overall > NARROW_OVERALL_LEVEL or anova.correlation > ALIKE_IN_GROUPS):
        status = "warning"
    if -np.inf < inputs.refits.aic_saving(remedies[0].spec) <= 0:
        status = "remark"  # the likelihood does not bear the test out
    title = group_title(inputs.model.labels, labels.columns)
    cause = f"Rows with the same {title} are alike (correlation {rounded(anova.correlation)})."
    evidence = anova.evidence - 2 * np.log(tries)
    clean = replace(clean, remedies=remedies, evidence=evidence, premise=Fact(GROUPS, labels.name))
    if effects and not labels.is_designed:
        question = f"Are its {labels.count} levels a sample of groups, or is it a predictor that the model lacks?"
        return replace(
            clean,
            status="remark",
            title="Column left out",
            message=f"{cause} {question}",
            advice="Allow for them as groups in the first case, and add the column in the second.",
        )
    advice = f"Allow for the groups that {title} marks."
    return replace(clean, status=status, message=f"{cause} {intervals_sentence(shown)}", advice=advice)
