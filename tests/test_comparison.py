"""Comparing and selecting models, against R's step, drop1 and add1, and the mathematics."""

import re
from pathlib import Path

import numpy as np
import pytest
from recorded import R, close
from scipy import stats

import glmcore
from glmcore import InputError, ModelSpec, compare, conclusion, fit, statistics
from glmcore.datasets import load_example
from glmcore.explain.comparison import coefficients_side_by_side, distinct_titles, sensitivity_sentence
from glmcore.explain.headline import headline_figures
from glmcore.models.spec import Range

TREES = load_example("trees")
FULL = "low ~ age + lwt + factor(race) + smoke + ptl + ht + ui + ftv"


def test_stepwise_takes_the_path_of_step():
    model = fit(FULL, load_example("birthwt"), "binomial")
    paths = glmcore.stepwise(model, ["age:ftv", "smoke:ui", "lwt:ht"]), glmcore.stepwise(model, criterion="bic")
    for path, expected in zip(paths, (R["step_aic"], R["step_bic"]), strict=True):
        assert (path.action.map({"add": "+ ", "drop": "- "}) + path.term)[1:].tolist() == expected["steps"]
        close(path.aic.iloc[-1], expected["aic"])


def test_drop_one_and_add_one_agree_with_r():
    dropped = glmcore.drop_one(fit("Days ~ Eth * Age + Sex", load_example("quine"), "poisson"))
    assert dropped.index.tolist() == ["(none)", "Sex", "Eth:Age"]
    close(dropped[["aic", "statistic"]][1:], R["drop_one"])
    model = fit("low ~ lwt + factor(race) + smoke", load_example("birthwt"), "binomial")
    close(glmcore.add_one(model, ["age", "ht", "age:ht"])[["aic", "statistic"]][1:], R["add_one"])


def test_selection_keeps_to_one_set_of_rows():
    air = load_example("airquality")
    assert set(glmcore.drop_one(fit("Ozone ~ Temp + Solar.R", air)).n) == {111}
    assert set(glmcore.add_one(fit("Ozone ~ Temp", air[["Ozone", "Temp"]]), ["Wind", "Solar.R"], air).n) == {111}


def test_a_term_leaves_both_parts():
    table = glmcore.drop_one(fit("art ~ fem + ment | ment", load_example("articles"), "hurdle_poisson"))
    assert table.formula["ment"] == "art ~ fem | 1" and table.df[1:].tolist() == [1, 2]


def test_models_are_refitted_on_common_rows():
    air = load_example("airquality")
    table = compare(fit("Ozone ~ Temp", air), fit("Ozone ~ Temp + Solar.R", air))
    close(table.aic[0], statistics(fit("Ozone ~ Temp", air.dropna()))["aic"])
    close(table.aic_weight[0] / table.aic_weight[1], np.exp((table.aic[1] - table.aic[0]) / 2))
    assert "111 rows" in table.note[0] and table.test[1] == "F"


def test_poisson_against_negative_binomial_is_a_boundary_test():
    models = [fit("count ~ spray", load_example("sprays"), family) for family in ("poisson", "negative_binomial")]
    close(compare(*models).loc[1, ["statistic", "p_value"]], R["boundary"], 1e-4)


@pytest.mark.parametrize(
    ("formula", "family", "words"),
    [
        ("count ~ spray", "quasipoisson", "quasi"),
        ("count ~ spray", "gaussian", "continuous"),
        ("I(count + 1) ~ spray", "poisson", "transformed"),
    ],
)
def test_what_cannot_be_compared_is_blank_with_a_reason(formula, family, words):
    sprays = load_example("sprays")
    row = compare(fit("count ~ 1", sprays, "poisson"), fit(formula, sprays, family), folds=3).loc[1]
    assert row[["aic", "bic", "aic_weight", "log_score", "p_value"]].isna().all() and words in row.note


@pytest.mark.parametrize(
    ("first", "second", "nested"),
    [
        ("Girth", "poly(Girth, 3)", True),
        ("Girth * Height", "Girth", True),
        ("Girth", "s(Girth)", True),
        ("offset(Girth)", "Girth", True),
        ("Height", "poly(Girth, 2)", False),
        ("Girth + offset(Height)", "poly(Girth, 2)", False),
    ],
)
def test_nesting_is_judged_from_the_columns(first, second, nested):
    models = [fit(f"Volume ~ {right}", load_example("trees")) for right in (first, second)]
    assert np.isfinite(compare(*models).p_value[1]) == nested


def test_leave_one_out_log_score():
    sprays = load_example("sprays")
    others = (sprays.groupby("spray")["count"].transform("sum") - sprays["count"]) / 11
    score = compare(fit("count ~ spray", sprays, "poisson"), folds=72).log_score[0]
    close(score, stats.poisson(others).logpmf(sprays["count"]).mean())


def test_a_table_of_frequencies_is_cross_validated_by_case():
    models = [fit("Sat ~ Infl + Type", load_example("housing"), f, weights="Freq") for f in ("ordinal", "multinomial")]
    table = compare(*models, folds=10)
    close(table.log_score, -table.aic / 2 / 1681, 3e-3)


def test_stepwise_refuses_a_quasi_family():
    with pytest.raises(InputError, match="no AIC"):
        glmcore.stepwise(fit("count ~ spray", load_example("sprays"), "quasipoisson"))


def test_one_effect_under_every_defensible_family():
    articles = load_example("articles")
    fits = glmcore.alternatives(ModelSpec("art ~ fem", "poisson"), articles)
    table = glmcore.effect_by_model(list(fits.values()), "fem").set_index("family")
    assert len(table) == 7 and np.isnan(table.aic["quasipoisson"])
    # With one factor, every one of these families reproduces the two group means.
    close(table.estimate, articles.groupby("fem").art.mean().diff().iloc[1], 2e-2)
    exposed = glmcore.alternatives(ModelSpec("cost ~ age + offset(log(years))", "tweedie"), load_example("claims"))
    assert {model.parts[0].link for model in exposed.values()} == {"log"}


def test_the_api_page_runs_and_names_everything():
    text = (Path(__file__).parent.parent / "docs" / "api.md").read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    assert [name for name in glmcore.__all__ if name not in text] == []


@pytest.mark.parametrize(
    ("response", "density"),
    [
        ("log(Volume)", lambda y, mu, sd: stats.lognorm(sd, scale=np.exp(mu)).logpdf(y)),
        ("log10(Volume)", lambda y, mu, sd: stats.lognorm(sd * np.log(10), scale=10**mu).logpdf(y)),
        ("I(1 / Volume)", lambda y, mu, sd: stats.norm(mu, sd).logpdf(1 / y) - 2 * np.log(y)),
        ("I(Volume / Height)", lambda y, mu, sd: stats.norm(mu * TREES.Height, sd * TREES.Height).logpdf(y)),
    ],
)
def test_a_transformed_response_is_compared_on_its_own_scale(response, density):
    model, plain = fit(f"{response} ~ log(Girth)", TREES), fit("Volume ~ log(Girth)", TREES, "gamma", "log")
    table = compare(plain, model)
    wanted = density(TREES.Volume, model.fit.fitted, np.sqrt(model.fit.deviance / 31)).sum()
    close(table.aic, [statistics(plain)["aic"], 6 - 2 * wanted])
    assert "scale of Volume" in table.note[1] and np.isnan(table.p_value[1])


def test_a_change_of_units_changes_no_score():
    table = compare(fit("Volume ~ Girth", TREES), fit("scale(Volume) ~ Girth", TREES), folds=31)
    close(*table[["aic", "bic"]].to_numpy())
    close(*table.log_score)


@pytest.mark.parametrize("response", ["round(Volume)", "I((Volume - 30)^2)", "pmin(Volume, 50)", "log(Height)"])
def test_a_response_that_loses_the_values_is_not_compared(response):
    table = compare(fit("Volume ~ Girth", TREES), fit(f"{response} ~ Girth", TREES), names="AB")
    assert np.isnan(table.aic["B"]) and "that of A" in table.note["B"] and not table.best.any()
    assert conclusion(table).startswith("No figure can rank")


def test_models_that_differ_only_in_their_rows_keep_them():
    narrow = ModelSpec("Volume ~ Girth", ranges=(Range("Girth", 8, 14),)).fit(TREES)
    models = fit("Volume ~ Girth", TREES), narrow, fit("Volume ~ Girth + Height", TREES)
    table = compare(*models, names="ABC")
    assert table.n.tolist() == [31, 21, 31] and "only in its rows" in table.note["B"] and np.isnan(table.aic["B"])
    assert conclusion(table).endswith("B cannot be ranked with them.")
    assert distinct_titles(models)[1].endswith("where Girth is from 8 to 14")


@pytest.mark.parametrize(
    ("rights", "family", "words"),
    [
        (["lwt", "lwt + ht"], "binomial", "clearly prefers B: its AIC is 5.5 below that of A. BIC agrees."),
        (
            ["lwt + ht", "lwt + ht + ftv"],
            "binomial",
            "does not separate A and B: their AICs are within 2. A is the simpler.",
        ),
        (
            ["ht + lwt", "ht + lwt + ui + ptl + age"],
            "binomial",
            "BIC prefers A, because it charges 5.2 for each parameter",
        ),
        (["lwt", "lwt + ht"], "quasibinomial", "B fits better than A (p = 0.00"),
    ],
)
def test_a_comparison_ends_in_a_sentence(rights, family, words):
    table = compare(*(fit(f"low ~ {right}", load_example("birthwt"), family) for right in rights), names="AB")
    assert words in conclusion(table)
    assert table.best.tolist() == (table.aic == table.aic.min()).tolist()


def test_titles_tell_models_apart():
    crash, claims = load_example("motorcycle"), load_example("claims")
    smooths = [fit("accel ~ s(times)", crash, smoothness=held) for held in (None, {"s(times)": -2}, {"s(times)": 2})]
    powers = [fit("cost ~ age", claims, "tweedie", power=power) for power in (1.3, 1.7)]
    assert len(set(distinct_titles(smooths))) == 3
    assert [title.rpartition(", ")[2] for title in distinct_titles(powers)] == ["power 1.3", "power 1.7"]


def test_zero_parts_of_opposite_meaning_do_not_share_a_row():
    families = {"A": "poisson", "B": "hurdle_poisson", "C": "zero_inflated_poisson"}
    table, notes = coefficients_side_by_side(
        {name: fit("art ~ ment", load_example("articles"), f) for name, f in families.items()}
    )
    known = table.xs("estimate", axis=1, level=1).notna()
    assert known.loc["ment"].all() and known.loc[["any_ment", "extra_zero_ment"]].sum(axis=1).tolist() == [1, 1]
    assert "opposite signs" in notes[0]


def test_one_model_cannot_show_that_a_conclusion_is_robust():
    assert sensitivity_sentence([1], [2], [True]).startswith("There is no telling")
    assert sensitivity_sentence([1, 1, np.nan], [2, 2, np.nan], [True] * 3).startswith("No. Under both models")
    assert "only one model passes" in sensitivity_sentence([1, -1], [2, 2], [True, False])


def test_a_saturated_fit_leaves_no_deviance():
    model = fit("Freq ~ Hair * Eye * Sex", load_example("hair_and_eyes"), "poisson")
    assert any(figure.note.startswith("none left of") for figure in headline_figures(model, {}))
