"""A validation in words: what was done, what each figure is, and what they come to."""

import math

from glmcore.errors import counted
from glmcore.explain.numbers import fixed, number, percent, short
from glmcore.validation.schemes import Validation
from glmcore.validation.settings import BOOTSTRAP, CROSS_VALIDATION, HOLD_OUT

# The title of each measure, and how to read it.
MEASURES = {
    "auc": ("AUC", "0.5 is guessing"),
    "concordance": ("Concordance", "0.5 is guessing"),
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
# By what is ranked: what the concordance counts, and what a calibration slope below or above 1 says.
_RANKED = {
    "times": (
        "The concordance is how often, of two rows whose order is known, the one that ended first had the higher risk.",
        "the predicted differences in risk are",
    ),
    "values": (
        "The concordance is how often, of two rows whose order is known, the higher one had the higher prediction.",
        "the predicted differences are",
    ),
    "sets": (
        "The concordance is how often a case ranks above a control of its set. The log score is the mean, over the "
        "sets, of the log of the chance given to the true cases.",
        "the predicted differences in odds are",
    ),
}
_DECIMALS = {
    "auc": 3,
    "concordance": 3,
    "calibration_slope": 2,
    "calibration_intercept": 2,
    "r_squared": 3,
    "observed_to_predicted": 2,
}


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


def measure_title(validation: Validation, measure: str) -> str:
    is_timed = validation.horizon is not None and measure in ("brier", "observed_to_predicted")
    return MEASURES[measure][0] + (f" {by_horizon(validation)}" if is_timed else "")


def by_horizon(validation: Validation) -> str:
    return f"by time {short(validation.horizon or 0)}"


def reading_sentences(validation: Validation) -> list[str]:
    """What the measures of censored or matched rows count."""
    if not validation.ranked:
        return []
    found, scheme, censoring = [_RANKED[validation.ranked][0]], validation.scheme, validation.forecasts.censoring
    if validation.ranked != "sets" and scheme is not None and scheme.method == CROSS_VALIDATION:
        found.append("Rows are compared only within a fold, as each has its own fit.")
        if (groups := validation.forecasts.groups) is not None and len(set(groups)) <= scheme.folds:
            found.append(f"Each fold is one {validation.groups_title}, so no credit goes to what tells those apart.")
    if validation.horizon is not None:
        found.append(f"The risk observed {by_horizon(validation)} is Kaplan–Meier's, which allows for censored rows.")
    if "log_score" in validation.table.index and censoring is not None and censoring.any():
        found.append("In the log score, a censored row counts by the chance of lying beyond its recorded value.")
    return found


def method_sentence(validation: Validation) -> str:
    """A sentence for a methods section on how the model was validated."""
    if (scheme := validation.scheme) is None:
        return f"The model was scored on {counted(validation.rows, 'row')} that it was not fitted to."
    whole = "" if scheme.groups is None else f", with each {validation.groups_title} taken whole"
    if scheme.period is not None:
        period = validation.labels.title(scheme.period)
        later = f"the {counted(validation.rows, 'row')} with {period} from {validation.boundary} on"
        return f"The model was refitted to the earlier rows and scored on {later}."
    if validation.in_blocks:
        count = len(set(validation.forecasts.groups))  # type: ignore[arg-type]
        return f"The figures come from cross-validation in {count} unbroken blocks of {validation.groups_title}."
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
    lead = next(name for name in ("auc", "concordance", "r_squared", "accuracy") if name in table.index)
    apparent, validated = table.loc[lead, ["apparent", "estimate"]]
    if not math.isfinite(apparent + validated):
        return "These rows are too few or too alike to show how well the model predicts."
    where = "On the new rows" if validation.scheme is None else "On new rows"
    if validation.scheme is not None and validation.scheme.method == HOLD_OUT:
        where = "On the held-out rows"
    elif validation.scheme is not None and validation.in_blocks:
        where = f"For a new stretch of {validation.groups_title}"
    elif validation.scheme is not None and validation.scheme.groups is not None:
        where = f"For a new {validation.groups_title}"
    subjects = {"auc": "the AUC", "r_squared": "R²", "accuracy": "the share put in the right category"}
    subject = subjects.get(lead, "the concordance")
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

    ranks = lead in ("auc", "concordance")
    useless, rival = (0.5, "guessing") if ranks else (0, "the overall mean") if lead == "r_squared" else (-math.inf, "")
    # Resampling itself pushes a useless model below the mark, so only other rows can show a reversal.
    has_other_rows = validation.scheme is None or validation.scheme.period is not None
    if (high := table["conf_high"].fillna(table["estimate"])[lead]) < useless and ranks and has_other_rows:
        remarks.append(
            "the cases are ranked the wrong way round, as when the outcome or a predictor is coded in reverse"
        )
    elif high < useless:
        remarks.append(f"the model does {'no better' if ranks else 'worse'} than {rival}")
    elif table["conf_low"].fillna(table["estimate"])[lead] <= useless:
        remarks.append(f"the model may do no better than {rival}")
    elif side := side_of_ideal("calibration_slope", 1, 0.1):
        slope = format_measure("calibration_slope", table["estimate"]["calibration_slope"])
        fault = f"the probabilities are too {'timid' if side > 0 else 'extreme'}"
        if validation.ranked:
            fault = f"{_RANKED[validation.ranked][1]} too {'small' if side > 0 else 'large'}"
        remarks.append(f"{fault} (calibration slope {slope})")
    if side := side_of_ideal("calibration_intercept", 0, 0.1):
        remarks.append(f"the event is {'more' if side > 0 else 'less'} common than predicted")
    if side := side_of_ideal("observed_to_predicted", 1, 0.03):
        gap = percent(round(abs(table["estimate"]["observed_to_predicted"] - 1), 2))
        total = "the total" if validation.horizon is None else f"the risk {by_horizon(validation)}"
        remarks.append(f"{total} is {gap} {'above' if side > 0 else 'below'} the prediction")
    if side_of_ideal("coverage", validation.level, 0.02) < 0:
        held = format_measure("coverage", table["estimate"]["coverage"], 0)
        remarks.append(f"only {held} of the rows fall within their {percent(validation.level)} prediction intervals")
    return remarks
