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


def format_measure(measure: str, value: float, decimals: int | None = None) -> str:
    if not math.isfinite(value):
        return number(value)
    if measure == "r_squared" and value < -10:
        return "under −10"
    if measure in ("accuracy", "coverage"):
        return f"{fixed(100 * value, 1 if decimals is None else 0)}%"
    if measure not in _DECIMALS:
        return number(value, 4 if measure == "log_score" else 3)
    return fixed(value, decimals or _DECIMALS[measure])


def method_sentence(validation: Validation) -> str:
    """A sentence for a methods section on how the model was validated."""
    if (scheme := validation.scheme) is None:
        return f"The model was scored on {counted(validation.rows, 'row')} that it was not fitted to."
    whole = "" if scheme.groups is None else f", with each {scheme.groups} taken whole"
    if scheme.period is not None:
        later = f"the {counted(validation.rows, 'row')} with {scheme.period} from {validation.boundary} on"
        return f"The model was refitted to the earlier rows and scored on {later}."
    if scheme.method == HOLD_OUT:
        share = percent(scheme.share)
        return f"The model was refitted without a random {share} of the rows{whole}, and scored on those."
    if scheme.method == BOOTSTRAP:
        return (
            f"The figures are corrected for optimism by {scheme.resamples} bootstrap resamples{whole}. "
            f"The plots, and the widths of the intervals, come from {scheme.folds}-fold cross-validation."
        )
    rounds = f", repeated {scheme.repeats} times" * (scheme.repeats != 1)
    return f"The figures come from {scheme.folds}-fold cross-validation{rounds}{whole}."


def verdict_sentence(validation: Validation) -> str:
    table = validation.table
    lead = next(name for name in ("auc", "r_squared", "accuracy") if name in table.index)
    apparent, validated = table.loc[lead, ["apparent", "estimate"]]
    if not math.isfinite(apparent + validated):
        return "These rows are too few or too alike to show how well the model predicts."
    where = "On the new rows" if validation.scheme is None else "On new rows"
    if validation.scheme is not None and validation.scheme.method == HOLD_OUT:
        where = "On the held-out rows"
    elif validation.scheme is not None and validation.scheme.groups is not None:
        where = f"For a new {validation.scheme.groups}"
    subject = {"auc": "the AUC", "r_squared": "R²", "accuracy": "the share put in the right category"}[lead]
    sentence = f"{where}, {subject} {_apparent_to_validated(validation, lead)}"
    if lead == "r_squared":  # which also moves with the spread of the scored rows
        sentence += f", while the root mean square error {_apparent_to_validated(validation, 'rmse')}"
    remarks = _performance_remarks(validation, lead)
    return f"{sentence}{', and ' if remarks else ''}{'; also, '.join(remarks)}."


def _apparent_to_validated(validation: Validation, measure: str) -> str:
    """How a measure changes under validation, such as 'falls from 0.81 to 0.74'."""
    apparent, validated = validation.table.loc[measure, ["apparent", "estimate"]]
    before, after = (format_measure(measure, value, 2) for value in (apparent, validated))
    verb = "falls" if validated < apparent else "rises"
    return f"stays at {after}" if before == after else f"{verb} from {before} to {after}"


def _performance_remarks(validation: Validation, lead: str) -> list[str]:
    """Clauses on poor discrimination, calibration or coverage, where the intervals or a large gap bear them out."""
    table, remarks = validation.table, []

    def side_of_ideal(name: str, ideal: float, least: float) -> int:
        if name not in table.index:
            return 0
        _, value, low, high = table.loc[name]
        return int(low > ideal and value > ideal + least) - int(high < ideal and value < ideal - least)

    useless, rival = {"auc": (0.5, "guessing"), "r_squared": (0, "the overall mean")}.get(lead, (-math.inf, ""))
    # Resampling itself pushes a useless model below the mark, so only other rows can show a reversal.
    has_other_rows = validation.scheme is None or validation.scheme.period is not None
    if (high := table["conf_high"].fillna(table["estimate"])[lead]) < useless and lead == "auc" and has_other_rows:
        remarks.append(
            "the cases are ranked the wrong way round, as when the outcome or a predictor is coded in reverse"
        )
    elif high < useless:
        remarks.append(f"the model does {'no better' if lead == 'auc' else 'worse'} than {rival}")
    elif table["conf_low"][lead] <= useless:
        remarks.append(f"the model may do no better than {rival}")
    elif side := side_of_ideal("calibration_slope", 1, 0.1):
        slope = format_measure("calibration_slope", table["estimate"]["calibration_slope"])
        remarks.append(f"the probabilities are too {'timid' if side > 0 else 'extreme'} (calibration slope {slope})")
    if side := side_of_ideal("calibration_intercept", 0, 0.1):
        remarks.append(f"the event is {'more' if side > 0 else 'less'} common than predicted")
    if side := side_of_ideal("observed_to_predicted", 1, 0.03):
        gap = percent(round(abs(table["estimate"]["observed_to_predicted"] - 1), 2))
        remarks.append(f"the total is {gap} {'above' if side > 0 else 'below'} the prediction")
    if side_of_ideal("coverage", validation.level, 0.02) < 0:
        held = format_measure("coverage", table["estimate"]["coverage"], 0)
        remarks.append(f"only {held} of the rows fall within their {percent(validation.level)} prediction intervals")
    return remarks
