"""Run the checks that apply to a model, and say what they come to."""

from dataclasses import replace

import numpy as np
import pandas as pd

from glmcore.diagnosis.battery import run_checks
from glmcore.diagnosis.checks import dispersion, missing, overfitting
from glmcore.diagnosis.checks import study as study_check
from glmcore.diagnosis.finding import Finding
from glmcore.diagnosis.frequency_tables import by_case, with_weights_of
from glmcore.diagnosis.imputed_sets import confirmed, with_filling_of
from glmcore.diagnosis.inputs import inputs_of
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.model_layout import study_of
from glmcore.diagnosis.penalised import penalised_findings
from glmcore.diagnosis.policy.advice import with_advice
from glmcore.diagnosis.policy.ranking import rank_findings
from glmcore.diagnosis.policy.thresholds import DETECTABLE, FAINT_POWER, FEW_EVENTS
from glmcore.diagnosis.refitting import MANY_ROWS
from glmcore.diagnosis.study_phrases import premises
from glmcore.errors import counted, upper_first
from glmcore.models.model import Model
from glmcore.study import NO_STUDY, Study


@np.errstate(all="ignore")
def findings(model: Model, brief: bool = False, study: Study = NO_STUDY) -> list[Finding]:
    """Every check that applies, with the fault to put right first at the head.

    Each remedy has been tried, which takes a fit. With `brief`, or many rows, only the first warning has any.
    """
    # A label is written for the middle of a sentence. A column's own name is left as it is.
    labelled = tuple(model.labels.title(each.column) for each in model.labels.columns if each.title)
    found = (penalised_findings if model.penalty else _ranked_findings)(model, brief, study_of(model, study))
    return [replace(f, message=upper_first(f.message)) if f.message.startswith(labelled) else f for f in found]


def _ranked_findings(model: Model, brief: bool, study: Study) -> list[Finding]:
    plain = model.one_set
    declared = study_check.check(plain, study)
    inputs, results = run_checks(cases := by_case(plain), study)
    results = confirmed(model, study, results) if model.imputation else results
    faults, others = rank_findings([*results, *filter(None, [missing.check(model, study)])])
    if declared and declared.remedies:  # the other tests were made on a model that is known to be wrong
        found = [declared, *(replace(fault, remedies=(), symptom=True) for fault in faults), *others]
    else:
        faults = faults if model.imputation else [overfitting.with_lasso(fault, cases, study) for fault in faults]
        faults = with_advice(cases, inputs, faults, brief or cases.n > MANY_ROWS)
        faults = faults if cases is plain else [with_weights_of(model, fault) for fault in faults]
        found = [*faults, *filter(None, [declared]), *others]
    return [with_filling_of(model, each) for each in found] if model.imputation else found


def checks(model: Model, study: Study = NO_STUDY) -> pd.DataFrame:
    """One row for each check that applies to the model. The likeliest cause of trouble stands first."""
    found = findings(model, study=study)
    rows = [(finding.status, finding.p_value, finding.message, finding.advice) for finding in found]
    index = pd.Index([finding.check for finding in found], name="check")
    return pd.DataFrame(rows, index, ["status", "p_value", "message", "remedy"])


@np.errstate(all="ignore")
def clean_verdict(model: Model, found: list[Finding], study: Study = NO_STUDY) -> str:
    """What to say when every finding is "ok", with what was not checked and how little could have been seen."""
    passed = f"No fault found in {counted(sum(finding.has_passed for finding in found), 'check')}."
    near_miss, unseen = _near_miss_sentence(found), f"Not checked: {'; '.join(not_checked(found))}."
    if model.penalty:
        return " ".join(filter(None, [passed, near_miss, unseen]))
    if not model.converged or not (inputs := inputs_of(model)).n or not inputs.has_scatter:
        return "The model leaves no scatter about its fit, so there is nothing to check it against."
    given = premises(model, study_of(model, study))
    return " ".join(filter(None, [passed, given, near_miss, _low_power_sentence(inputs), unseen]))


def not_checked(found: list[Finding]) -> list[str]:
    """Phrases for what the checks could not look at."""
    return [*(finding.unseen for finding in found if finding.unseen), "predictors that the model lacks"]


def _near_miss_sentence(found: list[Finding]) -> str:
    if any(finding.title == dispersion.BORDERLINE for finding in found):
        return dispersion.DOUBT
    if hinted := [finding for finding in found if finding.hint]:
        return f"A hint of {min(hinted, key=lambda finding: finding.p_value).hint} may be chance."
    return ""


def _low_power_sentence(inputs: CheckInputs) -> str:
    rows = counted(round(inputs.total), "case" if inputs.total > inputs.n else "row")
    if (
        inputs.is_categorical
        and (rarest := np.bincount(inputs.response.y.astype(int), inputs.repeats).min()) < FEW_EVENTS
    ):
        return f"With the rarest outcome in {rarest:,.0f} of {rows}, only a large fault could be seen."
    if inputs.model.is_time_to_event and inputs.model.events < FEW_EVENTS:
        return f"With only {counted(round(inputs.model.events), 'event')}, only a large fault could be seen."
    if (share := DETECTABLE / (DETECTABLE + inputs.df)) < FAINT_POWER:
        return ""
    return f"With only {rows}, a fault must explain about {5 * round(20 * share)}% of the scatter to be seen."
