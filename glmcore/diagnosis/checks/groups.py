"""Are rows that share a value of some other column more alike than the model knows?

Every column that could mark groups gets a quick look. The best few get the F test of adding them as a factor.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from glmcore.diagnosis.column_roles import (
    CandidateGrouping,
    acts_as_a_measurement,
    could_be_a_predictor,
    marks_groups,
    repeating_columns,
)
from glmcore.diagnosis.design_effects import (
    column_totals_by_group,
    error_ratios_after,
    intervals_sentence,
    moulton_factors,
    worst_factor_by_term,
)
from glmcore.diagnosis.finding import Finding, PendingTest, Remedy, gravest, rounded
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.policy.thresholds import ALIKE_IN_GROUPS, NARROW_OVERALL_LEVEL, interval_status
from glmcore.diagnosis.remedies import random_terms_remedy
from glmcore.errors import counted, listing
from glmcore.families import Trait
from glmcore.formula.random_terms import RandomTerm
from glmcore.formula.syntax import Name
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, Integers, distinct, is_constant_within
from glmcore.support.lazy import cached_property

MOST_TESTED = 2
ENOUGH_TO_CLUSTER = 15  # groups, for their totals to show by how much an interval is off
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
    """The columns that were looked at, with the likeliest first, and its test."""
    residuals = _whitened(inputs.winsorised_residuals)
    if not len(residuals):
        return [], None
    pulls, total = residuals * inputs.repeats, float(np.sum(residuals**2 @ inputs.repeats))
    looks = [
        _quick_anova(inputs, labels, pulls, total) for labels in repeating_columns(inputs) if _is_new(inputs, labels)
    ]
    looks = sorted((look for look in looks if look.df_within >= 4), key=lambda look: -look.evidence)
    tested: list[GroupAnova] = []
    passed_over = set()
    for look in looks:
        if len(tested) == MOST_TESTED or (tested and look.p_value > 0.5):
            break
        if not marks_groups(inputs, look.labels, residuals[0]):
            passed_over.add(look.labels)
        elif exact := _exact_anova(inputs, look.labels, residuals) if look.p_value < 0.5 else look:
            tested.append(exact)
    if not tested:
        return [], None
    best = max(tested, key=lambda anova: anova.evidence)
    clean = replace(CLEAN, columns=(best.labels.name,))
    seen = list(dict.fromkeys([best.labels, *(look.labels for look in looks if look.labels not in passed_over)]))
    p_value = min(best.p_value * len(seen), 1)
    return seen, PendingTest(
        p_value, clean, lambda: _describe_fault(inputs, clean, best, len(seen)), f"groups in {best.labels.title}"
    )


def _whitened(series: Floats) -> Floats:
    """The rows of `series` made uncorrelated, so that the categories' opposed residuals can be pooled."""
    sizes, axes = np.linalg.eigh(np.nan_to_num(series @ series.T))
    kept = sizes > 1e-9 * sizes.max()
    return (axes[:, kept] / np.sqrt(sizes[kept])).T @ series


def _is_new(inputs: CheckInputs, labels: CandidateGrouping) -> bool:
    """Whether the model's random terms, clusters or Newey–West errors do not already allow for this grouping."""
    if inputs.spec.covariance == "HAC" and np.count_nonzero(np.diff(labels.codes)) < labels.count:
        return False
    clusters = inputs.model.errors.choice.clusters
    if clusters is not None and is_constant_within(labels.codes, clusters[inputs.rows]):
        return False
    known = inputs.model.random_effects.groupings if inputs.model.is_mixed else []
    return not any(groups.count == labels.count and groups.is_constant(labels.codes) for groups in known)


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
    name, model = labels.title, inputs.model
    present = inputs.formula.random or [RandomTerm((Name(cluster),)) for cluster in [inputs.spec.cluster] if cluster]
    label = f"Add a random intercept for {listing([*[inputs.spec.cluster] * bool(inputs.spec.cluster), name])}"
    label += f", without {counted(labels.unlabelled, 'row')}" * bool(labels.unlabelled)
    intercept = (random_terms_remedy(inputs, label, [*present, RandomTerm(labels.variables)]),)
    clusters = model.errors.choice.clusters
    if model.is_mixed or (clusters is not None and not is_constant_within(clusters[inputs.rows], labels.codes)):
        return intercept
    clustered = (inputs.remedy(f"Cluster errors by {name}", cluster=name, covariance=None),)
    # A Poisson likelihood is wrong for 0/1 rows, and a hurdle's zero part would take no random term.
    if model.gives_risk_ratios or inputs.spec.method or Trait.HURDLE in inputs.family.traits:
        return clustered
    return intercept + clustered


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
    cause = f"Rows with the same {labels.title} are alike (correlation {rounded(anova.correlation)})."
    clean = replace(clean, remedies=remedies, evidence=anova.evidence - 2 * np.log(tries))
    if effects and could_be_a_predictor(inputs, labels):
        question = f"Are its {labels.count} levels a sample of groups, or is it a predictor that the model lacks?"
        return replace(
            clean,
            status="remark",
            title="Column left out",
            message=f"{cause} {question}",
            advice="Allow for them as groups in the first case, and add the column in the second.",
        )
    is_ambiguous = labels.is_number and acts_as_a_measurement(labels, _whitened(inputs.winsorised_residuals)[0])
    doubt = f" If {labels.name} is an amount and not a label, make it a predictor instead." * is_ambiguous
    advice = f"Allow for the groups that {labels.title} marks."
    return replace(clean, status=status, message=f"{cause} {intervals_sentence(shown)}{doubt}", advice=advice)
