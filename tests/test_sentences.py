"""The number in every sentence is what `predict` gives for the change that the sentence describes."""

import re

import numpy as np
import pandas as pd
import pytest

import glmcore
from glmcore.charts import plots
from glmcore.datasets import load_example
from glmcore.explain.effects import readable_effects
from glmcore.explain.groups import variance_rows
from glmcore.explain.labels import describe_fit_options, spread_note
from glmcore.explain.sentences import effect_sentences
from glmcore.explain.summary import summary
from glmcore.export.analysis import FittedAnalysis, SourceData
from glmcore.export.contents import table_makers
from glmcore.export.methods import methods_paragraph
from glmcore.export.pictures import render_chart
from glmcore.families import FAMILIES
from glmcore.models.model import ModelSpec
from glmcore.models.spec import Range
from glmcore.preparation.columns import Columns

FIGURE = r"[+−]?[\d,.]+(?:×10[⁻⁰-⁹¹²³]+)?"
SENTENCE = re.compile(
    rf"(?:Each (?:rise|fall) of (?P<rise>{FIGURE}) in (?P<risen>\w+)|"
    r"Each (?:doubling|halving) of (?P<doubled>\w+)|"
    rf"Having (?P<set>\w+) = (?P<to>\w+), rather than (?P<start>\w+),) goes with (?:(?P<ratio>{FIGURE}) times|"
    rf"(?:a|an average) change of (?P<change>{FIGURE}) in) (?P<subject>.*?) \(95% interval"
)


def told(model, data):
    found = readable_effects(model, glmcore.coefficients(model, "wald"), Columns(data), {})
    return [(part, line) for part, lines in effect_sentences(model, found, 0.95) for line in lines]


def words(example, formula, *options):
    data = load_example(example)
    return " ".join(line for _, line in told(glmcore.fit(formula, data, *options), data))


def value(text):
    mantissa, _, power = text.replace("−", "-").replace(",", "").partition("×10")
    return float(mantissa) * 10 ** int(power.translate(str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")) or 0)


def study():
    rng, n = np.random.default_rng(3), 400
    d = pd.DataFrame({"x": rng.normal(50, 12, n), "w": rng.uniform(1, 3, n), "b": rng.integers(0, 2, n)})
    d["g"], d["t"] = rng.choice(["p", "q"], n), rng.uniform(1, 1.02, n)
    signal = 0.008 * (d.x - 50) + 0.15 * np.log(d.w) + 0.2 * d.b - 0.15 * (d.g == "q")
    d["amount"], d["event"] = rng.gamma(30, 0.1 * np.exp(signal)), rng.random(n) < 0.3 * np.exp(signal)
    d["count"] = rng.negative_binomial(5, 5 / (5 + 5 * np.exp(signal))) * (rng.random(n) < 0.6 * np.exp(signal / 2))
    d["positive"], d["share"] = d["count"] + 1, rng.beta(6 * np.exp(signal), 12)
    d["hits"], d["grade"] = rng.binomial(12, d.share), np.digitize(3 * signal + rng.normal(size=n), [0, 1])
    return d


def fitted(family, link, offset):
    """To the first response that the family takes."""
    data = study()
    responses = ["cbind(hits, 12 - hits)", "count", "positive", "share", "amount"]
    for response in (
        ["grade"]
        if family in ("ordinal", "multinomial")
        else responses[:: 1 if FAMILIES[family].has_point_mass else -1]
    ):
        try:
            return glmcore.fit(f"{response} ~ x + log(w) + b + g{offset}", data, family, link), data
        except glmcore.InputError:
            continue
    raise AssertionError(f"No response suits {family}.")


def measured(model, part, rows, subject):
    """What the sentence speaks of, in every row."""
    if model.family.two_part:
        if part.name == "zero" and "above zero" in subject:
            p = model.distribution(rows).sf(np.zeros(len(rows)))
        else:  # the counts that are no extra zeros keep the kernel's proportions
            law = model.distribution(rows)
            p = law.base.mean() if part.name == "count" else 1 - law.pmf(np.ones(len(rows))) / law.base.pmf(1)
    elif model.categories:
        each = glmcore.predict(model, rows).estimate.to_numpy().reshape(len(rows), -1)
        if "rather than" in subject:
            return each[:, model.categories.index(part.name)] / each[:, 0]
        p = each[:, -1]
    elif "with its zeros" in subject:
        p = model.distribution(rows).base.mean()
    else:
        p = glmcore.predict(model, rows).estimate.to_numpy()
    if "per unit of t" in subject and "hazard" not in subject:
        p = p / rows.t.to_numpy()
    return (
        p / (1 - p)
        if subject.startswith(("the odds", "the ratio"))
        else -np.log1p(-p)
        if subject.startswith("the hazard") and not model.stratified
        else p
    )


CASES = [(name, link, offset) for name, family in FAMILIES.items() for link in family.links for offset in (0, 1)]


@pytest.mark.parametrize(("family", "link", "offset"), [c for c in CASES if c != ("multinomial", "logit", 1)])
def test_each_number_is_what_predict_gives(family, link, offset):
    model, data = fitted(family, link, " + offset(log(t))" * offset)
    lines = told(model, data)
    assert len(lines) >= 4
    for part, line in lines:
        said = SENTENCE.match(line)
        assert said, line
        name = said["risen"] or said["doubled"] or said["set"]
        if said["set"]:
            before, after = (data.assign(**{name: int(v) if v.isdigit() else v}) for v in (said["start"], said["to"]))
        else:
            way = -1 if line.startswith(("Each fall", "Each halving")) else 1
            moved = data[name] + way * value(said["rise"]) if said["rise"] else data[name] * 2.0**way
            before, after = data, data.assign(**{name: moved})
        first, second = (measured(model, part, rows, said["subject"]) for rows in (before, after))
        if said["ratio"]:
            np.testing.assert_allclose(second / first, value(said["ratio"]), rtol=0.006, err_msg=line)
        else:
            change = second - first if "a change of" in line else np.mean(second - first)
            np.testing.assert_allclose(change, value(said["change"]), rtol=0.006, err_msg=line)


def test_an_average_change_has_the_interval_of_the_marginal_effect():
    births = load_example("birthwt")
    low, high = glmcore.marginal_effects(glmcore.fit("low ~ smoke + lwt", births, "binomial", "probit")).loc[
        "smoke", ["conf_low", "conf_high"]
    ]
    assert f"interval {low:.3g} to {high:.3f}" in words("birthwt", "low ~ smoke + lwt", "binomial", "probit")


def test_an_exposure_makes_a_ratio_one_of_rates():
    text = words("ships", "incidents ~ type + factor(year) + factor(period) + offset(log(service))", "poisson")
    assert "0.581 times the rate of incidents per unit of service" in text  # McCullagh and Nelder


def test_a_predictor_that_is_also_the_exposure_acts_through_both():
    data, formula = load_example("insurance"), "Claims ~ Group + Age + log(Holders) + offset(log(Holders))"
    model = glmcore.fit(formula, data, "poisson")
    rise = glmcore.predict(model, data.assign(Holders=2 * data.Holders)).estimate[0] / model.fit.fitted[0]
    assert f"that makes {rise:.2f} times the mean of Claims" in words("insurance", formula, "poisson")
    assert "average change" in words("birthwt", "low ~ lwt + offset(lwt / 100)", "binomial")


def test_no_doubling_distance_for_two_values_or_an_unsure_slope():
    assert "every" not in words("birthwt", "bwt ~ smoke + age", "gamma", "log")
    assert "It doubles with every" in words("birthwt", "bwt ~ lwt", "gamma", "log")


def test_a_column_of_0_and_1_changes_from_0_to_1():
    births = load_example("birthwt")
    model = glmcore.fit("low ~ smoke + lwt", births, "binomial")
    without, smoking = (glmcore.predict(model, births.assign(smoke=v)).estimate.mean() for v in (0, 1))
    assert glmcore.marginal_effects(model).estimate["smoke"] == pytest.approx(smoking - without)
    dose = glmcore.effective_dose(model, "lwt").iloc[0]
    at_dose = pd.DataFrame({"lwt": [dose.estimate], "smoke": dose.at_smoke})
    assert dose.at_smoke == 0 and glmcore.predict(model, at_dose).estimate[0] == pytest.approx(0.5)


@pytest.mark.parametrize("at", [None, {"service": 1000}])
def test_marginal_means_say_their_exposure(at):
    model = glmcore.fit("incidents ~ type + offset(log(service))", load_example("ships"), "poisson")
    means = glmcore.marginal_means(model, "type", at)
    rows = pd.DataFrame({"type": means.index, "service": means.at_service.to_numpy()})
    np.testing.assert_allclose(means.estimate, glmcore.predict(model, rows).estimate)


def test_text_levels_take_their_evident_order():
    housing = load_example("housing").astype({"Sat": str, "Infl": str})
    model = glmcore.fit("Sat ~ relevel(factor(Infl), ref = 'Low') + Type + Cont", housing, "ordinal", weights="Freq")
    assert model.categories == ("Low", "Medium", "High") and not model.notes
    assert np.exp(model.fit.estimates[0]) == pytest.approx(3.63, abs=0.005)  # MASS::polr
    chosen = glmcore.fit("factor(Sat, levels = c('High', 'Low', 'Medium')) ~ Infl", housing, "ordinal")
    assert chosen.categories[0] == "High" and chosen.response.order_is_known
    assert not glmcore.fit("Type ~ Infl", housing.astype({"Type": str}), "ordinal").response.order_is_known


def test_the_summary_and_the_methods_name_the_errors_and_the_rows():
    spec = ModelSpec("low ~ lwt", "binomial", "probit", ranges=(Range("age", 16, 35),), without=("3",), cluster="ftv")
    analysis = FittedAnalysis.fit(SourceData("Births", load_example("birthwt")), spec)
    for text in (summary(analysis.model), methods_paragraph(analysis)):
        assert all(words in text for words in ("CR2", "ftv", "where age is from 16 to 35", "row 3", "probit"))
    assert describe_fit_options(analysis.model) == "Binomial, probit link, CR2 errors clustered by ftv"


def test_exported_effects_are_for_the_step_that_the_page_shows():
    analysis = FittedAnalysis.fit(SourceData("Births", load_example("birthwt")), ModelSpec("bwt ~ lwt"))
    row = table_makers(analysis)["Marginal effects"]().loc["lwt"]
    assert row.per == 10 and row.estimate == pytest.approx(44.29, abs=0.01)  # lm gives 4.429


@pytest.mark.parametrize("age", [-3e3, -2e4, -1e5, 1e4])
def test_a_tweedie_prediction_interval_far_from_the_data_holds_its_mean_or_is_blank(age):
    model = glmcore.fit("cost ~ age + offset(log(years))", load_example("claims").iloc[:300], "tweedie", power=1.5)
    mean, low, high = glmcore.prediction_intervals(model, pd.DataFrame({"age": [age], "years": 1})).iloc[0]
    assert np.isnan(low + high) if mean > 1e100 else low <= mean and (mean <= high or high == 0)


@pytest.mark.parametrize("name", ["if", "constructor", "__proto__"])
def test_a_column_named_like_code_is_drawn(name):
    model = glmcore.fit(f"bwt ~ `{name}` * factor(race)", load_example("birthwt").rename(columns={"lwt": name}))
    for chart in (plots.plot_curve(model), plots.plot_curve(model, "race")):
        assert f">{name}<".encode() in render_chart(chart, "svg", 400, 300)


def test_groups_that_are_not_drawn_are_counted():
    model = glmcore.fit("y ~ period * factor(subject)", load_example("epilepsy"), "poisson")
    assert b"Only 8 of the 59 levels of subject are drawn" in render_chart(plots.plot_curve(model), "svg", 400, 300)


def test_an_interaction_is_claimed_only_where_the_data_supports_it():
    """R's anova gives p = 0.433 and 5e-06, and emtrends the slopes."""
    told = words("prestige", "prestige ~ type * education")
    assert told.startswith("There is no clear sign that the effect of type depends on education (Wald p = 0.43).")
    assert "+4.76 in the mean of prestige at type = bc (95% interval 2.73 to 6.80), +3.78 at type = prof" in told
    told = words("prestige", "prestige ~ type * income")
    assert told.startswith("The effect of type depends on income (Wald p < 0.001).")
    assert "+0.845 at type = prof (0.359 to 1.33) and +1.85 at type = wc (0.270 to 3.44)" in told


def test_a_smooth_for_each_level_is_a_curve_in_the_number():
    told = words("prestige", "prestige ~ type + s(income, by = type, k = 4)")
    assert "Each level of type has its own curve in income." in told and "type is a curve" not in told


@pytest.mark.parametrize(
    ("formula", "family", "way"),
    [("share ~ x", "beta", "less"), ("count ~ x", "negative_binomial", "less"), ("amount ~ x", "gaussian", "more")],
)
def test_a_ratio_in_a_dispersion_formula_says_which_way_it_points(formula, family, way):
    assert spread_note(glmcore.fit(formula, study(), family, dispersion="~ g")).endswith(f"means {way} spread.")


def test_an_intercepts_sd_says_where_it_stands():
    """lme4's sleepstudy has SDs of 24.74 and 5.922 with a correlation of 0.0655, which give 37.5 at day 4.5."""
    table = load_example("sleepstudy").assign(year=lambda rows: rows.Days + 2000)
    model = glmcore.fit("Reaction ~ year + (year | Subject)", table)
    found = {
        each.detail: each.value for each in variance_rows(model, glmcore.variance_components(model, interval=None))
    }
    assert {"SD of the intercept, at year = 0", "correlation, at year = 0"} < set(found)
    assert found["SD at the mean year"] == "37.5"
