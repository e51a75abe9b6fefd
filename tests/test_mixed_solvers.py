"""The mixed solvers against the mathematics: dense matrices, numerical integrals and differences."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from grouped import fitted, visits
from scipy import special, stats

import glmcore
from glmcore.fitting.mixed import elimination

rng = np.random.default_rng(0)
N = 500
A = rng.integers(170, size=N)
TABLE = pd.DataFrame({"a": A, "mid": A // 3, "top": A // 20, "few": rng.integers(6, size=N)})
TABLE = TABLE.assign(many=rng.integers(160, size=N), x=rng.normal(size=N), z=rng.normal(size=N), w=rng.uniform(1, 2, N))
ETA = 0.3 * TABLE.x + sum(rng.normal(0, 0.5, 170)[TABLE[name]] for name in ("a", "mid", "top", "few", "many"))
ETA += rng.normal(0, 0.4, 170)[TABLE.mid] * TABLE.x
TABLE = TABLE.assign(y=rng.normal(ETA), count=rng.negative_binomial(3, 3 / (3 + np.exp(1 + ETA))))
LAYOUTS = {
    "one grouping": "(x + z | mid)",
    "densely crossed": "(x | mid) + (z | few)",
    "sparsely crossed": "(1 | a) + (1 | many) + (1 | few)",
    "nested": "(1 | a) + (x | mid) + (1 | top)",
}


def covariance(model, rows):
    """ZGZ' between new rows and the fitted ones, written out."""
    total = 0
    for each, factor in zip(model.random_effects.terms, model.random_effects.effects.factors, strict=True):
        same = each.groups.codes_for(rows)[:, None] == each.groups.codes
        total = total + same * (each.columns_for(rows).T @ factor @ factor.T @ each.columns)
    return total


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_linear_fit_is_generalised_least_squares(layout):
    model = glmcore.fit(f"y ~ x + {LAYOUTS[layout]}", TABLE, weights="w")
    x, y, between = np.column_stack([np.ones(N), TABLE.x]), TABLE.y.to_numpy(), covariance(model, TABLE)
    inverse = np.linalg.inv(between + np.diag(model.fit.dispersion / TABLE.w))
    spread = np.linalg.inv(x.T @ inverse @ x)
    left = y - x @ (beta := spread @ x.T @ inverse @ y)
    determinants = np.linalg.slogdet(inverse)[1] + np.linalg.slogdet(spread)[1]
    assert model.fit.log_likelihood == pytest.approx(
        (determinants - left @ inverse @ left - (N - 2) * np.log(2 * np.pi)) / 2
    )
    np.testing.assert_allclose(
        glmcore.coefficients(model)[["estimate", "std_error"]].T, [beta, spread.diagonal() ** 0.5]
    )
    projection = inverse - inverse @ x @ spread @ x.T @ inverse
    np.testing.assert_allclose(
        model.residuals.leverage, 1 - projection.diagonal() * model.fit.dispersion / TABLE.w, atol=1e-8
    )

    # Rows that pair levels as no fitted row does, against Henderson's variance of the error of prediction.
    rows = TABLE.iloc[:30].assign(few=TABLE.few.to_numpy()[30:60], many=TABLE.many.to_numpy()[60:90], top=3)
    shared = covariance(model, rows)
    pairs = zip(model.random_effects.terms, model.random_effects.effects.factors, strict=True)
    own = sum(np.sum((factor.T @ each.columns_for(rows)) ** 2, axis=0) for each, factor in pairs)
    gaps = x[:30] - shared @ inverse @ x
    grouped = model.predictions._grouped_rows(rows)[0]
    np.testing.assert_allclose(glmcore.predict(model, rows).estimate, x[:30] @ beta + shared @ inverse @ left)
    np.testing.assert_allclose(
        grouped.variances(model.random_effects.effects)[0], own - np.sum(shared @ inverse * shared, axis=1)
    )
    errors = model.errors.inference.of_rows(grouped.link_gradients()).errors
    np.testing.assert_allclose(errors**2, np.sum(gaps @ spread * gaps, axis=1), rtol=1e-6)


def assert_exact_derivatives(point):
    point = point.at(point.parameters + rng.normal(0, 0.05, len(point.parameters)))
    sides = [
        [point.at(point.parameters + side * step) for side in (1, -1)] for step in np.eye(len(point.parameters)) * 1e-5
    ]
    gradient, hessian = (
        np.array([getattr(a, name) - getattr(b, name) for a, b in sides]) / 2e-5 for name in ("value", "gradient")
    )
    np.testing.assert_allclose(point.gradient, gradient, atol=1e-5 * np.abs(gradient).max())
    np.testing.assert_allclose(point.hessian, hessian, atol=3e-4 * np.abs(hessian).max())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_gradients_and_hessians_are_exact(layout):
    linear = glmcore.fit(f"y ~ x + {LAYOUTS[layout]}", TABLE, weights="w").fit.estimate.point
    laplace = glmcore.fit(f"count ~ x + {LAYOUTS[layout]}", TABLE, "negative_binomial").fit.estimate.point
    for point in (linear, linear.with_sigma(reml=False), laplace):
        assert_exact_derivatives(point)


@pytest.mark.parametrize("nodes", [2, 5, 21, None])
@pytest.mark.parametrize("name", ["ordinal", "inflated"])
def test_quadrature_has_exact_derivatives_however_few_its_nodes(name, nodes):
    assert_exact_derivatives(fitted(name).refit(quadrature=nodes).fit.estimate.point)


def test_rough_steps_reach_the_same_peak(monkeypatch):
    formula = "y ~ x + (1 | a) + (1 | many)"
    rough = glmcore.fit(formula, TABLE)
    assert rough.fit.estimate.point.elimination.is_nearly_diagonal
    monkeypatch.setattr(elimination, "COSTLY", 10_000)
    pd.testing.assert_frame_equal(
        glmcore.coefficients(rough), glmcore.coefficients(glmcore.fit(formula, TABLE)), rtol=1e-3
    )


def test_quadrature_gives_the_integral_where_pairs_differ_greatly():
    data = visits(clinics=150, size=1, spread=4)
    model = glmcore.fit("cured ~ x + (1 | clinic)", data, "binomial")
    effects, sign = np.linspace(-8, 8, 801)[:, None], np.where(data.cured == "yes", 1, -1)
    eta = (
        model.fit.estimates[0]
        + model.fit.estimates[1] * data.x.to_numpy()
        + effects * model.random_effects.effects.factors[0][0, 0]
    )
    by_clinic = pd.DataFrame(special.log_expit(sign * eta).T).groupby(data.clinic).sum().to_numpy()
    integral = special.logsumexp(by_clinic + stats.norm.logpdf(effects.T), axis=1) + np.log(0.02)
    assert model.fit.log_likelihood == pytest.approx(integral.sum(), abs=1e-4)
    assert abs(model.refit(quadrature=1).fit.log_likelihood - integral.sum()) > 1


@pytest.mark.parametrize(("response", "family"), [("sloped", "gaussian"), ("events", "poisson")])
@pytest.mark.parametrize(("origin", "unit"), [(2010, 4), (60_000, 25_000), (1.7e9, 3e5), (0, 1e-7)])
def test_origins_and_units_change_nothing(response, family, origin, unit):
    data, formula = visits(), f"{response} ~ x + arm + (x | clinic)"
    plain = glmcore.fit(formula, data, family, method="ml")
    moved = plain.refit(data.assign(x=origin + unit * data.x))
    assert (moved.fit.log_likelihood, moved.fit.iterations) == (
        pytest.approx(plain.fit.log_likelihood, abs=1e-6),
        plain.fit.iterations,
    )
    first, second = (glmcore.coefficients(model).iloc[1:, 2:4] for model in (plain, moved))
    pd.testing.assert_frame_equal(first, second, rtol=1e-4)
    first, second = (glmcore.variance_components(model).loc["sd_x|clinic"].iloc[3:] for model in (plain, moved))
    np.testing.assert_allclose(first.astype(float), second.astype(float) * unit, rtol=2e-3, atol=1e-6)


@pytest.mark.parametrize("spread", [1e-3, 30, 3000])
def test_a_balanced_layout_gives_the_analysis_of_variance(spread):
    random, group = np.random.default_rng(1), np.repeat(np.arange(12), 5)
    y = 1e6 + spread * random.normal(size=12)[group] + random.normal(size=60)
    within, means = y.reshape(12, 5).var(axis=1, ddof=1).mean(), y.reshape(12, 5).mean(axis=1)
    model = glmcore.fit("y ~ 1 + (1 | group)", pd.DataFrame({"y": y, "group": group}))
    between = means.var(ddof=1) - within / 5
    expected = ([between, within], 11) if between > 0 else ([0, y.var(ddof=1)], 59)
    np.testing.assert_allclose(glmcore.variance_components(model).estimate ** 2, expected[0], rtol=1e-4)
    assert glmcore.coefficients(model).df.iloc[0] == pytest.approx(expected[1], rel=2e-3)


def test_a_profile_limit_lies_where_the_likelihood_has_fallen_by_its_quantile():
    model = fitted("binary").refit(visits(clinics=40))
    point, limits = model.fit.estimate.point, glmcore.variance_components(model, 0.9).iloc[0, -2:]
    for limit in limits:
        start = point.at(np.append(point.parameters[:-1], limit))
        held = glmcore.fitting.mixed.search.minimise(start, np.eye(4)[:, :3]).point
        assert 2 * (held.value - point.value) == pytest.approx(stats.chi2.ppf(0.9, 1), abs=2e-3)


def test_frequencies_are_repeated_rows():
    data = visits()
    for name in ("linear", "gamma", "binary"):
        counted = replace(fitted(name).spec, weights="w", weighting="frequency").fit(data)
        repeated = fitted(name).refit(data.loc[data.index.repeat(data.w)])
        assert counted.fit.log_likelihood == pytest.approx(repeated.fit.log_likelihood)
        pd.testing.assert_frame_equal(glmcore.coefficients(counted), glmcore.coefficients(repeated), rtol=1e-3)


@pytest.mark.parametrize("seed", [27, 1529])
def test_the_higher_of_two_peaks_is_found(seed):
    """In one of these studies the higher peak is at zero, and in the other the lower is."""
    random = np.random.default_rng(seed)
    group = np.repeat(np.arange(count := random.integers(3, 8)), random.choice([1, 1, 2, 3, 8, 25], count))
    x, noise = random.normal(size=(2, len(group)))
    y = noise + random.choice([0, 0.5, 2]) * random.standard_t(3, size=count)[group]
    point = glmcore.fit(
        "y ~ x + (1 | group)", pd.DataFrame({"group": group, "x": x, "y": y}), method="ml"
    ).fit.estimate.point
    heights = -np.array([point.at(np.array([theta])).value for theta in np.linspace(0, 8, 81)])
    assert heights[0] > heights[1] and np.any(np.diff(heights) > 0)
    assert -point.value >= heights.max() - 1e-9


def test_a_smooth_beside_an_intercept_is_mgcvs():
    """gam(y ~ s(x) + arm + s(clinic, bs = "re"), method = "REML")"""
    model = glmcore.fit("y ~ s(x) + arm + (1 | clinic)", (data := visits()).assign(y=data.score + np.sin(2.5 * data.x)))
    found = [
        model.smooths[0].edf,
        *glmcore.coefficients(model).loc["armplacebo"].iloc[:2],
        *glmcore.variance_components(model).estimate,
    ]
    assert found == pytest.approx([5.716239, -0.07442811, 0.30286693, 0.6550055, 1.0235769], rel=1e-4)
