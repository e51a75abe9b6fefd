"""A validation in words: what was done, what each figure is, and what they come to."""

import math

from glmcore.errors import counted
from glmcore.explain.numbers import fixed, number, percent
from glmcore.validation.schemes import BOOTSTRAP, HOLD_OUT, Validation

# The title of each measure, and how to read it.
MEASURES = {
    "auc": ("AUC", "0.5 is guessing"),
    "brier": ("Brier score", "lower is better"),
    "calibration_slope": ("Calibration slope", "1 is ideal"),
    "calibration_intercept": ("Calibration intercept", "0 is ideal"),
    "log_score": ("Log score", "higher is better"),
    "accuracy": ("Category right", "by the likeliest one"),
    "deviance": ("Mean deviance", "lower is better"),
    "rmse": ("Root mean square error", "lower is better"),
    "mae": ("Mean absolute error", "lower is better"),
    "r_squared": ("R²", "1 is perfect"),
    "observed_to_predicted": ("Observed ÷ predicted", "1 is ideal"),
    "coverage": ("Interval coverage", "should reach {level}"),
}
_DECIMALS = {"auc": 3, "calibration_slope": 2, "calibration_intercept": 2, "r_squared": 3, "observed_to_predicted": 2}


def figure(measure: str, value: float, decimals: int | None = None) -> str:
    if not math.isfinite(value):
        return number(value)
    if measure == "r_squared" and value < -10:
        return "under −10"
    if measure in ("accuracy", "coverage"):
        return f"{fixed(100 * value, 1 if decimals is None else 0)}%"
    if measure not in _DECIMALS:
        return number(value, 4 if measure == "log_score" else 3)
    return fixed(value, decimals or _DECIMALS[measure])


def method_sentence(found: Validation) -> str:
    """For a methods section."""
    if (scheme := found.scheme) is None:
        return f"The model was scored on {_cases(found)} that it was not fitted to."
    whole = "" if scheme.groups is None else f", with each {scheme.groups} taken whole"
    if scheme.period is not None:
        later = f"the {_cases(found)} with {scheme.period} from {found.boundary} on"
        return f"The model was refitted to the earlier rows and scored on {later}."
    if scheme.method == HOLD_OUT:
        return (
            f"The model was refitted without a random {percent(scheme.share)} of the rows{whole}, and scored on those."
        )
    if scheme.method == BOOTSTRAP:
        return (
            f"The figures are corrected for optimism by {scheme.resamples} bootstrap resamples{whole}. "
            f"The plots, and the widths of the intervals, come from {scheme.folds}-fold cross-validation."
        )
    rounds = f", repeated {scheme.repeats} times" * (scheme.repeats != 1)
    return f"The figures come from {scheme.folds}-fold cross-validation{rounds}{whole}."


def _cases(found: Validation) -> str:
    return counted(found.rows, "row")


def verdict_sentence(found: Validation) -> str:
    table = found.table
    lead = next(name for name in ("auc", "r_squared", "accuracy") if name in table.index)
    apparent, validated = table.loc[lead, ["apparent", "estimate"]]
    if not math.isfinite(apparent + validated):
        return "These rows are too few or too alike to show how well the model predicts."
    where = "On the new rows" if found.scheme is None else "On new rows"
    if found.scheme is not None and found.scheme.method == HOLD_OUT:
        where = "On the held-out rows"
    elif found.scheme is not None and found.scheme.groups is not None:
        where = f"For a new {found.scheme.groups}"
    subject = {"auc": "the AUC", "r_squared": "R²", "accuracy": "the share put in the right category"}[lead]
    told = f"{where}, {subject} {_change(found, lead)}"
    if lead == "r_squared":  # which also moves with the spread of the scored rows
        told += f", while the root mean square error {_change(found, 'rmse')}"
    remarks = _remarks(found, lead)
    return f"{told}{', and ' if remarks else ''}{'; also, '.join(remarks)}."


def _change(found: Validation, measure: str) -> str:
    apparent, validated = found.table.loc[measure, ["apparent", "estimate"]]
    before, after = (figure(measure, value, 2) for value in (apparent, validated))
    return (
        f"stays at {after}"
        if before == after
        else f"{'falls' if validated < apparent else 'rises'} from {before} to {after}"
    )


def _remarks(found: Validation, lead: str) -> list[str]:
    """Only what the intervals, or a large gap, bear out."""
    table, told = found.table, []

    def departs(name: str, ideal: float, least: float) -> int:
        if name not in table.index:
            return 0
        _, value, low, high = table.loc[name]
        return int(low > ideal and value > ideal + least) - int(high < ideal and value < ideal - least)

    useless, rival = {"auc": (0.5, "guessing"), "r_squared": (0, "the overall mean")}.get(lead, (-math.inf, ""))
    # Resampling itself pushes a useless model below the mark, so only other rows can show a reversal.
    has_other_rows = found.scheme is None or found.scheme.period is not None
    if (high := table["conf_high"].fillna(table["estimate"])[lead]) < useless and lead == "auc" and has_other_rows:
        told.append("the cases are ranked the wrong way round, as when the outcome or a predictor is coded in reverse")
    elif high < useless:
        told.append(f"the model does {'no better' if lead == 'auc' else 'worse'} than {rival}")
    elif table["conf_low"][lead] <= useless:
        told.append(f"the model may do no better than {rival}")
    elif side := departs("calibration_slope", 1, 0.1):
        slope = figure("calibration_slope", table["estimate"]["calibration_slope"])
        told.append(f"the probabilities are too {'timid' if side > 0 else 'extreme'} (calibration slope {slope})")
    if side := departs("calibration_intercept", 0, 0.1):
        told.append(f"the event is {'more' if side > 0 else 'less'} common than predicted")
    if side := departs("observed_to_predicted", 1, 0.03):
        gap = percent(round(abs(table["estimate"]["observed_to_predicted"] - 1), 2))
        told.append(f"the total is {gap} {'above' if side > 0 else 'below'} the prediction")
    if departs("coverage", found.level, 0.02) < 0:
        held = figure("coverage", table["estimate"]["coverage"], 0)
        told.append(f"only {held} of the rows fall within their {percent(found.level)} prediction intervals")
    return told
