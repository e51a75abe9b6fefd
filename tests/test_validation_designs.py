"""Censored, matched and correlated models. `Rscript validation_designs.R` in recorded/ makes R's answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from designs import random_model
from recorded import close

import glmcore
from glmcore import InputError, compare, fit, validate
from glmcore.datasets import load_example
from glmcore.explain.validation import method_sentence, verdict_sentence
from glmcore.validation import summaries
from glmcore.validation.cases import Cases
from glmcore.validation.horizon import StatusAtHorizon
from glmcore.validation.refitting import Refitter
from glmcore.validation.schemes import run_validation
from glmcore.validation.settings import Scheme

R = json.loads((Path(__file__).parent / "recorded" / "validation_designs.json").read_text())
VETERANS = load_example("veterans").assign(entry=lambda d: d.days * (d.age % 3) // 4)
WOMEN, JAWS, AFFAIRS = map(load_example, ["infertility", "jaws", "affairs"])
MATCHED = "case ~ spontaneous + induced + strata(set)"


@pytest.mark.parametrize(
    ("name", "formula", "family", "table"),
    [
        ("cox", "Surv(days, died) ~ karnofsky + cell + strata(treatment)", "cox", VETERANS),
        ("weibull", "Surv(days, died + 1) ~ karnofsky + cell", "weibull", VETERANS),
        ("start", "Surv(entry, days, died) ~ karnofsky + cell", "cox", VETERANS),
        ("tobit", 'Surv(affairs, affairs > 0, type = "left") ~ age + rating', "gaussian", AFFAIRS),
        ("matched", MATCHED, "binomial", WOMEN),
    ],
)
def test_new_rows_agree_with_survival(name, formula, family, table):
    is_old = table["set"] % 2 == 1 if name == "matched" else np.arange(len(table)) % 2 == 0
    options = {"horizon": 100} if "brier" in R[name] else {}
    found = validate(fit(formula, table[is_old], family), table[~is_old], **options)
    assert set(found.index) == set(R[name])
    for measure, wanted in R[name].items():
        close(found.loc[measure].iloc[1 : 1 + np.size(wanted)], np.atleast_1d(wanted), 1e-5)


def test_the_weighted_share_of_events_is_kaplan_and_meiers_with_greenwoods_error():
    status = StatusAtHorizon(fit("Surv(days, died) ~ age", VETERANS[1::2], "cox").response, 100)
    risk, influence = status.mean(status.ended * 1.0)
    close([risk, np.linalg.norm(influence)], R["kaplan_meier"])


def test_the_plot_has_each_groups_kaplan_meier_risk():
    model = fit("Surv(days, died) ~ I(karnofsky > 50)", VETERANS, "cox")
    plotted = summaries.risk_calibration(run_validation(model, VETERANS, Scheme(horizon=100)).forecasts, 100, 0.95)
    for row, is_fit in zip(plotted.to_numpy(), (True, False), strict=True):
        own = fit("Surv(days, died) ~ age", VETERANS[(VETERANS.karnofsky > 50) == is_fit], "cox")
        close(
            row[1:],
            1
            - glmcore.survival_curve(own)
            .query("time <= 100")
            .iloc[-1][["estimate", "conf_high", "conf_low"]]
            .to_numpy(float),
        )


def test_between_two_limits_only_pairs_of_known_order_count():
    rng = np.random.default_rng(0)
    x, (floor, ceiling) = rng.normal(size=60).round(1), rng.integers([[-2], [1]], [[1], [3]], (2, 60))
    true = (x + rng.normal(size=60)).round()
    code = np.where(true < floor, 2, np.where(true > ceiling, 0, 1))
    table = pd.DataFrame({"x": x, "y": (y := true.clip(floor, ceiling)), "code": code})
    upper, lower = np.choose(code, [np.inf, y, y - 0.1]), np.choose(code, [y + 0.1, y, -np.inf])
    wanted = ((np.sign(x - x[:, None]) + 1) / 2)[upper[:, None] < lower].mean()
    close(validate(fit('Surv(y, y, code, type = "interval") ~ x', table), table).estimate["concordance"], wanted)


def test_new_rows_have_the_fits_coding_and_frequencies_are_repeated_rows():
    model = fit("Surv(days, died) ~ karnofsky", coded := VETERANS.assign(died=VETERANS.died + 1), "weibull")
    with pytest.raises(InputError, match=r"died is 0 in row .* in the fitted rows it is 1 and 2"):
        validate(model, VETERANS)
    counts = np.arange(len(coded)) % 3 + 1
    repeated, tallied = coded.loc[coded.index.repeat(counts)], coded.assign(n=counts)
    found = validate(model.refit(tallied, weights="n"), tallied)
    close(found.to_numpy(), validate(model.refit(repeated), repeated).to_numpy(), 1e-5)


def test_a_set_or_a_subject_drawn_twice_is_two():
    for model, name in [
        (fit(MATCHED, WOMEN, "binomial"), "set"),
        (fit("distance ~ age", JAWS, correlation="unstructured(age | child)", method="ml"), "child"),
    ]:
        doubled = Refitter(model, Cases.of(model, name), False).refit_resample(np.full(model.n, 2.0))
        close(
            [doubled.fit.log_likelihood, *doubled.fit.estimates],
            [2 * model.fit.log_likelihood, *model.fit.estimates],
            1e-4,
        )
        found = run_validation(model, None, Scheme("bootstrap", 10, folds=3))
        assert f"each {name} taken whole" in method_sentence(found) and "failed" not in " ".join(found.notes)
    with pytest.raises(InputError, match="each child must stay together, and age would part them"):
        validate(model, groups="age")
    with pytest.raises(InputError, match="each set must stay together"):
        validate(fit(MATCHED, WOMEN, "binomial"), period="induced")


def test_a_single_series_is_held_out_in_blocks_of_time():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"year": rng.permutation(60), "x": rng.normal(size=60), "y": rng.normal(size=60)})
    model = fit("y ~ x", table, correlation="ar1(year)")
    found = run_validation(model, None, Scheme(folds=4))
    errors = [
        (rows := table[table.year // 15 == k]).y - glmcore.predict(model.refit(table.drop(rows.index)), rows).estimate
        for k in range(4)
    ]
    close(found.table.estimate["mae"], pd.concat(errors).abs().mean())
    assert "4 unbroken blocks of year" in method_sentence(found)
    assert "year from 45 on" in method_sentence(run_validation(model, None, Scheme("hold-out")))
    for options in ({"method": "bootstrap"}, {"groups": "x"}, {"period": "x"}):
        with pytest.raises(InputError, match="series"):
            validate(model, **options)


def test_cross_validation_does_not_flatter_noise_or_penalise_ties():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(len(VETERANS), 12)), VETERANS.index).add_prefix("x")
    model = fit("Surv(days, died) ~ " + " + ".join(noise), VETERANS.join(noise), "cox")
    found = run_validation(model, None, Scheme(repeats=1))
    assert found.table.conf_low["concordance"] < 0.5 < found.table.apparent["concordance"]
    assert "guessing" in verdict_sentence(found)
    assert validate(fit("Surv(days, died) ~ 1", VETERANS, "weibull"), folds=3, repeats=1).estimate["concordance"] == 0.5


@pytest.mark.parametrize("seed", range(10))
def test_every_design_can_be_held_out(seed):
    formula, table, options = random_model(seed)
    found = run_validation(fit(formula, table, **options), None, Scheme("hold-out"))
    assert found.table.estimate.notna().all() and verdict_sentence(found).startswith("On the held-out rows")
    assert ("rmse" in found.table.index) == ("correlation" in options)


def test_an_ordered_beta_model_covers_its_ends():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": (x := rng.normal(size=300)), "y": (0.6 + 0.2 * x + rng.normal(0, 0.3, 300)).clip(0, 1)})
    assert validate(fit("y ~ x", table, "ordered_beta"), table).estimate["coverage"] > 0.92


def test_compare_scores_like_with_like():
    cox = fit("Surv(days, died) ~ karnofsky", VETERANS[:30], "cox")
    scores = compare(
        cox, cox.refit(formula="Surv(days, died) ~ 1 + age"), cox.refit(family="weibull"), folds=30
    ).log_score
    close(scores[0], R["partial"], 1e-5)
    assert scores.isna().tolist() == [False, False, True]

    weibull = fit("Surv(days, died) ~ karnofsky", few := VETERANS[8:24], "weibull")
    alone = [glmcore.fit(weibull.formula, few.drop(row), "weibull").distribution(few.loc[[row]]) for row in few.index]
    wanted = [
        (each.logpdf if died else each.logsf)(days) for each, days, died in zip(alone, few.days, few.died, strict=True)
    ]
    close(compare(weibull, folds=16).log_score[0], np.mean(wanted))

    plain = fit("distance ~ age", JAWS)
    serial = plain.refit(correlation="ar1(age | child)")
    table = compare(plain, serial, folds=3)
    assert table.log_score.isna().tolist() == [False, True] and "no credit" in table.note[1]
    assert compare(serial, serial.refit(formula="distance ~ age + sex"), folds=3).log_score.notna().all()
