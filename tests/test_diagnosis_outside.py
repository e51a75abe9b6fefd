"""What the model leaves out: groups, time, and too little data. And the checks of a mixed model."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter
from scipy.special import expit

import glmcore
from glmcore.datasets import load_example
from glmcore.diagnosis import clean_verdict, findings, group_residuals
from glmcore.diagnosis.checks import groups
from glmcore.diagnosis.inputs import inputs_of
from glmcore.diagnosis.penalised import unpenalised_version
from glmcore.models.spec import Range


def found(formula, data, family="gaussian", **options):
    return {finding.check: finding for finding in findings(glmcore.fit(formula, data, family, **options))}


def first(formula, data, family="gaussian", **options):
    return next(iter(found(formula, data, family, **options).values()))


def grouped(seed, count=30, size=8, spread=1.0):
    rng = np.random.default_rng(seed)
    unit = rng.permutation(count * size) // size
    table = pd.DataFrame({"unit": unit, "x": rng.normal(size=len(unit)), "treated": unit % 2})
    return rng, table.assign(eta=0.5 * table["x"] + spread * rng.normal(size=count)[unit])


@pytest.mark.parametrize("size", [2, 8])
@pytest.mark.parametrize(
    "written", [lambda u: 100 + u, lambda u: 7.0 * u, lambda u: "u" + u.astype(str), pd.Categorical]
)
def test_groups_are_found_however_they_are_written(written, size):
    rng, table = grouped(0, 240 // size, size, 1.3)
    table = table.assign(y=rng.normal(table.pop("eta")), unit=written(table["unit"]))
    finding = first("y ~ x + treated", table)
    assert (finding.check, finding.columns) == ("dependence", ("unit",))
    assert "too narrow for treated" in finding.message
    intercept, clustered = (remedy.spec for remedy in finding.remedies)
    assert (intercept.formula, clustered.cluster) == ("y ~ x + treated + (1 | unit)", "unit")


@pytest.mark.parametrize(("size", "levels"), [(4, 2), (400, 40)])
def test_the_test_of_groups_is_the_f_test_of_one_more_factor(size, levels):
    rng, table = grouped(1, 12, size, 1.2 / size**0.5)
    table = table.assign(y=table.pop("eta") + rng.uniform(-1, 1, len(table)), f=rng.integers(levels, size=len(table)))
    small, large = (glmcore.fit(f"y ~ factor(f) + x + {last}", table) for last in ("treated", "factor(unit)"))
    df = small.fit.df_residual - large.fit.df_residual
    ratio = (small.fit.deviance - large.fit.deviance) / df / large.fit.dispersion
    assert groups.grouping_test(inputs_of(small))[1].p_value == pytest.approx(
        stats.f.sf(ratio, df, large.fit.df_residual), 1e-6, 0
    )


def test_the_search_over_many_columns_is_allowed_for():
    alarms = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.integers(20, size=(150, 40))).add_prefix("site").assign(y=rng.normal(size=150))
        alarms += groups.grouping_test(inputs_of(glmcore.fit("y ~ 1", table)))[1].p_value < 0.05
    assert alarms <= 5  # more has a chance of 1.4%; without the allowance nearly nine in ten would fail


@pytest.mark.parametrize(
    "other",
    [
        lambda rng, y, z: pd.qcut(y, 8).astype(str),
        lambda rng, y, z: np.round(10 * y + rng.normal(size=len(y))),
        lambda rng, y, z: np.round(50 + 10 * z),
        lambda rng, y, z: rng.poisson(np.exp(0.5 + 0.6 * z)),
        lambda rng, y, z: 17 + np.ceil(40 * stats.norm.cdf(z)),
    ],
    ids=["bands of the response", "the response again", "a measurement", "a count", "an even measurement"],
)
def test_what_restates_or_predicts_the_response_is_no_grouping(other):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 600))
    y = x + z + rng.normal(size=600)
    assert found("y ~ x", pd.DataFrame({"x": x, "y": y, "other": other(rng, y, z)}))["dependence"].status == "ok"


def test_numbered_sites_are_found_in_any_order_though_neighbours_are_alike():
    rng = np.random.default_rng(4)
    site = np.repeat(np.arange(25), rng.integers(4, 20, 25))
    table = pd.DataFrame({"site": site + 101, "x": rng.normal(size=len(site))})
    table["y"] = rng.normal(table["x"] + np.sort(rng.normal(size=25))[site])
    listed, shuffled = first("y ~ x", table), first("y ~ x", table.sample(frac=1, random_state=0))
    assert listed.columns == ("site",) and listed.harm > 1 and shuffled.message == listed.message


def test_a_few_uneven_levels_may_be_a_missing_predictor():
    rng = np.random.default_rng(0)
    job = rng.choice(6, 400, p=[0.35, 0.25, 0.15, 0.1, 0.1, 0.05])
    table = pd.DataFrame({"x": rng.normal(size=400), "job": np.array(list("abcdef"))[job], "y": rng.normal(job % 3)})
    finding = first("y ~ x", table)
    assert (finding.status, finding.columns) == ("remark", ("job",)) and finding.message.endswith("?")


def test_an_outcome_that_is_repeated_on_each_row_of_a_group_gets_clustered_errors():
    _, table = grouped(2)
    table["y"] = table.pop("eta") - 0.5 * table["x"]
    assert [remedy.spec.cluster for remedy in first("I(round(y, 6)) ~ treated", table).remedies] == ["unit"]


def test_groups_are_found_among_the_rows_that_a_range_keeps():
    rng, table = grouped(3)
    table["y"] = rng.normal(table.pop("eta"))
    model = glmcore.fit("y ~ x + treated", table, ranges=(Range("x", -1, 2),))
    assert findings(model)[0].columns == ("unit",)
    means = group_residuals(model, "unit")["estimate"]
    residuals = glmcore.observations(model)["response_residual"]
    assert np.corrcoef(means, residuals.groupby(table["unit"].astype(str)).mean()[means.index])[0, 1] > 0.99


def series(**columns):
    rng = np.random.default_rng(0)
    x = rng.normal(size=120)
    return pd.DataFrame({"x": x, "y": x + lfilter([1], [1, -0.6], rng.normal(size=120)), **columns})


@pytest.mark.parametrize(
    "when",
    [
        np.arange(1900, 2020),
        pd.date_range("2020-01-01", periods=120),
        pd.date_range("2010-01-01", periods=120, freq="MS").strftime("%Y-%m"),
        np.repeat(np.arange(1990, 2020), 4),
    ],
    ids=["years", "dates", "months as text", "the years of quarters"],
)
def test_ar1_and_newey_west_are_prescribed_where_a_column_shows_time(when):
    finding = first("y ~ x", series(when=when))
    assert finding.harm > 1 and finding.columns == ("when",)
    assert finding.remedies[-1].spec.covariance == "HAC"
    if len(set(when)) == len(when) and not isinstance(when[0], str):
        assert finding.remedies[0].spec.correlation == "ar1(when)"


@pytest.mark.parametrize("columns", [{}, {"id": np.arange(120)}])
def test_serial_correlation_is_otherwise_a_remark(columns):
    finding = first("y ~ x", series(**columns))
    assert (finding.check, finding.status) == ("dependence", "remark") and "If the rows are" in finding.message


def test_counts_listed_with_their_zeros_last_are_no_series():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": (x := rng.normal(size=1000)), "y": rng.poisson(np.exp(0.3 * x - 1))})
    table = table.sort_values("y", key=lambda y: y == 0, kind="stable")
    assert found("y ~ x", table, "poisson")["dependence"].status == "ok"


def test_a_panel_sorted_by_year_is_grouped():
    rng, table = grouped(4, 40, 6, 2)
    table = table.assign(y=rng.normal(table.pop("eta")), year=2000 + table.groupby("unit").cumcount())
    finding = first("y ~ x + treated", table.sort_values(["year", "unit"]))
    assert finding.columns == ("unit",) and "too narrow for treated" in finding.message


def test_overfitting_counts_events_and_spares_experiments():
    births = load_example("birthwt")
    finding = first("low ~ (age + lwt + smoke + ui + ftv + ptl)^2", births, "binomial")
    assert finding.check == "overfitting" and f"21 slopes rest on {births['low'].sum()} events" in finding.message
    assert finding.remedies[0].spec.formula == "low ~ age + lwt + smoke + ui + ftv + ptl"
    runs = pd.DataFrame(np.indices((2, 2, 2, 2)).reshape(4, -1).T, columns=list("abcd"))
    runs["y"] = np.random.default_rng(0).normal(size=16)
    assert found("y ~ (a + b + c + d)^2", runs)["overfitting"].status == "ok"


def survey_of_rare_events():
    """Twelve events in 300 rows. They weigh a hundred times as much as the others, and one row weighs nothing."""
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 6)), columns=list("abcdef"))
    return table.assign(y=np.arange(300) < 12, w=np.r_[[100.0] * 12, [1.0] * 287, 0]).astype({"y": int})


def test_survey_weights_add_no_events_and_take_no_trials_away():
    table, terms = survey_of_rare_events(), "a + b + c + d + e + f"
    for response in ("y", "cbind(y, 10 - y)"):
        finding = found(f"{response} ~ {terms}", table, "binomial", weights="w", weighting="sampling")["overfitting"]
        assert "6 slopes rest on 12 events" in finding.message


def test_survey_weights_add_no_events_to_a_time():
    table = survey_of_rare_events().assign(time=np.random.default_rng(1).exponential(size=300))
    model = glmcore.fit("Surv(time, y) ~ a", table, "cox", weights="w", weighting="sampling")
    assert glmcore.statistics(model)["events"] == 12


def test_survey_weights_make_no_room_for_unpenalised_terms():
    options = {"weights": "w", "weighting": "sampling", "penalty": "ridge"}
    model = glmcore.fit("y ~ a + b + c + d + e + f", survey_of_rare_events(), "binomial", **options)
    assert len(unpenalised_version(model).design.formula.terms) == 12 // 5


def test_a_clean_verdict_says_what_it_could_not_see():
    model = glmcore.fit("bwt ~ lwt + smoke", load_example("birthwt"))
    assert "Not checked: groups that no column marks" in clean_verdict(model, findings(model))
    model = glmcore.fit("wheeze ~ smoke + (1 | child)", load_example("wheeze").drop(columns="age"), "binomial")
    assert "Not checked: serial correlation within groups" in clean_verdict(model, findings(model))


MIXED = {
    "gaussian": lambda rng, eta: rng.normal(eta),
    "binomial": lambda rng, eta: rng.binomial(1, expit(eta)),
    "poisson": lambda rng, eta: rng.poisson(np.exp(1 + eta)),
    "ordinal": lambda rng, eta: np.digitize(rng.logistic(eta), [-1, 1]),
}


def mixed(seed, family, change=lambda rng, table: 0):
    rng, table = grouped(seed, 40, 10, 0.6)
    table["item"] = rng.choice(list("abcdefghijkl"), len(table))
    table["y"] = MIXED[family](rng, table.pop("eta") + change(rng, table))
    return first("y ~ x + treated + (1 | unit)", table, family)


def test_healthy_mixed_models_pass():
    alarms = [mixed(seed, family).status != "ok" for family in MIXED for seed in range(10)]
    assert sum(alarms) <= 5  # at 5%, more has a chance of 1.4%


@pytest.mark.parametrize("family", MIXED)
@pytest.mark.parametrize(
    ("check", "change", "cure"),
    [
        ("random_slopes", lambda rng, t: 1.6 * rng.normal(size=40)[t["unit"]] * t["x"].clip(-1, 1), "(x | unit)"),
        ("dependence", lambda rng, t: 1.2 * rng.normal(size=12)[pd.factorize(t["item"])[0]], "(1 | item)"),
        ("linearity", lambda rng, t: 1 - 0.8 * t["x"] ** 2, "poly(x, 2)"),
    ],
)
def test_a_mixed_model_gets_the_battery(family, check, change, cure):
    finding = mixed(0, family, change)
    assert finding.check == check and cure in finding.remedies[0].spec.formula


def test_an_outlying_group_keeps_its_rows():
    finding = mixed(0, "gaussian", lambda rng, t: 7 * (t["unit"] == 3))
    assert finding.title == "Outlying group" and finding.message.startswith("unit 3 lies")
    assert "I(unit == 3)" in finding.remedies[0].spec.formula and not finding.remedies[0].spec.without


def test_an_outlying_group_can_be_a_date():
    rng, days = np.random.default_rng(0), np.repeat(np.arange(15), 8)
    y = rng.normal(size=15)[days] + rng.normal(size=120) + 20 * (days == 3)
    model = glmcore.fit("y ~ 1 + (1 | day)", pd.DataFrame({"y": y, "day": np.datetime64("2020-01-01") + days}))
    finding = next(finding for finding in findings(model) if finding.title == "Outlying group")
    assert 'I(day == "2020-01-04")' in finding.remedies[0].spec.formula


def test_groups_above_a_mixed_models_own():
    rng, table = grouped(0, 60, 5, 0.5)
    table["clinic"] = "c" + (table["unit"] // 6).astype(str)
    table["y"] = rng.normal(table.pop("eta") + 1.5 * rng.normal(size=10)[table["unit"] // 6])
    assert first("y ~ x + (1 | unit)", table).remedies[0].spec.formula == "y ~ x + (1 | unit) + (1 | clinic)"


def test_a_score_test_given_groups_agrees_with_the_fit_that_has_the_term():
    rng, table = grouped(5, 40, 6)
    table["y"] = rng.normal(table.pop("eta") + 0.5 * table["x"] * table["treated"])
    score = found("y ~ x + treated + (1 | unit)", table)["interaction"].p_value
    wald = glmcore.term_tests(glmcore.fit("y ~ x * treated + (1 | unit)", table))["p_value"].iloc[-1]
    assert stats.norm.isf(score / 2) == pytest.approx(stats.norm.isf(wald / 2), rel=0.15)


def test_labels_that_each_centre_uses_again():
    rng, table = grouped(0, 60, 4)
    table = table.assign(y=rng.normal(table.pop("eta")), age=rng.uniform(20, 70, 60)[table["unit"]])
    table = table.assign(centre=np.where(table["unit"] < 30, "north", "south"), unit=table["unit"] % 30)
    assert "(1 | unit:centre)" in first("y ~ x + age + (1 | unit)", table).remedies[0].spec.formula


def test_a_predictor_in_steps_of_one_is_not_time():
    height = np.arange(58, 73)
    finding = first(
        "y ~ height", pd.DataFrame({"height": height, "y": 3 * height + (height - 65) ** 2 / 12 + height % 3 / 5})
    )
    assert finding.check == "linearity" and finding.harm > 1


def test_uneven_groups_that_were_numbered_by_place():
    rng = np.random.default_rng(0)
    district = rng.permutation(np.repeat(np.arange(60), rng.integers(3, 40, 60)))
    effects = rng.normal(size=60) + np.linspace(-1, 1, 60)
    table = pd.DataFrame(
        {"district": district, "x": rng.normal(size=len(district)), "y": rng.normal(effects[district])}
    )
    assert first("y ~ x", table).columns == ("district",)
