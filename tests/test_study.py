"""A study's questions, what is allowed for when they are answered, and the answer to its own question."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import glmcore
from glmcore import InputError, Study
from glmcore.datasets import example_study, examples, load_example
from glmcore.diagnosis import clean_verdict, findings
from glmcore.diagnosis.allowance import allow_for
from glmcore.diagnosis.model_layout import study_of
from glmcore.explain.answer import answers_if_true, effect_answers
from glmcore.explain.effects import readable_effects
from glmcore.preparation.columns import Columns
from glmcore.proposals.groupings import likely_groups
from glmcore.proposals.layout import TableLayout
from glmcore.saving.study_text import read_study
from glmcore.study import Fact

BIRTHS = load_example("birthwt")


def allowed(model, study):
    return allow_for(model, study_of(model, study)).model


def answer(model, effect):
    effects = readable_effects(model, glmcore.coefficients(model), Columns(model.table), {})
    return effect_answers(model, effects, Study(effects=effect), 0.95)[0]


def villages(seed=0, count=16, name="village"):
    rng, village = np.random.default_rng(seed), np.repeat(np.arange(count), 10)
    y = rng.normal(size=count)[village] + rng.normal(size=len(village))
    return pd.DataFrame({name: [f"v{i}" for i in village], "treated": village % 2, "y": y})


@pytest.mark.parametrize("name", ["village", "dorp"])
def test_a_treatment_of_whole_groups_is_asked_about_and_gives_the_t_test_of_their_means(name):
    model = glmcore.fit("y ~ treated", table := villages(name=name))
    question = glmcore.questions(model, Study(effects="treated"))[0]
    assert question.text.startswith(f"Each {name} has one value of treated.")
    study = question.answers[0].study
    assert study.groups == (name,) and not glmcore.questions(model, study)
    first = findings(model, study=study)[0]
    of_means = glmcore.coefficients(glmcore.fit("y ~ treated", table.groupby(name).mean()))
    assert (first.check, first.status) == ("study", "serious")
    np.testing.assert_allclose(
        glmcore.coefficients(first.remedies[0].spec.fit(table))[of_means.columns], of_means, 1e-4
    )


def test_a_no_is_remembered_and_never_urged_again():
    model = glmcore.fit("y ~ treated", villages())
    assert findings(model)[0].premise == Fact("groups", "village")
    study = glmcore.questions(model)[0].answers[-1].study
    found = findings(model, study=study)
    assert not study.facts and not glmcore.questions(model, study)
    assert not [remedy for each in found for remedy in each.remedies if "village" in str(remedy.spec)]
    assert "takes as given that village marks no groups" in clean_verdict(model, found, study)


def test_an_open_question_is_no_fault():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"block": np.repeat(list("abcdef"), 4), "dose": [0, 1] * 12, "y": rng.normal(size=24)})
    model = glmcore.fit("y ~ dose", table)
    assert "block" in glmcore.questions(model)[0].text and set(glmcore.checks(model)["status"]) == {"ok"}


def test_what_is_not_known_is_shown_both_ways():
    model = glmcore.fit("Reaction ~ Days", load_example("sleepstudy"))
    study = glmcore.questions(model, Study(effects="Days"))[0].answers[-2].study
    (text,) = answers_if_true(model, study, 0.95, Columns(model.table), {})
    assert text.startswith("If rows with the same Subject belong together, each rise of 1 in Days")
    assert "+10.5 in the mean of Reaction (95% interval 8.88 to 12.1;" in text  # lmerTest, with (1 | Subject)


def counts(rng):
    hours = rng.uniform(1, 30, 80)
    return pd.DataFrame({"x": rng.normal(size=80), "hours": hours, "y": rng.poisson(hours)})


def matched(rng):
    return pd.DataFrame({"trio": np.repeat(np.arange(40), 3), "x": rng.normal(size=120), "y": [1, 0, 0] * 40})


def durations(rng):
    days, limit = rng.exponential(50, (2, 90))
    return pd.DataFrame({"x": rng.normal(size=90), "y": np.minimum(days, limit), "died": (days < limit).astype(int)})


def piled(rng):
    return pd.DataFrame({"x": (x := rng.normal(size=150)), "y": np.maximum(x + rng.normal(size=150), 0)})


def yearly(rng):
    noise = lfilter([1], [1, -0.7], rng.normal(size=60))
    return pd.DataFrame({"year": np.arange(1950, 2010), "x": rng.normal(size=60), "y": noise})


def field(rng):
    lat, lon = np.indices((12, 12)).reshape(2, -1) / 7
    return pd.DataFrame(
        {"lon": lon, "lat": lat, "x": rng.normal(size=144), "y": rng.normal(np.sin(3 * lon) + lat, 0.3)}
    )


def confounded(rng):
    z = rng.normal(size=200)
    return pd.DataFrame({"x": rng.normal(z), "z": z, "y": rng.normal(z)})


def coded(rng):
    x = rng.integers(1, 4, 150)
    return pd.DataFrame({"x": x, "y": rng.normal(x == 2)})


@pytest.mark.parametrize(
    ("make", "family", "fields", "allowance"),
    [
        (counts, "poisson", {"exposure": "hours"}, "offset(log(hours))"),
        (matched, "binomial", {"matched": "trio"}, "strata(trio)"),
        (durations, "gaussian", {"event": ("died", 1)}, "Surv(y, died == 1)"),
        (piled, "gaussian", {"limits": (0, None)}, "tweedie"),
        (yearly, "gaussian", {"time": "year"}, "ar1(year)"),
        (field, "gaussian", {"coordinates": ("lon", "lat")}, "s(lon, lat"),
        (confounded, "gaussian", {"confounders": ("z",)}, "x + z"),
        (coded, "gaussian", {"categories": ("x",)}, "factor(x)"),
    ],
)
def test_each_design_is_proposed_and_allowed_for_in_one_step(make, family, fields, allowance):
    model = glmcore.fit("y ~ x", make(np.random.default_rng(0)), family)
    study = glmcore.questions(model, Study(effects="x"))[0].answers[0].study
    assert study.facts == Study(response="y", **fields).facts
    better = findings(model, study=study)[0].remedies[0].spec
    assert allowance in str(better) and glmcore.checks(better.fit(model.table), study).loc["study", "status"] == "ok"


def first_yes(model, effect, label="Yes"):
    answers = glmcore.questions(model, Study(effects=effect))[0].answers
    return next(each.study for each in answers if each.label == label)


def test_an_exposure_is_seen_though_a_predictor_hides_it():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    scored = np.exp(rng.normal(4 - x, 0.3))
    table = pd.DataFrame({"x": x, "scored": scored, "y": rng.poisson(scored * np.exp(x - 1))})
    assert first_yes(glmcore.fit("y ~ x", table, "poisson"), "x").exposure == "scored"


def test_an_event_that_ends_its_time_at_risk_gets_an_offset_and_no_more():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    waits, limits = rng.exponential(np.exp(-x / 2)), rng.uniform(1, 2, 400)
    table = pd.DataFrame({"x": x, "w": np.minimum(waits, limits), "y": (waits < limits).astype(int)})
    study = first_yes(model := glmcore.fit("y ~ x", table, "poisson"), "x")
    better = allowed(model, study)
    assert better.spec.formula == "y ~ x + offset(log(w))" and findings(better, study=study)[0].status == "ok"


def test_blocks_can_be_split_by_a_factor_though_the_residuals_do_not_show_it():
    table = pd.MultiIndex.from_product([list("abcd"), ["dry", "wet"], list("pqr")], names=["block", "water", "kind"])
    table = table.to_frame(index=False).assign(y=np.random.default_rng(0).normal(size=24))
    study = first_yes(glmcore.fit("y ~ kind + water", table), "water", "Yes, and split by water")
    assert study.groups == ("block", "water:block")


def test_a_series_of_counts_in_years_and_months_is_allowed_for():
    t = np.arange(120)
    table = pd.DataFrame({"t": t, "year": t // 12, "month": t % 12, "y": np.random.default_rng(0).poisson(4, 120)})
    spec = allowed(glmcore.fit("y ~ t", table, "poisson"), Study(groups=("year", "month"), time="t")).spec
    assert (spec.formula, spec.cluster) == ("y ~ t + factor(month)", "year")


def test_groups_that_grow_together_get_a_term_for_time_unless_the_effect_is_within_them():
    rng, (pig, week) = np.random.default_rng(0), np.indices((20, 6)).reshape(2, -1)
    table = pd.DataFrame({"pig": pig, "week": week, "diet": pig % 2, "feed": rng.normal(week)})
    table["y"] = rng.normal(size=20)[pig] + rng.normal(5 * week)
    for effect, has_time in (("diet", True), ("feed", False)):
        model = allowed(glmcore.fit(f"y ~ {effect}", table), Study(effects=effect, groups="pig", time="week"))
        assert ("week" in model.spec.formula) == has_time


def test_an_interaction_that_random_slopes_hide_leads_if_it_moves_the_answer():
    rng, (rat, week) = np.random.default_rng(0), np.indices((30, 5)).reshape(2, -1)
    y = rng.normal(size=30)[rat] + week * (10 + rng.normal(size=30)[rat] + 3 * (rat % 2)) + rng.normal(0, 0.5, 150)
    table = pd.DataFrame({"y": y, "week": week, "rat": rat, "drug": rat % 2})
    model = glmcore.fit("y ~ week + drug + (week | rat)", table)
    first = findings(model, study=Study(effects="drug"))[0]
    assert (first.check, first.status) == ("interaction", "warning") and "distorts the effect of drug" in first.message


def test_unrelated_columns_seldom_raise_a_question():
    asked = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.normal(size=(120, 6)), columns=list("ypqrsx")).assign(k=rng.choice(list("abc"), 120))
        asked += bool(glmcore.questions(glmcore.fit("y ~ x", table), Study(effects="x")))
    assert asked <= 4  # at 5%, more has a chance of 1.6%


def test_a_count_of_platelets_is_no_plate():
    counts = np.random.default_rng(0).normal(260, 60, 400).round()
    assert likely_groups(TableLayout(pd.DataFrame({"platelet": counts, "plate": counts}))) == ["plate"]


def test_long_codes_for_categories_are_asked_about_in_full():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"y": rng.normal(size=90), "region": rng.choice([1000001, 1000002, 3500000], 90)})
    asked = glmcore.questions(glmcore.fit("y ~ region", table))
    assert any("(1000001 to 3500000)" in question.asked for question in asked)


def test_a_column_that_gives_the_response_away_is_no_cause():
    for table in (BIRTHS, BIRTHS.assign(bwt=-BIRTHS["bwt"]), BIRTHS.assign(bwt=(BIRTHS["bwt"] // 500).astype(str))):
        asked = glmcore.questions(glmcore.fit("low ~ smoke", table, "binomial"), Study(effects="smoke"))
        assert not [question for question in asked if "bwt" in question.text]


@pytest.mark.parametrize(
    ("formula", "data", "family", "fields", "expected"),
    [
        ("y ~ treated", villages(count=4).assign(treated=[0, 1] * 20), "gaussian", {"groups": "village"}, "+ village"),
        ("y ~ log(base)", load_example("epilepsy"), "quasipoisson", {"groups": "subject"}, "cluster='subject'"),
        ("bwt ~ smoke", BIRTHS, "gaussian", {"limits": (0, None)}, "formula='bwt ~ smoke', family='gaussian'"),
    ],
    ids=["few groups are a factor", "no random terms", "a limit that no row nears"],
)
def test_the_allowance_is_one_that_the_model_can_take(formula, data, family, fields, expected):
    assert expected in str(allowed(glmcore.fit(formula, data, family), Study(**fields)).spec)


def test_a_panel_allows_for_time_whichever_reply_comes_first():
    rng, (firm, year) = np.random.default_rng(0), np.indices((12, 10)).reshape(2, -1)
    y = rng.normal(size=12)[firm] + rng.normal(size=10)[year] + lfilter([1], [1, -0.6], rng.normal(size=120))
    model = glmcore.fit("y ~ x", pd.DataFrame({"firm": firm, "year": year, "x": rng.normal(size=120), "y": y}))
    study = Study(groups=("firm", "year"), time="year")
    for start in (model, allowed(model, replace(study, time=None))):
        assert allowed(start, study).spec.correlation == "ar1(year | firm)"


def test_a_code_for_missing_is_named_unless_it_is_real():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": (age := rng.integers(18, 80, 200)), "y": rng.normal(age / 20)})
    table.loc[:9, "age"] = 999
    first = findings(model := glmcore.fit("y ~ age", table))[0]
    assert first.check == "codes" and first.remedies[0].spec.fit(table).n == 190
    assert first.remedies[0].step.apply(table)["age"].isna().sum() == 10
    assert "codes" not in glmcore.checks(model, Study().denying([first.premise])).index


def test_a_mean_effect_keeps_its_meaning_under_long_tails():
    rng, trained = np.random.default_rng(3), np.arange(400) % 2
    pay = rng.normal(size=400) + (rng.random(400) < 0.05 + 0.1 * trained) * rng.exponential(8, 400)
    model = glmcore.fit("pay ~ trained", pd.DataFrame({"pay": pay, "trained": trained}))
    remedy = findings(model, study=Study(effects="trained"))[0].remedies[0].spec
    assert remedy.family == "gaussian" and remedy.covariance and not remedy.dispersion


# The figures are R's: glm with confint, lm with race / smoke, drop1, and a contrast of poly(age, 2).
@pytest.mark.parametrize(
    ("formula", "effect", "conclusion", "phrases"),
    [
        ("low ~ age + lwt + factor(race) + smoke", "smoke", "A clear", [
            "Smoke (1 vs 0) is associated with 2.87 times the odds of low (95% interval 1.38 to 6.19; p = 0.006), "
            "after adjusting for age, lwt and race."
        ]),
        ("bwt ~ factor(race) * smoke + age", "smoke", "A clear", [
            "−605 in the mean of bwt at race = 1 (95% interval −889 to −321), −346 at race = 2 (−897 to 205)",
            "after adjusting for age.", "no clear sign that the effect of smoke depends on race (Wald p = 0.11)",
        ]),
        ("bwt ~ factor(race) + smoke", "race", "A clear", ["by −450 for 2 (95% interval −752 to −148) and −453 for 3"]),
        ("bwt ~ 0 + factor(race)", "race", "A clear", ["overall p = 0.008"]),
        ("bwt ~ poly(age, 2) + smoke", "age", "A clear", ["from 19 to 26", "−36.5", "−200 to 127", "is a curve"]),
        ("bwt ~ age + I(2 * age) + ftv", "ftv", "No clear", ["Each rise of 1 in ftv"]),
    ],
)  # fmt: skip
def test_the_answer_has_the_figures_of_r(formula, effect, conclusion, phrases):
    found = answer(glmcore.fit(formula, BIRTHS, "binomial" if formula.startswith("low") else "gaussian"), effect)
    assert found.conclusion.startswith(conclusion) and not [each for each in phrases if each not in found.text]


def test_an_effect_without_an_estimate_has_no_answer():
    found = answer(glmcore.fit("HG ~ NV + PI", load_example("endometrial"), "binomial"), "NV")
    assert (found.conclusion, found.text) == ("No answer", "The effect of NV has no finite estimate.")


def test_each_example_has_a_study_of_its_own_columns():
    assert not [name for name in examples() if example_study(name).missing_columns(load_example(name).columns)]


def test_a_study_is_read_from_a_line_and_checked():
    text = 'effects = a, `b, c`; event = `the end` is "2"; floor = -1.5; groups = site:plot; predict'
    expected = Study(("a", "b, c"), ("site:plot",), event=("the end", "2"), limits=(-1.5, None), predicts=True)
    assert read_study(text) == expected and read_study("event = status == 2").event == ("status", 2)
    for wrong, message in {"efects = a": "Did you mean effects", "event = a": "status is dead"}.items():
        with pytest.raises(InputError, match=message):
            read_study(wrong)
    with pytest.raises(InputError, match="names vilage, which the table does not have"):
        glmcore.questions(glmcore.fit("y ~ treated", villages()), Study(groups="vilage"))
