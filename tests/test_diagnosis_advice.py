"""Advice that a statistician would give, where it ends, and the trail that it leaves."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from driving import app, text_of, work_of

import glmcore
from benchmarks.textbook import objections, path
from glmcore.datasets import examples, load_example
from glmcore.diagnosis import clean_verdict, effects_by_model, findings
from glmcore.diagnosis.refitting import Refits, aic_saving
from glmcore.diagnosis.trail import TrailStep
from glmcore.explain.effects import ratio_name
from glmcore.export.analysis import FittedAnalysis, SourceData
from glmcore.export.report import report_file
from glmcore.ui.app.page import example_spec
from glmcore.ui.panels.trail import trail_steps


def first(formula, data, family="gaussian", **options):
    return findings(glmcore.fit(formula, load_example(data) if isinstance(data, str) else data, family, **options))[0]


@pytest.mark.parametrize("name", [name for name in examples() if name != "claims"])
def test_the_advice_on_every_example_has_a_sound_end(name):
    for page in examples()[name].models:
        assert not list(objections({}, path(example_spec(examples()[name], page), load_example(name))))


def test_the_scale_changes_in_one_step():
    finding = first("Volume ~ Girth + Height", "trees")
    assert finding.title == "Wrong scale"
    assert finding.remedies[0].spec.formula == "log(Volume) ~ log(Girth) + log(Height)"


def test_a_logged_response_is_compared_on_the_original_scale():
    # R: AIC(lm(Volume ~ Girth + Height)) is 176.91, and the log-log model's is -62.711 + 2 * sum(log(Volume)) = 140.20.
    plain, logged = (
        glmcore.fit(formula, load_example("trees"))
        for formula in ("Volume ~ Girth + Height", "log(Volume) ~ log(Girth) + log(Height)")
    )
    assert aic_saving(plain, logged) == pytest.approx(176.91 - 140.20, abs=0.02)


def line(n=60):
    rng = np.random.default_rng(0)
    x = rng.normal(170, 8, n)
    return pd.DataFrame({"x": x, "y": rng.normal(0.8 * x - 70, 5)})


def test_a_transposed_record_is_no_curve():
    table = line(200)
    table.loc[11] = table.loc[11].to_numpy()[::-1]
    finding = first("y ~ x", table)
    assert (finding.check, finding.rows) == ("outliers", ("11",))


def test_a_gross_error_is_no_reason_for_a_log():
    table = line()
    table.loc[5, "y"] *= 100
    assert [(remedy.spec.family, remedy.spec.without) for remedy in first("y ~ x", table).remedies] == [
        ("student_t", ()),
        ("gaussian", ("5",)),
    ]


def test_rows_are_left_out_only_once_and_only_where_they_matter():
    table = line()
    table.loc[[5, 6], "y"] += 300
    assert all(remedy.spec.without == ("5",) for remedy in first("y ~ x", table, without=("5",)).remedies)
    table = line(3000)
    table.loc[5, "y"] += 35
    finding = first("y ~ x", table)
    assert finding.status == "remark" and not any(remedy.spec.without for remedy in finding.remedies)


def test_a_row_that_the_fit_passes_through_is_named():
    anscombe = pd.DataFrame(
        {"x": [8] * 10 + [19], "y": [6.58, 5.76, 7.71, 8.84, 8.47, 7.04, 5.25, 5.56, 7.91, 6.89, 12.5]}
    )
    finding = first("y ~ x", anscombe)
    assert (finding.check, finding.rows) == ("outliers", ("10",)) and "leverage 1" in finding.message


def test_gross_overdispersion_leads_a_slight_interaction():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 20_000))
    table = pd.DataFrame(
        {"x": x, "z": z, "y": rng.poisson(rng.gamma(1, np.exp(1.7 + 0.3 * x + 0.2 * z + 0.05 * x * z)))}
    )
    lead, *rest = findings(glmcore.fit("y ~ x + z", table, "poisson"))
    assert lead.check == "dispersion" and next(f for f in rest if f.check == "interaction").status == "remark"


def test_a_spline_with_aliased_columns_is_not_dropped():
    rng = np.random.default_rng(0)
    x = rng.exponential(size=400) * (rng.random(400) < 0.6)
    table = pd.DataFrame({"x": x, "z": rng.normal(size=400), "y": rng.normal(2 * np.sqrt(x))})
    model = glmcore.fit("y ~ poly(x, 2) + ns(x, df = 3) + z", table)
    assert model.fit.aliased.sum() == 2
    finding = next(finding for finding in findings(model) if finding.check == "collinearity")
    assert (finding.status, finding.remedies) == ("remark", ())


def test_a_remedy_that_leaves_coefficients_infinite_is_not_offered():
    rng = np.random.default_rng(0)
    g = np.repeat(list("ab"), 150)
    table = pd.DataFrame({"g": g, "y": rng.poisson(20, 300) * ((g == "a") | (rng.random(300) < 0.6))})
    found = findings(glmcore.fit("y ~ g", table, "poisson"))
    assert next(f for f in found if f.check == "zeros").status != "ok" and found[0].remedies
    assert not any(remedy.spec.fit(table).fit.infinite.any() for finding in found for remedy in finding.remedies)


def test_a_poisson_fit_to_yes_or_no_gives_risk_ratios():
    births = load_example("birthwt")
    model = glmcore.fit("low ~ smoke", births, "poisson", covariance="HC0")
    assert findings(model)[0].status == "ok" and ratio_name(model, model.parts[0]) == "Risk ratio"
    risks = births.groupby("smoke")["low"].mean()
    assert glmcore.risks(model).query("measure == 'ratio'")["estimate"].item() == pytest.approx(risks[1] / risks[0])
    finding = first("low ~ smoke + lwt", births, "poisson")
    assert finding.title == "Risks, not counts" and finding.remedies[0].spec.covariance


def test_a_hint_names_its_columns():
    hints = set()
    for seed in range(40):
        table = pd.DataFrame(np.random.default_rng(seed).normal(size=(80, 3)), columns=["dose", "age", "y"])
        found = findings(model := glmcore.fit("y ~ dose + age", table))
        hints |= {(f.check, f.message) for f in found if f.hint and f.check in ("linearity", "interaction")}
        assert found[0].status != "ok" or ("hint" in clean_verdict(model, found)) == any(f.hint for f in found)
    assert hints and all("dose" in message or "age" in message for _, message in hints)


def test_the_trail_shows_a_finding_that_does_not_survive():
    # In R, Sex has p = 0.0001 under the Poisson and 0.30 under the quasi-Poisson; Eth has p < 0.001 under both.
    specs = [glmcore.ModelSpec("Days ~ Eth + Sex + Age + Lrn", family) for family in ("poisson", "quasipoisson")]
    quine = load_example("quine")
    signs = effects_by_model([spec.fit(quine) for spec in specs]).groupby("column")["sign"].agg(list)
    assert (signs["Sex"], signs["Eth"]) == ([1, 0], [-1, -1])
    stops = TrailStep("First", specs[0], suggested=False), TrailStep("Use the quasi-Poisson model", specs[1])
    analysis = FittedAnalysis(SourceData("quine", quine), (), specs[1], specs[1].fit(quine), stops=stops)
    page = report_file(analysis, "html").decode()
    assert all(words in page for words in ("Use the quasi-Poisson model", "no longer clear", "too hopeful"))


def test_the_app_keeps_the_trail_through_remedies_edits_and_undo():
    test = app("poisson", data="quine", formula="Days ~ Eth + Sex + Age + Lrn")
    assert not trail_steps(work_of(test))
    assert re.search(r"sex \(male\)[^;]* no longer clear", text_of(test.button(key="remedy-0").click().run()))
    test.text_input(key="formula").set_value("Days ~ Eth + Sex + Age").run()
    assert [stop.suggested for stop in trail_steps(work_of(test))] == [False, True, False]
    test.session_state["tab"], test.session_state["checks-view"] = "Checks", "Trail"
    assert all(
        words in text_of(test.run()) for words in ("Your own changes", "Model 3", "learner (slow) has left the model")
    )
    for _ in range(2):
        work_of(test).undo()
    assert not trail_steps(work_of(test))


def test_a_remedy_is_weighed_on_a_sample_as_on_the_whole_of_a_long_table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200_000)
    table = pd.DataFrame({"x": x, "y": x + 0.2 * x**2 + rng.normal(size=len(x))})
    refits = Refits(model := glmcore.fit("y ~ x", table))
    assert refits.scale == pytest.approx(5, rel=0.03)
    # The square takes a variance of 2 * 0.2² out of the residuals.
    assert refits.gain(replace(model.spec, formula="y ~ x + I(x^2)")) == pytest.approx(len(x) * np.log(1.08), rel=0.1)
    short = Refits(glmcore.fit("y ~ x", table.head(100_000)))
    assert short.sample is short


def test_a_wild_row_of_a_long_table_is_blamed_only_for_a_fault_that_it_makes():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 200_000))
    x[1], noise[1] = 30, 3000
    for bend, check in ((0, "outliers"), (3, "linearity")):
        table = pd.DataFrame({"x": x, "y": x + bend * x**2 + noise})
        assert findings(glmcore.fit("y ~ x", table), brief=True)[0].check == check


def test_a_sample_stands_for_many_small_groups_and_not_for_few_large_ones():
    rng = np.random.default_rng(0)
    for count, is_whole in ((20_000, True), (50, False)):
        g, x = rng.integers(count, size=200_000), rng.normal(size=200_000)
        table = pd.DataFrame({"g": g, "x": x, "y": x + rng.normal(size=count)[g] + rng.normal(size=len(g))})
        model = glmcore.fit("y ~ x + (1 | g)", table)
        assert Refits(model).keeps_whole(model.random_effects.groupings[0]) == is_whole
