"""Run the checks that apply to a model, and say what they come to."""

import numpy as np
import pandas as pd

from glmcore.diagnosis.battery import run_checks
from glmcore.diagnosis.checks import dispersion
from glmcore.diagnosis.finding import Finding
from glmcore.diagnosis.frequency_tables import by_case, with_weights_of
from glmcore.diagnosis.inputs import inputs_of
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.policy.advice import with_advice
from glmcore.diagnosis.policy.ranking import rank_findings
from glmcore.diagnosis.policy.thresholds import DETECTABLE, FAINT_POWER, FEW_EVENTS
from glmcore.diagnosis.refitting import MANY_ROWS
from glmcore.errors import counted
from glmcore.models.model import Model


@np.errstate(all="ignore")
def findings(model: Model, brief: bool = False) -> list[Finding]:
    """Every check that applies, with the fault to put right first at the head.

    Each remedy has been tried, which takes a fit. With `brief`, or many rows, only the first warning has any.
    """
    inputs, results = run_checks(cases := by_case(model))
    faults, others = rank_findings(results)
    faults = with_advice(cases, inputs, faults, brief or cases.n > MANY_ROWS)
    return (faults if cases is model else [with_weights_of(model, fault) for fault in faults]) + others


def checks(model: Model) -> pd.DataFrame:
    """One row for each check that applies to the model. The likeliest cause of trouble stands first."""
    found = findings(model)
    rows = [(finding.status, finding.p_value, finding.message, finding.advice) for finding in found]
    index = pd.Index([finding.check for finding in found], name="check")
    return pd.DataFrame(rows, index, ["status", "p_value", "message", "remedy"])


@np.errstate(all="ignore")
def clean_verdict(model: Model, found: list[Finding]) -> str:
    """What to say when every finding is "ok", with what was not checked and how little could have been seen."""
    if not model.converged or not (inputs := inputs_of(model)).n or not inputs.has_scatter:
        return "The model leaves no scatter about its fit, so there is nothing to check it against."
    passed = f"No fault found in {counted(sum(finding.has_passed for finding in found), 'check')}."
    return " ".join(
        filter(
            None,
            (
                passed,
                _near_miss_sentence(found),
                _low_power_sentence(inputs),
                f"Not checked: {'; '.join(not_checked(found))}.",
            ),
        )
    )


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
