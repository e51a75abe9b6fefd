"""One effect within the levels of other columns, with a test of each interaction."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from glmcore.effects.average import average_effect
from glmcore.effects.counterfactuals import Counterfactuals, delta_method
from glmcore.errors import InputError
from glmcore.formula.dates import calendar_of
from glmcore.formula.editing import variables_of, with_term, with_variable
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.syntax import Name, call, names_in
from glmcore.formula.terms import Term
from glmcore.formula.values import Factor, as_factor, level_name
from glmcore.models.model import Model
from glmcore.support.interruption import report_progress, without_progress
from glmcore.tables.coefficients import COLUMNS, wald_columns
from glmcore.tables.terms import term_test

FEW_VALUES, MOST_LEVELS = 6, 30


@np.errstate(all="ignore")
def subgroups(model: Model, of: str, by: str | Sequence[str], level: float = 0.95) -> pd.DataFrame:
    """By `column` and `level`: `n`, the effect of `of` on the link scale with Wald's limits, and `p_interaction`.

    Each column in turn joins the model, with its interaction. A number with many values is split at its median.
    Where `of` is a factor, `contrast` names the level that is set against its reference.
    """
    names, tables = [by] if isinstance(by, str) else list(dict.fromkeys(by)), []
    Counterfactuals(model)[of]
    if not names:
        raise InputError("Say which columns make the subgroups.")
    if model.predictions.averaging_scale != "link" or len(variables_of(model.design.formula, of)) != 1:
        raise InputError(f"The effect of {of} is not one term of one linear predictor, so it has no subgroups.")
    for done, name in enumerate(names):
        report_progress("Fitting the subgroups", done / len(names))
        with without_progress():
            tables.append(_within_levels(model, of, name, level))
    return pd.concat(tables, ignore_index=True)


def _within_levels(model: Model, of: str, name: str, level: float) -> pd.DataFrame:
    larger, column, term = with_interaction(model, of, name)
    if not larger.converged:
        raise InputError(f"The model with {of} by {name} did not converge. Merge the rare levels of {name}.")
    inputs, rows, totals = Counterfactuals(larger.for_groups("typical")), [], []
    groups = as_factor(larger.column(column))
    for label, value in inputs[column].contrast_levels.items():
        count = larger.response.counts[groups.recoded((label,)).codes == 0].sum()
        for contrast, total in average_effect(inputs, of, inputs.with_value(column, value), "link"):
            rows.append((name, label, contrast, count))
            totals.append(total[0])
    found = np.array(totals)
    is_infinite = np.abs(found[:, 1:] @ np.linalg.pinv(larger.fit.reported))[:, larger.fit.infinite].sum(axis=1) > 1e-6
    found[is_infinite, 0] = np.nan
    figures = pd.DataFrame(wald_columns(found[:, 0], delta_method(larger, found), level).T, None, COLUMNS.copy())
    table = pd.concat([pd.DataFrame(rows, columns=["column", "level", "contrast", "n"]), figures], axis=1)
    return table.assign(p_interaction=term_test(larger, term).p_value)


def with_interaction(model: Model, of: str, name: str) -> tuple[Model, str, Term]:
    """The larger model, its column of subgroups, and the interaction's term."""
    formula, recipe, values = model.design.formula, model.recipe, Evaluator(model.table).column(name)
    if name == of or name in names_in(formula.response):
        raise InputError(f"{name} is the {'effect itself' if name == of else 'response'}, so it makes no subgroups.")
    seen = model.observed_column(name)
    count = len(seen.seen_levels() if isinstance(seen, Factor) else np.unique(np.asarray(seen)[~np.isnan(seen)]))
    if count < 2 or (isinstance(seen, Factor) and count > MOST_LEVELS):
        raise InputError(f"Subgroups take from 2 to {MOST_LEVELS} levels, and {name} has {count:,} in the rows used.")
    own = variables_of(formula, name)
    if len(own) == 1 and own[0] in model.design.levels and (isinstance(seen, Factor) or count <= FEW_VALUES):
        variable = own[0]
    elif isinstance(values, Factor) or count <= FEW_VALUES:
        variable = Name(name) if isinstance(values, Factor) else call("factor", Name(name))
        formula = with_variable(formula, name, variable) if own else formula
    else:
        cut = float(np.nanquantile(np.asarray(seen), 0.5, method="lower"))
        cut = cut if cut < np.nanmax(np.asarray(seen)) else float(np.max(np.asarray(seen)[np.asarray(seen) < cut]))
        text = calendar.text(cut) if (calendar := calendar_of(values)) else level_name(float(f"{cut:.6g}"))
        codes = np.where(np.isnan(values), -1, np.asarray(values) > cut)
        halves, name = pd.Categorical.from_codes(codes, pd.Index([f"≤ {text}", f"> {text}"])), f"{name} half "
        recipe, variable = replace(recipe, table=recipe.table.assign(**{name: halves})), Name(name)
    term = (variables_of(formula, of)[0], variable)
    larger = with_term(with_term(formula, (variable,)), term)
    return model.chosen_spec.with_formula(larger).fit(recipe, model.limits), name, term
