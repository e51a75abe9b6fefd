"""The tests of a model's terms as a paper's table: an analysis of variance, where the model has one."""

import numpy as np
import pandas as pd

from glmcore.errors import listing
from glmcore.explain.effects import term_title, variable_title
from glmcore.explain.numbers import fixed, number, short
from glmcore.explain.tables import TableStyle, WordedTable
from glmcore.formula.syntax import names_in
from glmcore.formula.terms import variable_label
from glmcore.models.model import Model

MEANINGS = {
    2: "Type II: each term is tested given all the others, except those that contain it.",
    3: "Type III: each term is tested given all the others, averaged over any factor that it interacts with.",
}


def anova_table(model: Model, tests: pd.DataFrame, kind: int, style: TableStyle) -> WordedTable:
    """`tests` are `term_tests` of that `kind`."""
    within, rows, note = tests.get("df_denominator", pd.Series(np.nan, tests.index)), [], MEANINGS[kind]
    numbers = [v for term in model.design.formula.terms if len(term) > 1 for v in term if v not in model.design.levels]
    if kind == 3 and numbers:
        others = listing(model.labels.titles(names_in(*numbers)), last="or")
        note += f" A term that interacts with {others} is tested where that is zero."
    titles = {
        ":".join(map(variable_label, term)): " × ".join(variable_title(variable, model.labels) for variable in term)
        for term in model.design.formula.all_terms
    }
    has_squares = "sum_sq" in tests
    is_classical = has_squares and not model.errors.is_robust
    for (term, row), df in zip(tests.iterrows(), within, strict=True):
        degrees = short(row["df"], 3) + f" and {short(df, 3)}" * bool(df < np.inf and not is_classical)
        statistic = fixed(row["statistic"], 2) if np.isfinite(row["statistic"]) else number(np.nan)
        title, test = titles.get(str(term)) or term_title(model, str(term)), [statistic, style.p(row["p_value"])]
        if has_squares:
            squares = number(row["sum_sq"], 4), degrees, number(row["sum_sq"] / max(row["df"], 1), 4)
            rows.append([title, *squares, *test, style.share(row["partial_eta_squared"], 3)])
        else:
            rows.append([title, degrees, *test])
    if not has_squares:
        kinds = list(dict.fromkeys(tests["test"]))
        header = ["Term", "df", "F" if kinds == ["F"] else "χ²" if "F" not in kinds else "χ² or F", "p"]
        note += f" They are {listing(kinds)} tests."
        return WordedTable("Tests of terms", header, rows, tests, note)
    fit = model.fit
    rows.append(["Residual", number(fit.deviance, 4), short(fit.df_residual), number(fit.dispersion, 4), "", "", ""])
    header = ["Term", "Sum of squares", "df", "Mean square", "F", "p", "Partial η²"]
    note += " The F tests use the robust errors, and are not ratios of mean squares." * (not is_classical)
    return WordedTable("Analysis of variance", header, rows, tests, note)
