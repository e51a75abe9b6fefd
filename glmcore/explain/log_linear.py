"""What a log-linear model says of its table."""

import numpy as np
from scipy import special

from glmcore.explain.numbers import number, p_phrase
from glmcore.formula.syntax import Name, names_in
from glmcore.formula.values import Factor, as_factor
from glmcore.models.model import Model
from glmcore.preparation.contingency import LogLinear, log_linear_models, matching_model


def table_factors(model: Model) -> dict[str, Factor]:
    """The model's predictors, in the order of the table's columns."""
    names = names_in(*model.design.formula.variables)
    return {name: as_factor(model.frame.column(name)) for name in model.table.columns if name in names}


def as_log_linear(model: Model) -> LogLinear | None:
    """The hierarchical log-linear model that this is, if it is a Poisson model of a table of two to four factors."""
    formula, columns = model.design.formula, model.table.columns.tolist()
    factors = [name for name in columns if Name(name) != formula.response]
    is_plain = model.family.name == "poisson" and model.link.name == "log" and not (formula.offsets or formula.random)
    if not (is_plain and 2 <= len(factors) == len(columns) - 1 <= 4 and model.spec.weights is None):
        return None
    are_factors = all(variable in model.design.levels for variable in formula.variables)
    if not are_factors or model.table.duplicated(factors).any():
        return None
    candidates = log_linear_models(factors, names_in(formula.response)[0], model.labels)
    return matching_model(candidates, [names_in(*term) for term in formula.terms])


def lack_of_fit_sentence(model: Model) -> str:
    if not model.fit.df_residual > 0:
        return ""
    p = special.chdtrc(model.fit.df_residual, model.fit.deviance)
    sparse = ", which is rough with such small counts" if np.mean(model.fit.fitted < 5) > 0.2 else ""
    return f"Lack of fit: G² = {number(model.fit.deviance)} on {model.fit.df_residual} df, {p_phrase(p)}{sparse}."


def log_linear_finding(model: Model, found: LogLinear, level: float) -> str:
    """Sentences on the independence that the model supposes, and on whether the table bears that out."""
    if not model.fit.df_residual > 0:
        return f"The model is saturated. It allows that {found.sentence}"
    fits = special.chdtrc(model.fit.df_residual, model.fit.deviance) >= 1 - level
    verdict = "The table is in keeping with that." if fits else "The table does not bear that out."
    return f"The model is one of {found.kind}. {found.sentence} {verdict} {lack_of_fit_sentence(model)}"
