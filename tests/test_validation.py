"""Validation against pROC, rms and the mathematics. `Rscript validation.R` in recorded/ makes R's answers again."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from recorded import close
from scipy import special, stats

import glmcore
from benchmarks.validation import study
from glmcore import InputError, fit, validate
from glmcore.datasets import load_example
from glmcore.explain.validation import method_sentence, verdict_sentence
from glmcore.families import FAMILIES
from glmcore.families.traits import Kind, Trait
from glmcore.support.interruption import interruptible
from glmcore.validation import confusion, summaries
from glmcore.validation.cases import Cases, resampling_units
from glmcore.validation.forecasts import Forecasts
from glmcore.validation.measures import measures_for
from glmcore.validation.refitting import Refitter
from glmcore.validation.schemes import run_validation
from glmcore.validation.settings import Scheme

R = json.loads((Path(__file__).parent / "recorded" / "validation.json").read_text())
BIRTHS = load_example("birthwt")
OVERFITTED = "~ (age + lwt + smoke + ftv)^2 + ui"
LIMITS = ["estimate", "conf_low", "conf_high"]


def test_new_rows_with_tied_forecasts_agree_with_proc_and_glm():
    table = validate(fit("low ~ smoke + ht + ui + factor(race)", BIRTHS[::2], "binomial"), BIRTHS[1::2])
    close(table.loc[list(R["new_rows"]), LIMITS], list(R["new_rows"].values()), 1e-4)
    close(table.estimate["brier"], R["brier"])


def test_the_bootstrap_agrees_with_rms():
    table = validate(fit(f"low {OVERFITTED}", BIRTHS, "binomial"), resamples=3000)
    np.testing.assert_allclose(table.estimate[["auc", "brier"]], [*R["bootstrap"].values()][:2], atol=0.003)
    assert table.estimate["calibration_slope"] == pytest.approx(R["bootstrap"]["calibration_slope"], abs=0.012)
    table = validate(fit(f"bwt {OVERFITTED}", BIRTHS), method="bootstrap", resamples=3000)
    assert table.estimate["r_squared"] == pytest.approx(R["linear"]["r_squared"], abs=0.005)
    assert table.estimate["rmse"] == pytest.approx(R["linear"]["rmse"], rel=0.01)


def test_the_corrected_auc_is_near_the_truth_and_the_apparent_one_is_not():
    rng = np.random.default_rng(0)
    population, errors = study(rng, 5_000, 12), []
    for _ in range(60):
        model = fit("y ~ .", study(rng, 200, 12), "binomial")
        ranks = stats.rankdata(glmcore.predict(model, population).estimate)[population.y == 1]
        truth = (ranks.mean() - (len(ranks) + 1) / 2) / (len(population) - len(ranks))
        errors.append(validate(model, resamples=50).loc["auc", ["apparent", "estimate"]] - truth)
    apparent, corrected = np.mean(errors, axis=0)
    assert abs(corrected) < 0.02 < apparent


@pytest.mark.parametrize(
    ("formula", "family", "link"),
    [
        (f"low {OVERFITTED}", "binomial", "logit"),
        ("low ~ age + lwt + smoke", "binomial", "cloglog"),
        ("ftv ~ age + factor(race) + offset(log(lwt))", "quasipoisson", "log"),
        ("bwt ~ age + smoke", "gamma", "inverse"),
        ("bwt ~ age + factor(ftv)", "gaussian", "identity"),  # one level has a single row
    ],
)
def test_stacked_refits_are_ordinary_fits_of_the_resamples(formula, family, link):
    model = fit(formula, BIRTHS, family, link)
    times = resampling_units(model, cases := Cases.of(model, None)).bootstrap(8, np.random.default_rng(1))
    made, separated = Refitter(model, cases, False).forecast_every_row(times)
    for counts, means in zip(times[~separated].astype(int), made.means[~separated], strict=True):
        alone = model.refit(BIRTHS.iloc[np.repeat(np.arange(189), counts)])
        known = (glmcore.novelty(alone, BIRTHS).unseen == "").to_numpy()
        assert np.array_equal(np.isnan(means), ~known)
        np.testing.assert_allclose(means[known], glmcore.predict(alone, BIRTHS[known]).estimate, rtol=0.01, atol=0.01)


@pytest.mark.parametrize("seed", range(12))
def test_a_stack_of_weights_gives_the_figures_of_repeated_rows(seed):
    rng, ones = np.random.default_rng(seed), np.ones(80)
    eta = (rng.normal(size=(3, 80)) * rng.choice([0.5, 2, 9])).round(rng.integers(0, 3))
    y, times = 1.0 * (rng.random(80) < special.expit(eta[0] / 4 - 0.5)), rng.integers(0, 4, (3, 80))
    stack = Forecasts(y, ones, ones, ones, None, special.expit(eta), times.astype(float))
    found = np.array([m.read(stack).value for m in measures_for(fit("low ~ age", BIRTHS, "binomial"))]).T
    for figures, logits, counts in zip(found, eta, times, strict=True):
        rows = pd.DataFrame({"y": y.repeat(counts), "x": logits.repeat(counts)})
        events, others = rows.x[rows.y == 1], rows.x[rows.y == 0]
        auc = stats.mannwhitneyu(events, others).statistic / len(events) / len(others)
        slope, intercept = (fit(f, rows, "binomial").fit.estimates[-1] for f in ("y ~ x", "y ~ offset(x)"))
        np.testing.assert_allclose(
            figures, [auc, np.mean((rows.y - special.expit(rows.x)) ** 2), slope, intercept], atol=1e-4
        )


def test_leaving_one_out_gives_the_press_statistic():
    model = fit("Volume ~ Girth + Height", load_example("trees"))
    deleted = model.residuals.response / (1 - model.residuals.leverage)
    table = validate(model, folds=31)
    close(table.estimate[["rmse", "mae"]], [np.sqrt(np.mean(deleted**2)), np.abs(deleted).mean()])


@pytest.mark.parametrize("family", ["gaussian", "gamma", "poisson", "tweedie", "hurdle_negative_binomial"])
def test_coverage_is_that_of_the_prediction_intervals(family):
    quine = load_example("quine").assign(Days=lambda d: d.Days + (family == "gamma"))
    model, new = fit("Days ~ Eth + Age", quine[::2], family), quine[1::2]
    limits = glmcore.prediction_intervals(model, new, 0.8)
    close(validate(model, new, 0.8).estimate["coverage"], new.Days.between(limits.pred_low, limits.pred_high).mean())


def test_tallies_frequencies_and_single_rows_are_the_same_cases():
    tallies = load_example("beetles")
    counts = pd.concat([tallies.assign(y=1, n=tallies.died), tallies.assign(y=0, n=tallies.total - tallies.died)])
    single = counts.iloc[np.repeat(np.arange(16), counts.n)]
    forms = [
        ("cbind(died, total - died) ~ dose", tallies, {}),
        ("I(died / total) ~ dose", tallies, {"weights": "total"}),
        ("y ~ dose", counts, {"weights": "n"}),
        ("y ~ dose", counts, {"weights": "n", "weighting": "frequency"}),
    ]
    wanted = validate(fit("y ~ dose", single, "binomial"), single)
    for formula, rows, options in forms:
        model = fit(formula, rows, "binomial", **options)
        close(validate(model, rows).iloc[:3], wanted.iloc[:3], 1e-4)
        np.testing.assert_allclose(validate(model).estimate, wanted.estimate, atol=0.03)


def test_groups_are_held_out_whole():
    rng = np.random.default_rng(2)
    groups = pd.DataFrame(rng.normal(size=(30, 13))).add_prefix("x").rename(columns={"x12": "y"})
    rows = groups.iloc[np.arange(30).repeat(8)].assign(g=lambda d: d.index, y=lambda d: d.y + rng.normal(0, 0.1, 240))
    formula = "y ~ " + " + ".join(groups.columns[:12])
    assert validate(fit(formula, rows)).estimate["r_squared"] > 0
    for model, options in [(fit(formula, rows), {"groups": "g"}), (fit(formula, rows, cluster="g"), {})]:
        assert validate(model, **options).estimate["r_squared"] < 0
    mixed = validate(model := fit("y ~ 1 + (1 | g)", rows), repeats=1)
    assert mixed.apparent["r_squared"] > 0.95 and mixed.estimate["r_squared"] < 0.01 < 0.85 < mixed.estimate["coverage"]
    assert (
        validate(model, rows).estimate["r_squared"] > 0.95 > 0.01 > validate(model, rows[["y"]]).estimate["r_squared"]
    )
    with pytest.raises(InputError, match="whole groups"):
        validate(model, method="bootstrap")


def test_a_period_is_the_latest_rows():
    air = load_example("airquality")
    found = run_validation(fit("Ozone ~ Temp", air), None, Scheme(period="Month"))
    close(found.table, validate(fit("Ozone ~ Temp", air[air.Month < 9]), air[air.Month == 9]))
    assert "29 rows with Month from 9 on" in method_sentence(found)


def test_rows_that_cannot_be_scored_are_named_and_the_rest_are_scored():
    quine = load_example("quine").astype({"Age": str, "Lrn": str, "Days": float})
    model, new = fit("Lrn ~ Age + Days", quine, "binomial"), quine[:60].copy()
    new.iloc[0, new.columns.get_loc("Age")], new.iloc[1, new.columns.get_loc("Lrn")] = "F9", "XL"
    new.iloc[2, new.columns.get_loc("Lrn")], new.iloc[3, new.columns.get_loc("Days")] = None, np.nan
    table = validate(model, new)
    close(table, validate(model, new[4:]))
    assert all(words in " ".join(table.attrs["notes"]) for words in ("Age = F9 and Lrn = XL", "no usable Lrn", "a gap"))
    assert np.isnan(validate(model, quine[quine.Lrn == "SL"]).estimate[["auc", "calibration_slope"]]).all()


def test_novelty_names_levels_ranges_and_combinations():
    trees = load_example("trees").assign(soil=lambda d: np.where(d.index % 2, "clay", "sand"))
    rows = pd.DataFrame({"Girth": [13, 30, 20, 13], "Height": [76, 50, 64, 76], "soil": ["clay"] * 3 + ["peat"]})
    found = glmcore.novelty(fit("Volume ~ log(Girth) + Height + soil", trees), rows)
    assert found.unseen.tolist() == ["", "", "", "soil = peat"]
    outside = "Girth is above every row used; Height is below every row used"
    assert found.extrapolation.tolist() == ["", outside, "no row is near this combination", ""]


def response_for(family, mean, rng):
    kind, count = family.kind, rng.negative_binomial(4, 4 / (4 + 2 * mean))
    if kind is Kind.COUNT:
        return count + (Trait.TRUNCATED in family.traits)
    if kind in (Kind.ORDERED, Kind.NOMINAL):
        return np.minimum(count, 2)
    if kind is Kind.TRIALS:
        return rng.binomial(6, rng.beta(4 * mean, 4))
    return (
        rng.beta(4 * mean, 4)
        if kind is Kind.PROPORTION
        else rng.gamma(5, mean / 5) * (kind is not Kind.AMOUNT or count > 0)
    )


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_is_validated_under_any_weights_or_groups(name):
    rng, family = np.random.default_rng(len(name)), FAMILIES[name]
    rows = pd.DataFrame({"x": rng.normal(size=240), "w": rng.integers(1, 4, 240), "g": np.arange(240) % 12})
    rows["y"] = response_for(family, np.exp(0.5 * rows.x.to_numpy() + rng.normal(0, 0.2, 12)[rows.g]), rng)
    formula = "cbind(y, 6 - y) ~ x" if family.kind is Kind.TRIALS else "y ~ x"
    options = [{"weights": "w", "weighting": kind} for kind in ("precision", "frequency", "sampling")]
    schemes = [Scheme("cross-validation", folds=3, repeats=1), Scheme("bootstrap", 10, 2), Scheme("hold-out")]
    cases = [(formula, each, schemes[(i + len(name)) % 3]) for i, each in enumerate(options)]
    for text, each, scheme in [*cases, (f"{formula} + (1 | g)", {}, Scheme(share=0.4, method="hold-out"))]:
        try:
            model = fit(text, rows, name, family.safe_link, **each)
        except InputError:
            assert "|" in text
            continue
        again = validate(model, rows).drop("coverage", errors="ignore")
        np.testing.assert_allclose(
            again.estimate, again.apparent, atol=0.02 if model.is_mixed else 1e-6, rtol=0.02 * model.is_mixed
        )
        found = run_validation(model, None, scheme)
        assert (found.table.conf_low <= found.table.estimate).drop("coverage", errors="ignore").all(), found.table
        assert "nan" not in verdict_sentence(found) + method_sentence(found)


def test_it_is_seeded_reports_progress_and_can_be_abandoned():
    model, shares = fit("low ~ age + lwt", BIRTHS, "binomial", method="firth"), []
    first = run_validation(model, None, Scheme(resamples=10), progress=shares.append).table
    assert shares == sorted(shares) and shares[-1] == 1 and len(shares) > 10
    assert first.equals(validate(model, resamples=10)) and not first.equals(validate(model, resamples=10, seed=1))
    with interruptible(lambda: 1 / 0), pytest.raises(ZeroDivisionError):
        validate(model)


def test_the_sentence_says_how_far_the_auc_falls():
    found = run_validation(fit(f"low {OVERFITTED}", BIRTHS, "binomial"), None, Scheme(resamples=3000))
    told = re.fullmatch(
        r"On new rows, the AUC falls from 0.75 to (\S+), and .* too extreme .*", verdict_sentence(found)
    )
    assert float(told[1]) == pytest.approx(R["bootstrap"]["auc"], abs=0.008)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "jackknife"}, "no method called"),
        ({"folds": 1}, "folds is 1"),
        ({"share": 25, "method": "hold-out"}, "between 0 and 1"),
        ({"share": 0.001, "method": "hold-out"}, "no rows on one side"),
        ({"groups": "smoke"}, "2 smoke groups"),
        ({"groups": "clinic"}, "no column called clinic"),
        ({"period": "age", "method": "bootstrap"}, "held out once"),
        ({"B": 200}, "no option B"),
        ({"rows": BIRTHS, "folds": 5}, "own rows"),
        ({"rows": BIRTHS[["age"]]}, "need low"),
        ({"rows": BIRTHS[:0]}, "no rows"),
        ({"rows": BIRTHS.assign(low=2)}, "between 0 and 1"),
        ({"rows": "new.csv"}, "DataFrame"),
    ],
)
def test_bad_input_names_its_cause(options, words):
    with pytest.raises(InputError, match=words):
        validate(fit("low ~ age", BIRTHS, "binomial"), **options)


def test_a_fold_that_cannot_be_fitted_costs_only_its_own_rows():
    rare = BIRTHS.assign(twin=np.where(np.arange(189) == 5, "yes", "no"))
    for model in fit("bwt ~ lwt + twin", rare), fit("ftv ~ lwt", rare, "multinomial"):
        table = validate(model, repeats=1)
        assert table.estimate.iloc[1:].notna().all() and table.attrs["notes"]


def test_net_benefit_lift_and_confusion_are_their_definitions():
    model, new = fit("low ~ lwt + smoke", BIRTHS[::2], "binomial"), BIRTHS[1::2]
    ranked = summaries.rank_forecasts(run_validation(model, new, Scheme()).forecasts)
    acted = new.low[glmcore.predict(model, new).estimate >= 0.25]
    wanted = [(cases.sum() - (1 - cases).sum() / 3) / len(new) for cases in (acted, new.low)]
    close(summaries.net_benefit(ranked, np.array([0.25])).iloc[0], wanted)

    ships = load_example("ships")
    model = fit("incidents ~ factor(period) + offset(log(service))", ships, "poisson")
    totals = ships.groupby("period")[["incidents", "service"]].sum()
    for rates in summaries.lift(run_validation(model, ships, Scheme()).forecasts).to_numpy().T:
        close(rates, np.sort(totals.incidents / totals.service))

    housing = load_example("housing")
    model = fit("Sat ~ Infl", housing, "multinomial", weights="Freq")
    counts = housing.pivot_table("Freq", "Infl", "Sat", "sum", observed=True)
    table = confusion.of_categories(run_validation(model, housing, Scheme()).forecasts, model.categories)
    wanted = counts.groupby(counts.idxmax(axis=1).astype(str)).sum()
    close(table.loc[wanted.index, wanted.columns.astype(str)], wanted.to_numpy())


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_long_table_with_a_wide_factor_has_next_to_no_optimism(family):
    rows = study(np.random.default_rng(0), 15_000, 3).assign(g=np.arange(15_000) % 25)
    table = validate(fit("y ~ x0 + x1 + factor(g)", rows, family), method="bootstrap", resamples=10, folds=3)
    np.testing.assert_allclose(table.estimate[:2], table.apparent[:2], rtol=0.02)


@pytest.mark.parametrize(("family", "link"), [("gamma", "log"), ("gaussian", None)])
def test_the_intervals_of_rmse_and_r_squared_cover_at_100_rows(family, link):
    rng = np.random.default_rng(0)

    def rows(count):
        x = rng.normal(size=count)
        return pd.DataFrame({"x": x, "y": rng.gamma(3, np.exp(0.6 * x) / 3) if link else x + rng.standard_t(5, count)})

    model, population = fit("y ~ x", rows(100), family, link), rows(400_000)
    square = np.mean((population.y - glmcore.predict(model, population).estimate) ** 2)
    truth = pd.Series({"rmse": np.sqrt(square), "r_squared": 1 - square / population.y.var()})
    tables = [glmcore.validate(model, rows(100)).loc[truth.index] for _ in range(120)]
    covered = np.mean([(table.conf_low <= truth) & (truth <= table.conf_high) for table in tables], axis=0)
    assert covered.min() >= 0.9 and covered.mean() < 0.995


def test_a_certain_forecast_that_is_wrong_leaves_no_calibration():
    table = BIRTHS.assign(low=BIRTHS.low.mask(BIRTHS.ht == 1, 1))
    found = glmcore.validate(fit("low ~ lwt + ht", table, "binomial"), BIRTHS)
    assert found.estimate.isna().tolist() == [False, False, True, True]
    assert "In 5 cases the forecast was certain" in found.attrs["notes"][-1]


def test_a_reversed_coding_is_named():
    found = run_validation(
        fit("low ~ lwt + smoke + ht", BIRTHS, "binomial"), BIRTHS.assign(low=1 - BIRTHS.low), Scheme()
    )
    assert "wrong way round" in verdict_sentence(found) and "guessing" not in verdict_sentence(found)


def test_a_bootstrap_that_a_few_collapsed_spreads_would_decide_gives_no_log_score():
    oats = pd.read_csv("tests/reference/data/oats.csv").set_axis(["block", "variety", "nitrogen", "y"], axis=1)
    model = glmcore.fit("y ~ block * variety + nitrogen", oats, dispersion="~ block")
    found = glmcore.validate(model, method="bootstrap", resamples=30)
    assert (
        np.isnan(found.loc["log_score", "estimate"]) and found.loc["rmse", "estimate"] > found.loc["rmse", "apparent"]
    )
    assert any("wild resamples" in note for note in found.attrs["notes"])


@pytest.mark.parametrize("function", [validate, glmcore.confusion_table])
def test_a_misspelt_option_is_named(function):
    with pytest.raises(InputError, match=f"{function.__name__} has no option fold"):
        function(fit("low ~ lwt", BIRTHS, "binomial"), fold=3)


def test_a_threshold_must_be_a_probability():
    model = glmcore.fit("low ~ lwt", load_example("birthwt"), "binomial")
    with pytest.raises(InputError, match="from 0 to 1, and not 50"):
        glmcore.confusion_table(model, 50)
