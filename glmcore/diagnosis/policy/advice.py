"""From ranked faults to advice that holds: rows before curves, the scale in one step, and only remedies that work."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from glmcore.diagnosis.allowance import keeps_to
from glmcore.diagnosis.battery import OF_RESIDUALS, run_one_check
from glmcore.diagnosis.checks import outliers, overfitting
from glmcore.diagnosis.finding import Finding, PendingTest, Remedy, gravest
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.policy.for_the_effect import judged_by_effect
from glmcore.diagnosis.policy.log_scale import best_log_scale
from glmcore.diagnosis.policy.ranking import BLOCKING, OF_THE_MEAN, led_by
from glmcore.diagnosis.policy.thresholds import (
    BEYOND_DOUBT,
    FAILS_ALONE,
    MOST,
    MOST_ROWS_BLAMED,
    ONCE_FAULTY,
    SCALE_SAVING_PER_ROW,
    SCALE_SHARE_OF_BEST_CURE,
)
from glmcore.diagnosis.refitting import MANY_ROWS, Refits
from glmcore.errors import listing
from glmcore.formula.syntax import names_in
from glmcore.models.model import Model
from glmcore.models.spec import rows_with_labels
from glmcore.study import NO_STUDY, Study

OF_THE_SCALE = ("linearity", "interaction", "link", "variance", "distribution", "outliers")
OF_THE_FAMILY = ("dispersion", "variance", "distribution")
SIGNS = {
    "linearity": "a curve",
    "interaction": "an interaction",
    "link": "a wrong link",
    "proportional_odds": "unequal slopes",
    "proportional_hazards": "a changing hazard ratio",
    "variance": "uneven spread",
}
NO_REMEDY = "Nothing that was tried puts this right, so read the results with it in mind."


def with_advice(model: Model, inputs: CheckInputs | None, faults: list[Finding], brief: bool) -> list[Finding]:
    """The faults in their final order, each with the remedies that work.

    With `brief`, only the first fault's first two remedies are sought, and none for a remark.
    """
    if not faults:
        return []
    refits, study = (Refits(model), NO_STUDY) if inputs is None else (inputs.refits, inputs.study)
    if inputs is not None:
        faults = _led_by_better_covariance(inputs, faults)
        faults = _without_false_outliers(inputs, faults)
        rescaled = _led_by_log_scale(inputs, faults)
        faults = rescaled or judged_by_effect(inputs, _led_by_outliers(inputs, faults) or faults)
    first, *rest = faults
    first = _with_working_remedies(refits, study, first, None if not brief else 0 if first.status == "remark" else 2)
    is_stuck = not first.remedies and first.status != "remark" and first.check not in (*BLOCKING, "overfitting")
    rest = [
        _with_working_remedies(refits, study, f) if is_stuck or not brief else replace(f, remedies=()) for f in rest
    ]
    # The button beside a title must be that finding's own, so the one that can be mended takes the lead.
    curable = (f for f in rest if f.remedies and f.status != "remark" and not (f.symptom and f.check == "dependence"))
    if is_stuck and (following := next(curable, None)):
        return led_by(following, [first, *rest])
    return [first, *rest]


def _led_by_better_covariance(inputs: CheckInputs, faults: list[Finding]) -> list[Finding]:
    """The faults, led by whichever of serial correlation and random slopes has the remedy that fits better.

    Each makes rows that are close in time alike, so the test of one often fails for the other.
    """
    rivals = [fault for fault in faults if fault.check in ("serial", "random_slopes") and fault.remedies]
    if len(rivals) < 2 or faults[0] is not rivals[0]:
        return faults
    savings = [inputs.refits.aic_saving(fault.remedies[0].spec) for fault in rivals]
    if savings[1] > savings[0] or (np.isnan(savings[0]) and savings[1] > rivals[0].evidence * MOST):
        return led_by(
            replace(rivals[1], status=gravest(rivals[0].status, rivals[1].status), evidence=rivals[0].evidence), faults
        )
    return faults


def _without_false_outliers(inputs: CheckInputs, faults: list[Finding]) -> list[Finding]:
    """The faults, less rows that are far out only by a spread or a shape that robust errors have already given up."""
    found = next((fault for fault in faults if fault.check == "outliers" and fault.rows), None)
    if found is None or not inputs.spec.covariance or inputs.spec.cluster or inputs.spec.covariance == "HAC":
        return faults
    is_gross = found.status == "serious" and len(found.rows) <= MOST_ROWS_BLAMED  # which would fail those tests alone
    plain = inputs.model.with_errors()
    if is_gross or all(_p_value(run_one_check(plain, name)) > ONCE_FAULTY for name in OF_THE_FAMILY):
        return faults
    message = "Some rows lie far from the fit, but only by a spread that the robust errors no longer assume."
    remark = replace(found, status="remark", title="Far rows", message=message, advice="", remedies=(), evidence=0)
    others = [fault for fault in faults if fault is not found]
    return led_by(others[0], [*others, remark]) if others else [remark]


def _led_by_log_scale(inputs: CheckInputs, faults: list[Finding]) -> list[Finding] | None:
    """The faults, led by a change to a log scale if that cures several at once. One by one they end in a tangle."""
    first, signs = faults[0], [fault for fault in faults if fault.check in OF_THE_SCALE]
    if first.check not in OF_THE_SCALE:
        return None
    if not (found := best_log_scale(inputs, SCALE_SAVING_PER_ROW * inputs.total)):
        return None
    remedy, logged = found
    saving = inputs.refits.aic_saving(remedy.spec)
    greater = (sign for sign in signs if SCALE_SHARE_OF_BEST_CURE * sign.evidence > saving)
    if any(any(_working(inputs.refits, inputs.study, sign, sign.remedies)) for sign in greater):
        return None
    if not any(_working(inputs.refits, inputs.study, first, [remedy])):
        return None
    # A log shrinks a gross error, and gains much by that alone.
    rescaled = first.rows and (inputs.refits.of(remedy.spec) or inputs.model)
    if rescaled and _p_value(run_one_check(rescaled, first.check)) < BEYOND_DOUBT:
        return None
    others = (other for other in first.remedies if other.spec != remedy.spec)
    sign = first.message.partition(". ")[0]
    first = replace(
        first,
        status=gravest("warning", *(each.status for each in signs)),
        title="Wrong scale",
        message=f"{sign}. The model fits much better with {listing(logged)} on a log scale.",
        advice=f"Change the scale, which takes {saving:,.0f} off the AIC."
        if inputs.refits.scale == 1
        else "Change the scale.",
        remedies=(remedy, *others),
        evidence=max(first.evidence, saving),
    )
    return [first, *(replace(fault, symptom=fault.symptom or fault in signs) for fault in faults[1:])]


def _led_by_outliers(inputs: CheckInputs, faults: list[Finding]) -> list[Finding] | None:
    """The faults, led by a few unusual rows if the first fault goes away without them."""
    first = faults[0]
    if first.check not in SIGNS or not inputs.has_labels:
        return None
    if inputs.is_table or inputs.total > inputs.n or inputs.response.trials is not None:
        return None  # a row that sums up many cases is no slip of the pen
    named = next((fault.rows for fault in faults if fault.check == "outliers"), ())
    suspects = outliers.most_influential_rows(inputs, named)
    if len(suspects) and _shows_without(inputs, first, inputs.labels(suspects)):
        return None
    for count in range(1, len(suspects) + 1):
        rows = suspects[:count]
        other = inputs.refits.of(replace(inputs.spec, without=inputs.spec.without + inputs.labels(rows)))
        if other is not None and _p_value(run_one_check(other, first.check)) > 2 * ONCE_FAULTY:
            blamed = outliers.finding_for_rows(inputs, rows)
            gone = f"Without {'it' if count == 1 else 'them'} there is no sign of {_fault_phrase(inputs.model, first)}."
            blamed = replace(blamed, message=f"{blamed.message} {gone}", p_value=first.p_value)
            return led_by(replace(blamed, evidence=max(blamed.evidence, first.evidence)), faults)
    return None


def _shows_without(inputs: CheckInputs, fault: Finding, labels: tuple[str, ...]) -> bool:
    """Whether a long table's sample lacks these rows and shows the fault all the same, which spares a whole refit."""
    if (sample := inputs.refits.sample) is inputs.refits or rows_with_labels(sample.model.frame.index, labels).any():
        return False
    return _p_value(run_one_check(sample.model, fault.check)) < FAILS_ALONE


def _fault_phrase(model: Model, fault: Finding) -> str:
    where = f" in {listing(model.labels.titles(fault.columns))}" if fault.check in OF_THE_MEAN and fault.columns else ""
    return SIGNS[fault.check] + where


def _p_value(result: PendingTest | Finding | None) -> float:
    return result.p_value if isinstance(result, PendingTest) else 1.0


def _with_working_remedies(refits: Refits, study: Study, fault: Finding, most: int | None = None) -> Finding:
    remedies = fault.remedies if most == 0 else _clearing_first(refits, fault)
    working = tuple(itertools.islice(_working(refits, study, fault, remedies), most))
    if most == 0 or working[:1] == fault.remedies[:1]:
        return replace(fault, remedies=working)
    # The advice spoke of the remedy that failed.
    fallback = f"{working[0].label}." if working else "" if fault.status == "remark" else NO_REMEDY
    keeps_advice = fault.check == "outliers" or not (working or fault.check in (*OF_RESIDUALS, "convergence"))
    return replace(fault, remedies=working, advice=fault.advice if keeps_advice else fallback)


def _clearing_first(refits: Refits, fault: Finding) -> tuple[Remedy, ...]:
    """The remedies of a curve, led by the first that leaves none behind, so that one press is enough."""
    if fault.check != "linearity" or fault.status == "remark" or len(fault.remedies) < 2 or refits.model.n > MANY_ROWS:
        return fault.remedies
    for remedy in fault.remedies:
        if (new := refits.of(remedy.spec)) is None:
            continue
        after = run_one_check(new, fault.check)
        if not (
            isinstance(after, PendingTest)
            and after.p_value < FAILS_ALONE
            and after.clean.columns == fault.columns
            and after.fault().status != "remark"
        ):
            return tuple(dict.fromkeys([remedy, *fault.remedies]))
    return fault.remedies


def _working(refits: Refits, study: Study, fault: Finding, remedies: Iterable[Remedy]) -> Iterator[Remedy]:
    """The remedies that work. In a long table most are tried on its sample, against the fault as that shows it."""
    sampled = None
    for remedy in remedies:
        needs_all_rows = fault.rows or fault.check not in OF_RESIDUALS or refits.changes_only_errors(remedy.spec)
        if needs_all_rows or refits.sample is refits:
            works = _remedy_works(refits, study, fault, remedy)
        else:
            if sampled is None:
                there = _p_value(run_one_check(refits.sample.model, fault.check))
                sampled = replace(fault, p_value=there, evidence=fault.evidence / refits.scale)
            works = _remedy_works(refits.sample, study, sampled, remedy)
        if works:
            yield remedy


def _remedy_works(refits: Refits, study: Study, fault: Finding, remedy: Remedy) -> bool:
    """Whether a remedy gives estimates, keeps what the model needs, and eases its fault.

    A change to the likelihood must also lower the AIC, which is what keeps the advice from going round in a circle.
    """
    old, spec = refits.model, remedy.spec
    if spec.missing:  # to fill the gaps takes many fits, and their check has ruled out what would stop it
        return True
    if (new := refits.of(spec)) is None or spec == old.spec:
        return False
    # A model with a coefficient for every row has no effect left to report, unless each row is of many trials.
    is_saturated = new.n <= len(new.coefficients) and new.response.trials is None
    if not keeps_to(study, old, new) or (study.effects and is_saturated):
        return False
    if refits.changes_only_errors(spec):
        # Such errors fail only for want of rows or clusters, and on many rows CR2's cost more than a fit.
        return old.n > MANY_ROWS or bool(np.isfinite(new.errors.uncertainty.errors[new.fit.finite]).any())
    if new.fit.infinite.sum() > (old.fit.infinite.sum() if old.converged and fault.check != "separation" else 0):
        return False
    if _loses_a_needed_column(refits, new):
        return False
    if fault.check not in OF_RESIDUALS:
        return True
    if new.fit.aliased.sum() > old.fit.aliased.sum() and fault.check != "interaction":
        return False
    if len(new.coefficients) > len(old.coefficients) and overfitting.is_overfitted(new):
        return False
    if (saving := refits.aic_saving(spec)) <= 0:
        return False
    if fault.rows and new.family.discrete and new.n == old.n:  # unlike Student's t, it would still be pulled by them
        return _p_value(run_one_check(new, fault.check)) > BEYOND_DOUBT
    return saving > MOST * fault.evidence or _fault_is_eased(fault, run_one_check(new, fault.check))


def _loses_a_needed_column(refits: Refits, new: Model) -> bool:
    if set(new.design.formula.names) >= set(names_in(*refits.model.design.formula.all_variables)):
        return False
    df, loss = -refits.added_parameters(new.spec), -refits.gain(new.spec)
    return bool(special.chdtrc(max(df, 1), max(loss, 0)) < BEYOND_DOUBT)


def _fault_is_eased(fault: Finding, after: PendingTest | Finding | None) -> bool:
    if not isinstance(after, PendingTest):
        return True
    has_moved_on = fault.check in ("linearity", "interaction", "dependence", "proportional_hazards") and (
        set(after.clean.columns) != set(fault.columns)
    )
    return has_moved_on or not after.p_value <= min(ONCE_FAULTY, np.sqrt(fault.p_value))
