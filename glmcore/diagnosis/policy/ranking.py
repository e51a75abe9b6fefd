"""From many tests to one verdict: which findings stand, which is the cause, and which are its symptoms."""

from dataclasses import replace

from glmcore.diagnosis.finding import Finding, PendingTest
from glmcore.diagnosis.policy.thresholds import (
    ALMOST_ALL,
    BENEATH_THE_GROUPS,
    BENEATH_THE_SPREAD,
    DECISIVE,
    FALSE_ALARMS,
    MOST,
    MOST_ROWS_BLAMED,
    ONCE_FAULTY,
)

BLOCKING = ("convergence", "separation", "codes", "limits")
OF_THE_MEAN = ("linearity", "interaction", "link", "proportional_odds", "proportional_hazards")
OF_THE_SPREAD = ("dispersion", "zeros", "variance", "distribution", "outliers")
OF_THE_TAILS = ("distribution", "outliers")
OF_RELATED_ROWS = ("dependence", "serial", "random_slopes")
SYMPTOMS = dict.fromkeys(OF_THE_MEAN, (*OF_THE_MEAN, *OF_THE_SPREAD, *OF_RELATED_ROWS)) | {
    "separation": ("collinearity", "convergence"),
    "codes": (*OF_THE_MEAN, *OF_THE_SPREAD, *OF_RELATED_ROWS),
    "missing": (*OF_THE_MEAN, *OF_THE_SPREAD, "random_slopes"),
    "limits": (*OF_THE_MEAN, *OF_THE_SPREAD),
    "outliers": (*OF_THE_MEAN, *OF_THE_SPREAD),
    "zeros": OF_THE_SPREAD,
    "dispersion": OF_THE_SPREAD,
    "variance": ("distribution", "outliers", "dispersion", "zeros"),
    "distribution": ("outliers", "variance"),
    "dependence": ("dispersion", "zeros"),
    "serial": (*OF_THE_SPREAD, "random_slopes"),
    "random_slopes": (*OF_THE_SPREAD, "interaction", "serial"),
}


def rank_findings(results: list[PendingTest | Finding]) -> tuple[list[Finding], list[Finding]]:
    """The faults, with their cause first, and the other findings. The tests share the chance of a false alarm."""
    level = FALSE_ALARMS / max(sum(isinstance(result, PendingTest) for result in results), 1)
    is_faulty = any(isinstance(result, PendingTest) and result.p_value < level for result in results)
    shown = max(level, ONCE_FAULTY) if is_faulty else level
    found = [_finding_at_level(result, shown) if isinstance(result, PendingTest) else result for result in results]
    faults = [finding for finding in found if finding.status != "ok"]
    harmful = {result.clean.check for result in results if isinstance(result, PendingTest) and result.is_harmful}
    doubtful = {fault.check for fault in faults if fault.p_value >= level} - harmful
    faults.sort(key=lambda f: (f.check not in BLOCKING, f.check in doubtful, -f.evidence))
    sure = [fault for fault in faults if fault.check not in doubtful]
    if all(fault.status == "remark" for fault in sure):  # which is no reason to urge what only nearly failed
        faults = [replace(fault, status="remark") for fault in faults]
        sure = faults[: len(sure)]
    return led_by(_likeliest_cause(sure), faults) if faults else [], [
        finding for finding in found if finding.status == "ok"
    ]


def led_by(first: Finding, faults: list[Finding]) -> list[Finding]:
    """The faults with `first` at the head, in place of its own check's finding, and its symptoms marked."""
    rest = [replace(f, symptom=_can_cause(first, f)) for f in faults if f.check != first.check]
    rest.sort(key=lambda f: (f.symptom, f.status == "remark"))
    # A cause answers for the harm that its symptoms do.
    worst = max([first, *(f for f in rest if f.symptom and f.check == "dispersion")], key=lambda f: f.harm)
    if worst.status == "remark":
        if warning := next((f for f in rest if f.status != "remark" and not f.symptom), None):
            return led_by(warning, [first, *rest])
        rest = [replace(f, status="remark") for f in rest]  # the symptoms of what does no harm
    return [replace(first, status=worst.status, symptom=False), *rest]


def _finding_at_level(test: PendingTest, level: float) -> Finding:
    has_failed = test.p_value < level or test.is_harmful
    finding = replace(test.fault() if has_failed else test.clean, p_value=test.p_value)
    if not has_failed and test.p_value < FALSE_ALARMS:
        message = f"There is a hint of {test.suspicion}, but among this many checks it may be chance."
        return replace(finding, message=message, hint=test.suspicion)
    return finding


def _likeliest_cause(faults: list[Finding]) -> Finding:
    """The fault that best accounts for the others, which are given in order of evidence."""
    first = faults[0]
    if first.check in BLOCKING:
        return first
    if first.check == "distribution":  # where most of it is a few gross errors, to name those says more
        gross = (f for f in faults if 0 < len(f.rows) <= MOST_ROWS_BLAMED and f.status == "serious")
        first = next((f for f in gross if f.evidence > MOST * first.evidence), first)
    if first.check == "interaction":  # between related predictors it can mimic a curve, which is the simpler account
        first = next((f for f in faults if f.check == "linearity" and f.evidence > ALMOST_ALL * first.evidence), first)
    if first.status == "remark":
        # A few far rows can pass for long tails. But a bend that is too small to matter causes nothing that does.
        weightier = [f for f in faults if f.harm > 1 and not _can_cause(first, f)]
        if not weightier:
            return first
        faults, first = weightier, weightier[0]
    if first.check in OF_THE_SPREAD:
        first = next((f for f in faults if _leads_the_spread(f, first)), first)
    return next((f for f in faults if _undermines(f, first)), first)


def _leads_the_spread(fault: Finding, spread: Finding) -> bool:
    """Whether a fault of the mean, or of related rows, should go ahead of a fault of the spread.

    The tests of the mean allow for the spread. One that fails decisively goes first, unless it does far less harm.
    """
    is_decisive = fault.check in OF_RELATED_ROWS or (fault.check in OF_THE_MEAN and fault.p_value < DECISIVE)
    if fault.status == "remark" or not is_decisive:
        return False
    if spread.check == "zeros":  # whose remedy gains from the zeros alone
        return fault.evidence > MOST * spread.evidence
    return fault.harm >= spread.harm or fault.evidence > BENEATH_THE_SPREAD * spread.evidence


def _undermines(fault: Finding, other: Finding) -> bool:
    """Whether a fault voids the other's test, which takes the rows to be independent and to be many."""
    if fault.status == "remark":
        return False
    if fault.check == "overfitting":
        return other.check != "collinearity"
    if fault.check == "missing":  # rows that are lost by their response bend the mean and thin the spread
        return other.check in SYMPTOMS["missing"] and fault.evidence > BENEATH_THE_GROUPS * other.evidence
    if fault.check != "dependence":
        return False
    if other.check in (*OF_THE_MEAN, "outliers", "random_slopes"):
        # Groups take up any misfit in a predictor that is the same throughout each, but spend more on it.
        return fault.p_value <= other.p_value and fault.evidence > BENEATH_THE_GROUPS * other.evidence
    return other.check != "overfitting"


def _can_cause(cause: Finding, other: Finding) -> bool:
    # What does no harm cannot be behind what does, unless it only looks like harm: far rows, or a long tail.
    is_apparent = cause.check == "outliers" or (cause.check in OF_THE_SPREAD and other.check in OF_THE_TAILS)
    if cause.status == "remark" and other.status != "remark" and not is_apparent:
        return False
    is_strong_enough = cause.check in BLOCKING or cause.evidence > MOST * other.evidence
    return other.check in SYMPTOMS.get(cause.check, ()) and is_strong_enough
