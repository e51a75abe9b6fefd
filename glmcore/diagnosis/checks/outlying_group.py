"""In a mixed model, does one group lie further from the others than the furthest of so many should?"""

from dataclasses import replace

import numpy as np
from scipy import special

from glmcore.design.groups import Groups
from glmcore.diagnosis.finding import Finding, PendingTest, at_most_100, gravest, interval_error, rounded
from glmcore.diagnosis.inputs.mixed import MixedInputs
from glmcore.diagnosis.policy.thresholds import MOVED_BY_A_GROUP, WIDENED_BY_A_GROUP
from glmcore.diagnosis.remedies import formula_remedy
from glmcore.diagnosis.score_tests import log_evidence
from glmcore.formula.editing import with_terms
from glmcore.formula.syntax import Constant, call
from glmcore.formula.values import Factor

FEWEST_GROUPS = 8


def furthest_group_test(inputs: MixedInputs, clean: Finding) -> PendingTest | None:
    groupings = [groups for groups in inputs.model.random_effects.groupings if FEWEST_GROUPS <= groups.count < inputs.n]
    if not groupings:
        return None
    furthest = [(*_grubbs_test(inputs, groups), groups) for groups in groupings]
    p_value, level, t, groups = min(furthest, key=lambda found: found[0])
    suspicion = f"an outlying group, {inputs.model.labels.of_term(groups.name)} {groups.label(level)}"
    return PendingTest(
        min(p_value * len(groupings), 1), clean, lambda: _describe_fault(inputs, clean, groups, level, t), suspicion
    )


def _grubbs_test(inputs: MixedInputs, groups: Groups) -> tuple[float, int, float]:
    """The p-value, code and t of the furthest group (Grubbs, 1969). Counts' scatter is floored near the model's."""
    effects = inputs.group_residuals(groups.codes)
    others = np.delete(effects, level := int(np.abs(effects).argmax()))
    spread = max(others.std(ddof=1), 0.7 * inputs.family.discrete)
    t = (effects[level] - others.mean()) / (spread * np.sqrt(1 + 1 / len(others)))
    return float(np.nan_to_num(2 * special.stdtr(len(others) - 1, -abs(t)) * groups.count, nan=1)), level, float(t)


def _literal(inputs: MixedInputs, column: str, label: str) -> str | float:
    """A group's label as a formula must write it: a number, or text for a level or a date."""
    try:
        return label if isinstance(inputs.column(column), Factor) else float(label)
    except ValueError:
        return label


def _describe_fault(inputs: MixedInputs, clean: Finding, groups: Groups, level: int, t: float) -> Finding:
    model, name, label = inputs.model, inputs.model.labels.of_term(groups.name), groups.label(level)
    remedies, moved, widening, gain = [], 0.0, 1.0, -groups.count * np.log1p(-(t**2) / (t**2 + groups.count))
    if len(groups.columns) == 1:
        value = Constant(_literal(inputs, groups.columns[0], label))
        apart = with_terms(
            inputs.formula, [*inputs.formula.terms, (call("I", call("==", groups.variables[0], value)),)]
        )
        remedies.append(formula_remedy(inputs, f"Give {name} {label} a term of its own", apart, inputs.sides[0]))
        if other := inputs.refits.of(remedies[0].spec):
            places = {coefficient.name: j for j, coefficient in enumerate(other.coefficients)}
            own = [j for j, c in enumerate(model.coefficients) if model.fit.finite[j] and c.name in places]
            theirs = [places[model.coefficients[j].name] for j in own]
            errors = other.errors.uncertainty.errors[theirs]
            moved = np.nanmax(np.abs(model.fit.estimates[own] - other.fit.estimates[theirs]) / errors, initial=0)
            widening = np.nanmax(model.errors.uncertainty.errors[own] / errors, initial=1)
            gain = np.fmax(inputs.refits.gain(remedies[0].spec), gain)
    status = gravest(MOVED_BY_A_GROUP.status(moved), WIDENED_BY_A_GROUP.status(widening))
    effect = (
        "Its pull on the estimates was not measured."
        if not remedies
        else "It changes the estimates little."
        if status == "remark"
        else f"It moves an estimate by {rounded(moved)} standard errors."
        if moved >= MOVED_BY_A_GROUP.warning
        else f"It makes some intervals {interval_error(1 / widening)}."
    )
    distance = at_most_100(abs(t))
    return replace(
        clean,
        status=status,
        title="Outlying group",
        message=f"{name} {label} lies {distance} standard deviations {'above' if t > 0 else 'below'} the other groups. "
        + effect,
        advice="Find out what sets it apart. A term of its own keeps its rows, but out of the groups' spread.",
        remedies=tuple(remedies),
        columns=tuple(groups.columns),
        evidence=log_evidence(gain, 1, groups.count),
    )
