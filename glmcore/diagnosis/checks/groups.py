"""Are rows that share a value of some other column more alike than the model knows?

Every column that could mark groups gets a quick look. The best few get the F test of adding them as a factor.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from glmcore.diagnosis.design_effects import (
    error_ratios_after,
    intervals_sentence,
    moulton_factors,
    status_of_effects,
    worst_factor_by_term,
)
from glmcore.diagnosis.finding import Finding, PendingTest, Remedy, rounded
from glmcore.diagnosis.group_anova import GroupAnova, GroupTests
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.model_layout import variables_of_grouping
from glmcore.diagnosis.policy.thresholds import ALIKE_IN_GROUPS, ENOUGH_TO_CLUSTER, NARROW_OVERALL_LEVEL
from glmcore.diagnosis.remedies import random_terms_remedy, takes_random_terms
from glmcore.diagnosis.study_phrases import group_title
from glmcore.errors import counted, listing
from glmcore.formula.random_terms import RandomTerm
from glmcore.formula.syntax import Name
from glmcore.proposals.groupings import (
    FEWEST_GROUPS,
    CandidateGrouping,
    repeating_columns,
    subdivision,
    widest_first,
)
from glmcore.study import GROUPS, Fact
from glmcore.support.arrays import is_constant_within

MOST_TESTED = 2
CLEAN = Finding("dependence", "ok", "", title="Grouped rows", plot="groups")


def grouping_test(inputs: CheckInputs) -> tuple[list[CandidateGrouping], PendingTest | None]:
    """The groupings that were looked at, with the likeliest first, and its test."""
    tests, passed_over = GroupTests(inputs), set()
    looks = tests.quick(_candidates(inputs, tests.known))
    tested: list[GroupAnova] = []
    for look in looks:
        if len(tested) == MOST_TESTED or (tested and look.p_value > 0.5):
            break
        if not look.labels.is_label:
            passed_over.add(look.labels)
        elif exact := tests.exact(look):
            tested.append(exact)
    if not tested:
        return [], None
    best = max(tested, key=lambda anova: anova.evidence)
    clean = replace(CLEAN, columns=best.labels.columns[-1:])
    seen = list(dict.fromkeys([best.labels, *(look.labels for look in looks if look.labels not in passed_over)]))
    p_value, title = min(best.p_value * len(seen), 1), group_title(inputs.model.labels, best.labels.columns)
    return seen, PendingTest(
        p_value, clean, lambda: _describe_fault(inputs, clean, best, len(seen)), f"groups in {title}"
    )


def _candidates(inputs: CheckInputs, known: list[CandidateGrouping]) -> Iterator[CandidateGrouping]:
    """The columns that could mark groups, and those whose labels could be used again within the known groups."""
    columns = list(repeating_columns(inputs.layout, inputs.total, fewest=2 if known else FEWEST_GROUPS))
    yield from (each for each in columns if each.labelled >= FEWEST_GROUPS)
    for outer in {each.name: each for each in known if len(each.columns) == 1}.values():
        pairs = (widest_first(outer, each) for each in columns if each.could_be_reused)
        yield from filter(None, (subdivision([wide], narrow) for wide, narrow in pairs))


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
    if labels.labelled >= ENOUGH_TO_CLUSTER and remedies[-1].spec.cluster and not inputs.spec.cluster:
        # The groups' totals also show slopes that differ between them, which the theory leaves out.
        quick = replace(remedies[-1], spec=replace(remedies[-1].spec, covariance="HC1"))
        if (seen := error_ratios_after(inputs, quick)) is not None:
            shown = worst_factor_by_term(inputs, seen)
    status, overall = status_of_effects(factors), factors.get("", 1)
    if status == "remark" and (overall > NARROW_OVERALL_LEVEL or anova.correlation > ALIKE_IN_GROUPS):
        status = "warning"
    if -np.inf < inputs.refits.aic_saving(remedies[0].spec) <= 0:
        status = "remark"  # the likelihood does not bear the test out
    title = group_title(inputs.model.labels, labels.columns)
    cause = f"Rows with the same {title} are alike (correlation {rounded(anova.correlation)})."
    evidence = anova.evidence - 2 * np.log(tries)
    clean = replace(clean, remedies=remedies, evidence=evidence, premise=Fact(GROUPS, labels.name))
    if any(factors) and not labels.is_designed:
        question = f"Are its {labels.labelled} levels a sample of groups, or is it a predictor that the model lacks?"
        return replace(
            clean,
            status="remark",
            title="Column left out",
            message=f"{cause} {question}",
            advice="Allow for them as groups in the first case, and add the column in the second.",
        )
    advice = f"Allow for the groups that {title} marks."
    return replace(clean, status=status, message=f"{cause} {intervals_sentence(shown)}", advice=advice)
