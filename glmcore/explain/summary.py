"""The summary that an R user expects, for setting beside R's own."""

import math
import re
from decimal import Decimal

from glmcore.diagnosis.finding import rounded
from glmcore.errors import listing, upper_first
from glmcore.explain.labels import row_filter_phrases, weights_title
from glmcore.explain.numbers import MISSING, number
from glmcore.explain.penalty import penalty_phrases
from glmcore.models import features
from glmcore.models.model import Model, rows_left_out
from glmcore.tables.coefficients import coefficients
from glmcore.tables.groups import variance_components
from glmcore.tables.statistics import statistics


def summary(model: Model) -> str:
    """The model as plain text, laid out like R's `summary()`."""
    figures, table = statistics(model), coefficients(model, interval="wald")
    method = ", Firth's bias reduction" if model.spec.method == "firth" else ""
    lines = [f"Formula: {model.formula}", f"Family:  {model.family.title}, {model.link.name} link{method}"]
    lines += [f"Spread:  {model.spec.dispersion}"] if model.spec.dispersion else []
    lines += [f"Weights: {weights_title(model)}"] if model.spec.weights else []
    lines += [f"Options: {each}" for each in sorted(model.features - features.DESCRIBED)]
    if sets := model.imputation:
        helped = f", with {listing(model.spec.auxiliary, 99)}" * bool(model.spec.auxiliary)
        lines.append(f"Imputed: {listing(sets.names, 99)}{helped}; {len(sets)} sets, pooled by Rubin's rules")
    lines += [f"Series:  {model.correlation.title}"] if model.correlation else []
    inference = model.errors.inference if model.errors.is_robust else model.errors.classical
    lines += [f"Penalty: {_ascii_words(', '.join(penalty_phrases(model)))}"] if model.penalty else []
    lines.append(f"Errors:  {'none' if model.penalty else inference.title or 'from the model'}")
    lines += [f"Rows:    {_ascii_words(choice)}" for choice in row_filter_phrases(model)]
    if not model.converged:
        return "\n".join([*lines, "", "The fit did not converge, so it has no estimates."])
    letter = "z" if inference.df == math.inf else "t"
    rows = [["", "Estimate", "Std. Error", f"{letter} value", f"Pr(>|{letter}|)"]]
    for name, (estimate, error, statistic, p) in zip(table.index, table.to_numpy()[:, :4], strict=True):
        p_text = "<2e-16" if p < 2e-16 else _r_number(p, 3)
        rows.append([name, _r_number(estimate, 5), _r_number(error, 5), _r_number(statistic, 4), p_text])
    if "df" in table:
        for row, cell in zip(rows, ["df", *(_r_number(df, 3) for df in table["df"])], strict=True):
            row.insert(3, cell)
    if model.imputation:
        for row, cell in zip(rows, ["fmi", *(_r_number(x, 3) for x in table["missing_information"])], strict=True):
            row.append(cell)
        figures["iterations"] = math.nan
    if model.is_mixed:
        lines += ["", f"Random effects, by {model.random_effects.method_title}:"]
        lines += _align_columns(_random_effect_rows(model))
        lines.append("Groups: " + "; ".join(f"{each.name}, {each.count}" for each in model.random_effects.groupings))
        figures["deviance"] = math.nan
    own = [each for each in model.family.constants if each.name in model.shape and each.name != "theta"]
    if model.correlation or model.stratified:
        figures["deviance"] = figures["null_deviance"] = math.nan
    if own or model.spec.dispersion or model.correlation:
        figures["dispersion"] = math.nan  # the spread is in the likelihood, under its own name
    figures["residual_sd"] = figures["sigma"] if model.correlation and not model.is_mixed else math.nan
    if model.penalty:  # as glmnet prints them
        rows = [
            [name, "." if estimate == 0 else cell]
            for (name, cell, *_), estimate in zip(rows, [1, *table["estimate"]], strict=True)
        ]
    lines += ["", f"Coefficients{' (Wald tests)' * (not model.penalty)}:", *_align_columns(rows)]
    if model.errors.inference is not inference:
        units = model.errors.independent_units
        lines.append(f"These are R's large-sample errors. Elsewhere they allow for few {units}.")
    lines.append("")
    for label, key, df in (*((upper_first(each.label), each.name, None) for each in own), *_STATISTIC_LINES):
        if not math.isnan(figures.get(key, math.nan)):
            extra = f" on {rounded(figures[df], 6).replace(',', '')} degrees of freedom" if df else ""
            value = str(figures[key]) if key in ("iterations", "events") else _r_number(figures[key], 6)
            lines.append(f"{label + ':':>19} {value}{extra}")
    dropped = rows_left_out(model) | model.frame.dropped
    lines += [f"({count:,} rows left out: {why})" for why, count in dropped.items() if count]
    return "\n".join(lines)


def _align_columns(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]


def _random_effect_rows(model: Model) -> list[list[str]]:
    estimates = variance_components(model, interval=None)["estimate"]
    return [["", "Estimate"], *([str(name), _r_number(value, 5)] for name, value in estimates.items())]


_POWER = re.compile("([0-9.]+)×10([⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+)")
_DIGITS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_STATISTIC_LINES = [
    ("Dispersion", "dispersion", None),
    ("Residual SD", "residual_sd", None),
    ("Phi", "phi", None),
    ("Events", "events", None),
    ("Concordance", "concordance", None),
    ("Theta", "theta", None),
    ("Theta's std. error", "theta_std_error", None),
    ("Variance power", "power", None),
    ("Null deviance", "null_deviance", "df_null"),
    ("Residual deviance", "deviance", "df_residual"),
    ("Log-likelihood", "log_likelihood", None),
    ("AIC", "aic", None),
    ("Iterations", "iterations", None),
]


def _r_number(value: float, digits: int) -> str:
    """A figure as R prints it, such as 2.40e-05."""
    text = _POWER.sub(lambda found: f"{found[1]}e{int(found[2].translate(_DIGITS)):+03d}", number(value, digits))
    return _ascii_words(text).replace(MISSING, "NA").replace(",", "")


def _ascii_words(text: str) -> str:
    """A phrase with its numbers written out in signs that any terminal can print."""
    text = _POWER.sub(lambda found: format(Decimal(f"{found[1]}e{found[2].translate(_DIGITS)}"), "f"), text)
    return text.replace("−", "-").replace("∞", "Inf")
