"""Advice for the effect in question: a fault matters by what it does to that effect, and a cure keeps its meaning."""

from dataclasses import replace

from glmcore.diagnosis.effect_change import EffectChanges, effects_in_question
from glmcore.diagnosis.finding import Finding, Remedy
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.policy.ranking import OF_THE_MEAN, OF_THE_SPREAD, led_by
from glmcore.diagnosis.policy.thresholds import ANOTHER_MEANING, MOST_ROWS_BLAMED
from glmcore.diagnosis.refitting import MANY_ROWS
from glmcore.diagnosis.remedies import robust_error_remedies
from glmcore.diagnosis.score_tests import HARMLESS
from glmcore.errors import listing
from glmcore.families import FAMILIES, Trait

# A missed curve or a wrong link is not among them: the paper would show it, and adjusting for a column takes its shape.
_MAY_BE_HARMLESS = (
    "interaction",
    "proportional_odds",
    "proportional_hazards",
    "variance",
    "distribution",
    "outliers",
    "serial",
    "random_slopes",
)


def judged_by_effect(inputs: CheckInputs, faults: list[Finding]) -> list[Finding]:
    """The faults, led by the first that bears on an effect in question. Those that came before it are remarks."""
    if not (effects := effects_in_question(inputs.model, inputs.study)):
        return faults
    if faults[0].status == "remark":
        return _led_by_hidden_interaction(inputs, faults, effects)
    changes, harmless = EffectChanges(inputs.model, inputs.study), []
    for place, fault in enumerate(faults):
        if fault.status == "remark":
            harmless.append(fault)
        elif _leaves_alone(inputs, changes, fault):
            named = listing(inputs.model.labels.titles(effects), 3)
            message = f"{fault.message} Putting it right would leave the effect of {named} much as it is."
            harmless.append(replace(fault, status="remark", message=message))
        else:
            first, rest = _keeping_the_meaning(inputs, changes, fault), faults[place + 1 :]
            return led_by(first, [*rest, *harmless]) if place else [first, *rest]
    return harmless


def _led_by_hidden_interaction(inputs: CheckInputs, faults: list[Finding], effects: list[str]) -> list[Finding]:
    """The remarks, led by an interaction that moves the answer. Random slopes can hide one from the fitted values."""
    found = next((f for f in faults if f.check == "interaction" and not set(f.columns).isdisjoint(effects)), None)
    if found is None or not found.remedies or (other := inputs.refits.of(found.remedies[0].spec)) is None:
        return faults
    changes = EffectChanges(inputs.model, inputs.study).under(other)
    if not (moved := next((each for each in changes if each.shift > ANOTHER_MEANING), None)):
        return faults
    cause, named = found.message.removesuffix(HARMLESS).strip(), inputs.model.labels.title(moved.column)
    message = f"{cause} Leaving that out distorts the effect of {named}."
    return led_by(replace(found, status="warning", message=message), faults)


def _leaves_alone(inputs: CheckInputs, changes: EffectChanges, fault: Finding) -> bool:
    is_elsewhere = set(fault.columns).isdisjoint(inputs.study.effects)
    if fault.check == "collinearity":
        return is_elsewhere
    # The shape of the effect itself is part of the answer.
    if (
        fault.status == "serious"
        or fault.check not in _MAY_BE_HARMLESS
        or (fault.check in OF_THE_MEAN and not is_elsewhere)
    ):
        return False
    if inputs.n > MANY_ROWS and fault.symptom:
        return False
    other = next(filter(None, (inputs.refits.of(remedy.spec) for remedy in fault.remedies)), None)
    found = changes.under(other) if other else []
    return bool(found) and all(change.is_slight for change in found)


def _keeping_the_meaning(inputs: CheckInputs, changes: EffectChanges, fault: Finding) -> Finding:
    """The fault with robust errors first, if its own first remedy would weigh rows anew and so move the effect."""
    is_gross = fault.status == "serious" and 0 < len(fault.rows) <= MOST_ROWS_BLAMED
    if fault.check not in OF_THE_SPREAD or is_gross or not fault.remedies or not _reweighs(inputs, fault.remedies[0]):
        return fault
    other, robust = inputs.refits.of(fault.remedies[0].spec), robust_error_remedies(inputs)
    if not (other and robust and any(change.shift > ANOTHER_MEANING for change in changes.under(other))):
        return fault
    advice = "Use robust errors, which keep the effect a difference in means. Weighing the rows anew would change it."
    return replace(fault, remedies=tuple(dict.fromkeys([*robust, *fault.remedies])), advice=advice)


def _reweighs(inputs: CheckInputs, remedy: Remedy) -> bool:
    is_long_tailed = Trait.LONG_TAILED in FAMILIES[remedy.spec.family].traits & ~inputs.family.traits
    return is_long_tailed or remedy.spec.dispersion != inputs.spec.dispersion
