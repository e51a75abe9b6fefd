"""Models side by side, compared only where they can be."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from glmcore.comparison.groups import fitted_alike
from glmcore.comparison.nesting import is_nested, nested_test
from glmcore.comparison.rows import on_common_rows, why_incomparable
from glmcore.comparison.validation import groups_of, held_out, log_score
from glmcore.errors import InputError, counted
from glmcore.inference.base import JointTest
from glmcore.models.base import Model
from glmcore.tables.statistics import information_criterion

NO_TEST = JointTest("", np.nan, np.nan, np.nan)


def compare(*models: Model, folds: int | None = None) -> pd.DataFrame:
    """One row for each model, in order, on the rows common to all. `note` says why a figure is missing.

    `statistic` and `p_value` test a model against the one before it, where one is nested in the other. With `folds`,
    `log_score` is the cross-validated mean log-likelihood of a case.
    """
    if not models or not all(isinstance(model, Model) for model in models):
        raise InputError("compare takes fitted models, one after another: compare(first, second).")
    if folds is not None and not (isinstance(folds, int | np.integer) and 2 <= folds <= 100):
        raise InputError(f"folds is {folds}, but it must be a whole number from 2 to 100.")
    common = on_common_rows(models)
    fitted, refits = zip(*fitted_alike(common), strict=True)
    obstacles = why_no_likelihood(fitted)
    usable = [model for model, obstacle in zip(fitted, obstacles, strict=True) if not obstacle]
    shares = held_out(usable[0], folds, groups_of(usable)) if folds and usable else None
    rows = []
    for i, (given, model, obstacle) in enumerate(zip(models, fitted, obstacles, strict=True)):
        notes = [] if common[i] is given else [f"Refitted on the {counted(model.n, 'row')} that all the models share."]
        test, remark = _against(fitted[i - 1], model) if i else (NO_TEST, "")
        notes += [refits[i], obstacle, remark]
        score, blank = np.nan, np.nan if obstacle else 0
        if shares is not None and not obstacle:
            try:
                score = log_score(model, shares)
            except InputError as error:
                notes.append(f"No log score. {error}")
        rows.append(
            {
                "formula": model.formula,
                "family": model.family.name,
                "link": model.link.name,
                "n": model.cases,
                "parameters": model.parameter_count,
                "log_likelihood": model.log_likelihood + blank,
                "aic": information_criterion(model, "aic") + blank,
                "bic": information_criterion(model, "bic") + blank,
                "log_score": score,
                "test": test.kind,
                "df": test.df,
                "statistic": test.statistic,
                "p_value": test.p_value,
                "note": " ".join(filter(None, notes)),
            }
        )
    table = pd.DataFrame(rows).rename_axis("model")
    behind = table["aic"] - table["aic"].min()
    table.insert(7, "delta_aic", behind)
    table.insert(8, "aic_weight", np.exp(-behind / 2) / np.exp(-behind / 2).sum())
    return table


def why_no_likelihood(models: Sequence[Model]) -> list[str]:
    """Empty for the largest group of models whose likelihoods can be compared, and a sentence for each other model."""
    alive = [model for model in models if np.isfinite(model.log_likelihood)]
    anchor = max(alive, key=lambda model: sum(not why_incomparable(other, model) for other in alive), default=models[0])

    def reason(model: Model) -> str:
        if model.spec.weighting == "sampling":
            return "Sampling weights give no likelihood, so it has no AIC, BIC or log score."
        if not model.has_likelihood:
            return "A quasi family has no likelihood, so it has no AIC, BIC or log score."
        if model not in alive:
            return "It fits exactly, so it has no likelihood." if model.converged else "The fit did not converge."
        why = why_incomparable(model, anchor)
        return why and f"Its AIC cannot be compared with that of model {models.index(anchor) + 1}: {why}."

    return [reason(model) for model in models]


def _against(before: Model, model: Model) -> tuple[JointTest, str]:
    small, large = sorted([before, model], key=lambda each: each.parameter_count)
    if not (small.converged and large.converged):
        return NO_TEST, ""
    if why := why_incomparable(model, before):
        return NO_TEST, f"No test against the model before: {why}."
    if not is_nested(small, large):
        return (
            NO_TEST,
            "No test against the model before: they are not nested in a way that a likelihood ratio can test.",
        )
    if np.isnan((test := nested_test(small, large)).statistic):
        same = test.df < 0.01
        return (
            NO_TEST,
            f"No test against the model before: {'the two are the same model' if same else 'see the term tests'}.",
        )
    return test, "With smooths the test is approximate." if large.smooths else ""
