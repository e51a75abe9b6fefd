"""Every registered family, through every public function, check, chart, report and script."""

import inspect
import re
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
import pytest
from recorded import close
from scipy import special
from studies import read

import glmcore
from glmcore import InputError, ModelSpec, diagnosis
from glmcore.charts import influence, plots, residuals, spread
from glmcore.charts.distribution import distribution_plot
from glmcore.explain.equation import equation_legend, equations
from glmcore.explain.headline import headline_figures
from glmcore.explain.sentences import effect_sentences
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.crosscheck import cross_check
from glmcore.export.methods import methods_paragraph
from glmcore.export.report import build_report
from glmcore.export.scripts.python import python_script
from glmcore.export.scripts.r import r_script
from glmcore.families import FAMILIES, Kind, Trait
from glmcore.ui.app.page import page_for

FORMS = {name: ModelSpec("y ~ x + g", name) for name in FAMILIES}
FORMS |= {
    f"{n}, spread": ModelSpec("y ~ x + g", n, dispersion="~ x + z")
    for n, f in FAMILIES.items()
    if f.takes_dispersion_formula
}
FORMS |= {f"{name}, smooth": ModelSpec("y ~ g + s(x, by = g, k = 4)", name) for name in FAMILIES if name != "cox"}
every_form = pytest.mark.parametrize("form", FORMS)
# What a public function needs besides a model. One that is added to `glmcore` is called without being listed here.
ARGUMENTS = {
    "row": lambda model: model.table[:1],
    "column": "x",
    "by": "g",
    "rows": lambda model: model.table[:3],
    "of": "x",
}


def table_for(family, n=160):
    """A response of the family's own kind, with every trait that it declares."""
    random = np.random.default_rng(1)
    table = pd.DataFrame({"x": random.uniform(-1, 1, n), "z": random.normal(size=n), "g": random.choice(["a", "b"], n)})
    eta = 0.6 * table.x + 0.4 * (table.g == "b")
    share, mean = (
        random.beta(9 * special.expit(eta), 9 * special.expit(-eta)),
        np.exp(1 + eta) * random.gamma(4, 0.25, n),
    )
    counts = random.poisson(mean) * (random.random(n) < (0.7 if family.two_part else 1))
    responses = {
        Kind.CONTINUOUS: eta + random.standard_t(4, n) / 2,
        Kind.POSITIVE: mean,
        Kind.TIME: mean,
        Kind.AMOUNT: random.gamma(random.poisson(mean / 2)),
        Kind.COUNT: counts + (Trait.TRUNCATED in family.traits),
        Kind.TRIALS: random.binomial(12, share) / 12,
        Kind.PROPORTION: np.clip(1.6 * share - 0.3, 0, 1) if family.has_point_mass else share,
    }
    return table.assign(y=responses.get(family.kind, np.digitize(eta + random.logistic(size=n), [-0.5, 1])), trials=12)


@cache
def analysis(form):
    spec, family = FORMS[form], FAMILIES[FORMS[form].family]
    spec = glmcore.ModelSpec(
        **vars(spec) | {"weights": "trials" if family.kind is Kind.TRIALS else None, "link": family.safe_link}
    )
    return FittedAnalysis.fit(read("t.csv", table_for(family).to_csv(index=False).encode()), spec)


def is_plain(text):
    return not re.search(r"\b(nan|inf|None)\b", text)


@every_form
def test_every_public_function_answers_or_refuses(form):
    model, answered = analysis(form).model, set()
    for name in glmcore.__all__:
        function = getattr(glmcore, name)
        first, *rest = inspect.signature(function).parameters.values() if inspect.isfunction(function) else [None]
        if first is None or first.name != "model" or (name == "stepwise" and "," in form) or name == "validate":
            continue
        needed = [ARGUMENTS[p.name] for p in rest if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]
        with suppress(InputError):
            function(model, *(value(model) if callable(value) else value for value in needed))
            answered.add(name)
    assert answered >= {"checks", "coefficients", "marginal_effects", "marginal_means", "predict", "term_tests"}
    assert ("prediction_intervals" in answered) == (
        model.fit.has_likelihood and not (model.categories or model.stratified)
    )
    assert ("risks" in answered) == (model.family.kind is Kind.TRIALS)


@every_form
def test_the_numbers_belong_to_one_distribution(form):
    model = analysis(form).model
    assert model.converged and page_for(model.spec)
    assert np.isfinite(glmcore.coefficients(model)[model.fit.finite].iloc[:, :6]).all(axis=None)
    assert np.isfinite(glmcore.term_tests(model)["p_value"]).all() or model.fit.infinite.any()
    if model.stratified:  # which has no distribution of its own
        return
    if not model.categories:
        close(glmcore.predict(model, model.table)["estimate"], model.fit.fitted)
    if not model.fit.has_likelihood:
        return
    own, trials = model.distribution(), 1 if model.response.trials is None else model.response.trials
    if model.family.fixed_dispersion:  # as in R, the others have one dispersion for errors and one for the AIC
        close((own.logpmf if model.family.discrete else own.logpdf)(model.fit.outcomes).sum(), model.fit.log_likelihood)
    if not model.categories:
        close(own.median() if model.family.kind is Kind.TIME else own.mean() / trials, model.fit.fitted)
        low, high = glmcore.prediction_intervals(model, model.table[:40]).to_numpy()[:, 1:].T
        assert np.mean((low <= model.response.y[:40]) & (model.response.y[:40] <= high)) > 0.8
    assert abs(glmcore.observations(model)["quantile_residual"].mean()) < 0.25


@every_form
def test_every_check_chart_and_sentence(form):
    fitted = analysis(form)
    model, found = fitted.model, fitted.findings
    for remedy in (remedy for finding in found for remedy in finding.remedies):
        assert page_for(remedy.spec) and remedy.spec.fit(model.table).converged
    shown = residuals.ResidualPlotData(model, "pearson_residual")
    for plot in (
        residuals.residuals_against_fitted,
        residuals.residual_qq_plot,
        residuals.leverage_plot,
        influence.cooks_distance_plot,
    ):
        assert plot(shown).tables
    for chart in (
        plots.plot_curve(model, "x"),
        spread.predictive_check_plot(model),
        distribution_plot(model, model.table[:1], 0.5),
    ):
        assert chart is None or chart.tables
    for data in (diagnosis.dfbetas(model), diagnosis.partial_residuals(model, "x"), diagnosis.autocorrelation(model)):
        assert len(data)
    told = [line for _, lines in effect_sentences(model, fitted.effects, 0.95) for line in lines]
    told += [f"{figure.label} {figure.value} {figure.note}" for figure in headline_figures(model, {})]
    told += [diagnosis.clean_verdict(model, found), *(finding.message for finding in found), str(model)]
    told += [equation_legend(model), *equations(model, glmcore.coefficients(model))]
    assert all(map(is_plain, told)), told
    if model.family.kind not in (Kind.TRIALS, Kind.ORDERED, Kind.NOMINAL):
        assert not re.search(r"probability of y|P\(y\)|0/1", " ".join(told))


@every_form
def test_exports_name_this_family_and_no_other(form):
    fitted = analysis(form)
    model, family = fitted.model, fitted.model.family
    assert build_report(fitted)
    paragraph = methods_paragraph(fitted)
    assert is_plain(paragraph) and (family.title in paragraph or model.is_linear)
    assert ("spread" in paragraph) == bool(model.spec.dispersion)
    scripts = r_script(fitted).text + python_script(fitted).text
    assert not re.search(r"multinom|polr|clm\(|Ordered", scripts) or model.categories
    assert not re.search(r"hurdle|zeroinfl|ZeroInflated", scripts, re.IGNORECASE) or family.two_part
    with suppress(InputError):
        assert cross_check(model).agrees
