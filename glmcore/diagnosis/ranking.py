"""From many tests to one verdict: which findings stand, which is the cause, and which are its symptoms."""

from dataclasses import replace

from glmcore.diagnosis.finding import STATUSES, Finding, Trial

FALSE_ALARMS = 0.05
ONCE_FAULTY = 0.015  # a model that has failed one test is no longer presumed healthy
DECISIVE = 1e-4

BLOCKING = ("convergence", "separation")
OF_THE_MEAN = ("linearity", "interaction", "link", "proportional_odds")
OF_THE_SPREAD = ("dispersion", "zeros", "variance", "distribution", "outliers")
SYMPTOMS = dict.fromkeys(OF_THE_MEAN, (*OF_THE_MEAN, *OF_THE_SPREAD, "dependence")) | {
    "separation": ("collinearity", "convergence"),
    "outliers": (*OF_THE_MEAN, *OF_THE_SPREAD),
    "zeros": OF_THE_SPREAD,
    "dispersion": OF_THE_SPREAD,
    "variance": ("distribution", "outliers", "dispersion", "zeros"),
    "distribution": ("outliers", "variance"),
    "dependence": ("dispersion", "zeros"),
}


def ranked(results: list[Trial | Finding]) -> list[Finding]:
    """The tests share the chance of a false alarm equally."""
    level = FALSE_ALARMS / max(sum(isinstance(result, Trial) for result in results), 1)
    is_faulty = any(isinstance(result, Trial) and result.p_value < level for result in results)
    shown = max(level, ONCE_FAULTY) if is_faulty else level
    found = [_judged(result, shown) if isinstance(result, Trial) else result for result in results]
    faults = [finding for finding in found if finding.status != "ok"]
    faults.sort(key=lambda f: (f.check not in BLOCKING, f.p_value >= level, -f.evidence))
    if not faults:
        return found
    first = _cause(faults)
    rest = [replace(f, symptom=_explains(first, f)) for f in faults if f is not first]
    # A cause answers for the harm that its symptoms do.
    status = max([first.status, *(f.status for f in rest if f.symptom and f.check == "dispersion")], key=STATUSES.index)
    rest.sort(key=lambda f: (f.symptom, f.status == "remark"))
    return [replace(first, status=status), *rest, *(f for f in found if f.status == "ok")]


def _judged(trial: Trial, level: float) -> Finding:
    finding = trial.fault() if trial.p_value < level else trial.clean
    if level <= trial.p_value < FALSE_ALARMS:
        finding = replace(finding, message="There is a hint of a fault, but among this many checks it may be chance.")
    return replace(finding, p_value=trial.p_value)


def _cause(faults: list[Finding]) -> Finding:
    first = faults[0]
    if first.check in OF_THE_SPREAD:
        # A looser variance soaks up any misfit of the mean, so it gains much even when it is not the cause. The
        # tests of the mean allow for the spread, so one that still fails decisively is to be put right first.
        deeper = [f for f in faults if f.check in (*OF_THE_MEAN, "dependence") and f.status != "remark"]
        # Not so the zeros' remedy, which gains from the zeros alone.
        floor = first.evidence / 2 if first.check == "zeros" else 0
        if any(f.p_value < DECISIVE and f.evidence > floor for f in deeper):
            first = next(f for f in deeper if f.p_value < 10 * DECISIVE)
    if first.status == "remark":
        weightier = (f for f in faults if f.status != "remark" and not f.p_value > DECISIVE)
        return next((f for f in weightier if not _explains(first, f)), first)
    return first


def _explains(cause: Finding, other: Finding) -> bool:
    return other.check in SYMPTOMS.get(cause.check, ()) and (
        cause.check in BLOCKING or cause.evidence > other.evidence / 2
    )
