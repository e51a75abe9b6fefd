"""Compare models by likelihood, AIC, BIC, nested tests and log score, wherever those are comparable."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from glmcore.comparison.common_rows import differ_in_rows, is_same_fit, refit_on_common_rows, why_incomparable
from glmcore.comparison.groups import refit_comparably
from glmcore.comparison.jacobian import log_jacobian, transformed_column
from glmcore.comparison.nesting import is_nested, nested_test
from glmcore.comparison.scores import log_score, shared_folds
from glmcore.errors import InputError, counted
from glmcore.inference.base import JointTest
from glmcore.models.model import Model
from glmcore.tables.statistics import deviance_explained, information_criterion, wald_test

NO_TEST = JointTest("", np.nan, np.nan, np.nan)
PENALISED = "A penalised model has no AIC, BIC or test."


def compare(*models: Model, folds: int | None = None, names: Sequence[str] | None = None) -> pd.DataFrame:
    """One row for each model, in order, on the rows that they share. `note` says why a figure is missing.

    `statistic` and `p_value` test a model against the one before it, where one is nested in the other. With `folds`,
    `log_score` is the cross-validated mean log-likelihood of a case. `best` marks the lowest AIC, or beside a
    penalised model the best log score. Linear models have `r_squared`, and `delta_r_squared` from the one before.
    """
    if not models or not all(isinstance(model, Model) for model in models):
        raise InputError("compare takes fitted models, one after another: compare(first, second).")
    if folds is not None and not (isinstance(folds, int | np.integer) and 2 <= folds <= 100):
        raise InputError(f"folds is {folds}, but it must be a whole number from 2 to 100.")
    if names is not None and not len(set(names)) == len(names) == len(models):
        raise InputError(f"names must give each of the {counted(len(models), 'model')} a name of its own.")
    labels = [f"model {i}" for i in range(len(models))] if names is None else list(map(str, names))
    common, duplicates = _refit_on_shared_rows(models, labels)
    fitted, refits = zip(*refit_comparably([model for model, _ in common]), strict=True)
    obstacles, column = likelihood_obstacles(fitted, labels), transformed_column(fitted)
    for i, original in duplicates.items():
        obstacles[i] = f"It differs from {labels[original]} only in its rows, so no figure can rank the two."
    usable = [model for model, obstacle in zip(fitted, obstacles, strict=True) if obstacle in ("", PENALISED)]
    column = column if transformed_column(usable) else None
    shares = shared_folds(usable, folds) if folds and usable else None
    rows = []
    for i, (model, obstacle) in enumerate(zip(fitted, obstacles, strict=True)):
        notes = [common[i][1]]
        test, remark = _test_against_previous(fitted[i - 1], model) if i and i not in duplicates else (NO_TEST, "")
        score, gain = np.nan, np.nan if model not in usable else log_jacobian(model, column)
        if abs(gain) > 1e-6 and not model.penalty:
            consequence = "so its AIC is not the one that it has alone"
            notes.append(f"Its likelihood is put on the scale of {column}, {consequence}.")
        notes += [refits[i], obstacle, remark]
        if shares is not None and model in usable:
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
                **columns_for_test(test),
                "note": " ".join(filter(None, notes)),
            }
        )
    table = pd.DataFrame(rows, None if names is None else labels).rename_axis("model")
    delta = table["aic"] - table["aic"].min() if table["aic"].count() > 1 or len(models) == 1 else table["aic"] * np.nan
    table.insert(7, "delta_aic", delta)
    table.insert(8, "aic_weight", np.exp(-delta / 2) / np.exp(-delta / 2).sum())
    by_score = PENALISED in obstacles and table["log_score"].count() > 1
    table.insert(9, "best", table["log_score"] == table["log_score"].max() if by_score else delta < 1e-6)
    table["r_squared"] = explained = np.array([_r_squared(model) for model in fitted])
    is_alike = [
        not why_incomparable(a, b) or bool(a.imputation and np.isfinite(p))
        for a, b, p in zip(fitted[1:], fitted, table["p_value"][1:], strict=False)
    ]
    table["delta_r_squared"] = np.append(np.nan, np.where(is_alike, np.diff(explained), np.nan))
    return table


def _r_squared(model: Model) -> float:
    """That of a plain linear model with an intercept, or its mean over imputed sets. NaN for any other."""
    if not (model.is_linear and model.glm and model.converged and model.design.formula.intercept):
        return np.nan
    return deviance_explained(model)


def columns_for_test(test: JointTest) -> dict[str, object]:
    return {"test": test.kind, "df": test.df, "statistic": test.statistic, "p_value": test.p_value}


def _refit_on_shared_rows(
    models: Sequence[Model], names: Sequence[str]
) -> tuple[list[tuple[Model, str]], dict[int, int]]:
    """What `refit_on_common_rows` gives, and a map of duplicates to their originals.

    A duplicate differs from an earlier model only in its rows, and it keeps them.
    """
    common, duplicates = refit_on_common_rows(models, names), dict[int, int]()
    for later, model in enumerate(models):
        alike = (i for i in range(later) if i not in duplicates and is_same_fit(common[i][0], common[later][0]))
        if (original := next((i for i in alike if differ_in_rows(models[i], model)), None)) is not None:
            duplicates[later] = original
    if duplicates:
        rest = [i for i in range(len(models)) if i not in duplicates]
        others = iter(refit_on_common_rows([models[i] for i in rest], [names[i] for i in rest]))
        common = [(model, "") if i in duplicates else next(others) for i, model in enumerate(models)]
    return common, duplicates


def likelihood_obstacles(models: Sequence[Model], names: Sequence[str]) -> list[str]:
    """For each model, why its likelihood cannot be compared. Empty for the largest group of comparable ones."""
    finite = [m for m in models if np.isfinite(m.fit.log_likelihood) or (m.penalty and m.family.has_likelihood)]
    why = partial(why_incomparable, column=transformed_column(finite))
    sizes = Counter[Model]()  # of the groups, each under its first model
    for model in finite:
        sizes[next((first for first in sizes if not why(model, first)), model)] += 1
    reference = max(sizes, key=sizes.__getitem__, default=models[0])

    def reason(model: Model) -> str:
        if model.spec.weighting == "sampling":
            return "Sampling weights give no likelihood, so it has no AIC, BIC or log score."
        if model.imputation:
            return "Likelihoods do not pool over imputed sets, so it has no AIC, BIC or log score."
        if not model.family.has_likelihood:
            return "A quasi family has no likelihood, so it has no AIC, BIC or log score."
        if model not in finite:
            return "It fits exactly, so it has no likelihood." if model.converged else "The fit did not converge."
        cause = why(model, reference)
        if not cause:
            return PENALISED * bool(model.penalty)
        figure = "log score" if model.penalty else "AIC"
        return f"Its {figure} cannot be compared with that of {names[models.index(reference)]}: {cause}."

    return [reason(model) for model in models]


def _test_against_previous(before: Model, model: Model) -> tuple[JointTest, str]:
    small, large = sorted([before, model], key=lambda each: each.fit.parameter_count)
    if not (small.converged and large.converged) or small.penalty or large.penalty:
        return NO_TEST, ""
    if small.imputation or large.imputation:
        return _pooled_test(small, large)
    why = why_incomparable(model, before)
    if not why and not is_nested(small, large):
        why = "they are not nested in a way that a likelihood ratio can test"
    if not why and np.isnan((test := nested_test(small, large)).statistic):
        why = "the two are the same model" if test.df < 0.01 else "see the term tests"
    if why:
        return NO_TEST, f"No test against the model before: {why}."
    return test, "With smooths the test is approximate." if large.smooths else ""


def _pooled_test(small: Model, large: Model) -> tuple[JointTest, str]:
    """Wald's test of the coefficients that the larger model adds, which needs no fit of the smaller one."""
    kept = {each.name for each in small.coefficients}
    added = np.array([each.name not in kept for each in large.coefficients])
    formulas = (each.spec.on_complete_rows.with_formula(small.design.formula) for each in (small, large))
    is_alike = len(set(formulas)) == 1 and small.design.formula.random == large.design.formula.random
    is_alike &= small.design.formula.all_offsets == large.design.formula.all_offsets and not large.smooths
    if is_alike and added.any() and len(added) - added.sum() == len(kept) and not why_incomparable(small, large):
        return wald_test(large, added), ""
    return NO_TEST, "No test against the model before: with filled values, only added terms can be tested."
