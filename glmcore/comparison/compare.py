"""Models side by side, compared only where they can be."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from glmcore.comparison.groups import fitted_alike
from glmcore.comparison.nesting import is_nested, nested_test
from glmcore.comparison.rows import is_same_fit, on_common_rows, why_incomparable
from glmcore.comparison.scales import jacobian, transformed_column
from glmcore.comparison.scores import log_score, shared_folds
from glmcore.errors import InputError, counted
from glmcore.inference.base import JointTest
from glmcore.models.model import Model
from glmcore.tables.statistics import information_criterion

NO_TEST = JointTest("", np.nan, np.nan, np.nan)


def compare(*models: Model, folds: int | None = None, names: Sequence[str] | None = None) -> pd.DataFrame:
    """One row for each model, in order, on the rows common to all. `note` says why a figure is missing.

    `statistic` and `p_value` test a model against the one before it, where one is nested in the other. With `folds`,
    `log_score` is the cross-validated mean log-likelihood of a case. `best` marks the lowest AIC.
    """
    if not models or not all(isinstance(model, Model) for model in models):
        raise InputError("compare takes fitted models, one after another: compare(first, second).")
    if folds is not None and not (isinstance(folds, int | np.integer) and 2 <= folds <= 100):
        raise InputError(f"folds is {folds}, but it must be a whole number from 2 to 100.")
    if names is not None and not len(set(names)) == len(names) == len(models):
        raise InputError(f"names must give each of the {counted(len(models), 'model')} a name of its own.")
    called = [f"model {i}" for i in range(len(models))] if names is None else list(map(str, names))
    common, twins = _on_shared_rows(models)
    fitted, refits = zip(*fitted_alike(common), strict=True)
    obstacles, column = why_no_likelihood(fitted, called), transformed_column(fitted)
    for i, twin in twins.items():
        obstacles[i] = f"It differs from {called[twin]} only in its rows, so no figure can rank the two."
    usable = [model for model, obstacle in zip(fitted, obstacles, strict=True) if not obstacle]
    column = column if transformed_column(usable) else None
    shares = shared_folds(usable, folds) if folds and usable else None
    rows = []
    for i, (given, model, obstacle) in enumerate(zip(models, fitted, obstacles, strict=True)):
        notes = [] if common[i] is given else [f"Refitted on the {counted(model.n, 'row')} that all the models share."]
        test, remark = _against(fitted[i - 1], model) if i and i not in twins else (NO_TEST, "")
        score, gain = np.nan, np.nan if obstacle else jacobian(model, column)
        if abs(gain) > 1e-6:
            notes.append(
                f"Its likelihood is put on the scale of {column}, so its AIC is not the one that it has alone."
            )
        notes += [refits[i], obstacle, remark]
        if shares is not None and not obstacle:
            try:
                score = log_score(model, shares) + gain / model.family.copies(model.response).sum()
            except InputError as error:
                notes.append(f"No log score. {error}")
        rows.append(
            {
                "formula": model.formula,
                "family": model.family.name,
                "link": model.link.name,
                "n": model.cases,
                "parameters": model.fit.parameter_count,
                "log_likelihood": model.fit.log_likelihood + gain,
                "aic": information_criterion(model, "aic") - 2 * gain,
                "bic": information_criterion(model, "bic") - 2 * gain,
                "log_score": score,
                "test": test.kind,
                "df": test.df,
                "statistic": test.statistic,
                "p_value": test.p_value,
                "note": " ".join(filter(None, notes)),
            }
        )
    table = pd.DataFrame(rows, None if names is None else called).rename_axis("model")
    behind = table["aic"] - table["aic"].min() if len(usable) > 1 or len(models) == 1 else table["aic"] * np.nan
    table.insert(7, "delta_aic", behind)
    table.insert(8, "aic_weight", np.exp(-behind / 2) / np.exp(-behind / 2).sum())
    table.insert(9, "best", behind < 1e-6)
    return table


def _on_shared_rows(models: Sequence[Model]) -> tuple[list[Model], dict[int, int]]:
    """Also, for each model that only its rows tell from an earlier one, the place of that one. It keeps its rows."""
    common, twins = on_common_rows(models), dict[int, int]()
    for later, model in enumerate(models):
        apart = (i for i in range(later) if i not in twins and not model.frame.index.equals(models[i].frame.index))
        if (twin := next((i for i in apart if is_same_fit(common[i], common[later])), None)) is not None:
            twins[later] = twin
    if twins:
        others = iter(on_common_rows([model for i, model in enumerate(models) if i not in twins]))
        common = [model if i in twins else next(others) for i, model in enumerate(models)]
    return common, twins


def why_no_likelihood(models: Sequence[Model], names: Sequence[str]) -> list[str]:
    """Empty for the largest group of models whose likelihoods can be compared, and a sentence for each other model."""
    alive = [model for model in models if np.isfinite(model.fit.log_likelihood)]
    why = partial(why_incomparable, column=transformed_column(alive))
    anchor = max(alive, key=lambda model: sum(not why(other, model) for other in alive), default=models[0])

    def reason(model: Model) -> str:
        if model.spec.weighting == "sampling":
            return "Sampling weights give no likelihood, so it has no AIC, BIC or log score."
        if not model.fit.has_likelihood:
            return "A quasi family has no likelihood, so it has no AIC, BIC or log score."
        if model not in alive:
            return "It fits exactly, so it has no likelihood." if model.converged else "The fit did not converge."
        cause = why(model, anchor)
        return cause and f"Its AIC cannot be compared with that of {names[models.index(anchor)]}: {cause}."

    return [reason(model) for model in models]


def _against(before: Model, model: Model) -> tuple[JointTest, str]:
    small, large = sorted([before, model], key=lambda each: each.fit.parameter_count)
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
