"""The summary that an R user expects, for setting beside R's own."""

import math
import re

from glmcore.explain.labels import capital, row_choices, weights_title
from glmcore.explain.numbers import MISSING, number
from glmcore.models import features
from glmcore.models.model import Model, left_out
from glmcore.tables.coefficients import coefficients
from glmcore.tables.groups import variance_components
from glmcore.tables.statistics import statistics


def summary(model: Model) -> str:
    figures, table = statistics(model), coefficients(model, interval="wald")
    method = ", Firth's bias reduction" if model.spec.method == "firth" else ""
    lines = [f"Formula: {model.formula}", f"Family:  {model.family.title}, {model.link.name} link{method}"]
    lines += [f"Spread:  {model.spec.dispersion}"] if model.spec.dispersion else []
    lines += [f"Weights: {weights_title(model)}"] if model.spec.weights else []
    lines += [f"Options: {each}" for each in sorted(model.features - features.CLASSICAL)]
    inference = model.errors.inference if model.errors.is_robust else model.errors.classical
    lines.append(f"Errors:  {inference.title or 'from the model'}")
    lines += [f"Rows:    {_in_ascii(choice)}" for choice in row_choices(model)]
    if not model.converged:
        return "\n".join([*lines, "", "The fit did not converge, so it has no estimates."])
    letter = "z" if inference.df == math.inf else "t"
    rows = [["", "Estimate", "Std. Error", f"{letter} value", f"Pr(>|{letter}|)"]]
    for name, (estimate, error, statistic, p) in zip(table.index, table.to_numpy()[:, :4], strict=True):
        rows.append(
            [
                name,
                _figure(estimate, 5),
                _figure(error, 5),
                _figure(statistic, 4),
                "<2e-16" if p < 2e-16 else _figure(p, 3),
            ]
        )
    if "df" in table:
        for row, cell in zip(rows, ["df", *(_figure(df, 3) for df in table["df"])], strict=True):
            row.insert(3, cell)
    if model.is_mixed:
        lines += ["", f"Random effects, by {model.random_effects.method_title}:", *_aligned(_random_effects(model))]
        lines.append(
            "Groups: " + "; ".join(f"{groups.name}, {groups.count}" for groups in model.random_effects.groupings)
        )
        figures["deviance"] = math.nan
    own = [each for each in model.family.constants if each.name in model.shape and each.name != "theta"]
    if own or model.spec.dispersion:
        figures["dispersion"] = math.nan  # the spread is in the likelihood, under its own name
    lines += ["", "Coefficients (Wald tests):", *_aligned(rows), ""]
    if model.errors.inference is not inference:
        lines[-1:] = [
            f"These are R's large-sample errors. Elsewhere they allow for few {model.errors.independent_units}.",
            "",
        ]
    for label, key, df in (*((capital(each.label), each.name, None) for each in own), *_LINES):
        if not math.isnan(figures.get(key, math.nan)):
            extra = f" on {figures[df]:.6g} degrees of freedom" if df else ""
            value = str(figures[key]) if key == "iterations" else _figure(figures[key], 6)
            lines.append(f"{label + ':':>19} {value}{extra}")
    lines += [
        f"({count:,} rows left out: {why})" for why, count in (left_out(model) | model.frame.dropped).items() if count
    ]
    return "\n".join(lines)


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]


def _random_effects(model: Model) -> list[list[str]]:
    estimates = variance_components(model, interval=None)["estimate"]
    return [["", "Estimate"], *([str(name), _figure(value, 5)] for name, value in estimates.items())]


_POWER = re.compile("×10([⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+)")
_DIGITS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_LINES = [
    ("Dispersion", "dispersion", None),
    ("Theta", "theta", None),
    ("Theta's std. error", "theta_std_error", None),
    ("Variance power", "power", None),
    ("Null deviance", "null_deviance", "df_null"),
    ("Residual deviance", "deviance", "df_residual"),
    ("Log-likelihood", "log_likelihood", None),
    ("AIC", "aic", None),
    ("Iterations", "iterations", None),
]


def _figure(value: float, digits: int) -> str:
    return _in_ascii(number(value, digits)).replace(MISSING, "NA").replace(",", "")


def _in_ascii(text: str) -> str:
    """Numbers as R prints them, which any terminal can."""
    return _POWER.sub(lambda power: "e" + power[1].translate(_DIGITS), text).replace("−", "-").replace("∞", "Inf")
