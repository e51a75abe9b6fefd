"""What the labs show, against published figures and the mathematics."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from reading_lessons import resolved, shown

import glmcore
from glmcore.lessons.labs import VIEWS, cached_scene, groups, missing, simulated_truth
from glmcore.lessons.labs.scene import glimpse


@pytest.mark.parametrize("view", VIEWS)
def test_a_scene_is_json_at_both_ends_of_every_control(view):
    scene = cached_scene(view)
    assert len(json.dumps(scene, allow_nan=False)) < 600_000
    for end in (0, -1):
        for plot in resolved(scene["plots"], {control["name"]: end for control in scene["controls"]}):
            assert plot["x"][1] < plot["x"][2] and plot["y"][1] < plot["y"][2]


def test_the_best_fit_by_hand_is_the_published_one():
    assert list(shown("logistic", "Go to the best fit")["figures"].values()) == ["11.23", "11.23", "−60.72"]
    assert list(shown("line", "Go to the best fit")["figures"].values()) == ["22.18", "22.18", "0.32"]
    losses = np.array(cached_scene("logistic")["figures"][0][1]["values"])
    assert min(float(loss.replace(",", "")) for loss in losses.ravel()) == 11.23


def test_ten_counts():
    figures = shown("likelihood", "Go to the peak")["figures"]
    assert list(figures.values())[1:] == ["−17.03", "10.43", "36.07"]
    assert shown("likelihood", model="Saturated")["figures"]["Deviance"] == "0.00"


def test_the_saturated_model_moves_both_plots_to_the_ceiling():
    each, summed = shown("likelihood", model="Saturated")["plots"]
    assert each["marks"][0]["y"] == each["marks"][1]["y"]
    ceiling, _, gap, dots = summed["marks"]
    assert dots["x"] == [0, 1, 2, 4] and gap["y"] == gap["y2"] == ceiling["y"] * 4


def test_a_glimpse_holds_no_figure_to_read_off():
    seen = glimpse(cached_scene("poisson"))
    assert len(seen["plots"]) == 1 and "ariance" not in json.dumps(seen)


@pytest.mark.parametrize("start", ["A flat line", "The wrong slope"])
def test_irls_reaches_the_published_fit(start):
    assert list(shown("irls", step="7", start=start)["figures"].values()) == ["−60.717", "34.270", "11.232"]


@pytest.mark.parametrize(
    ("view", "settings", "mean", "variance"),
    [
        ("poisson", {"mean": "3"}, 3, 3),
        ("negative-binomial", {"mean": "2", "theta": "4"}, 2, 3),
        ("binomial", {"p": "0.25", "trials": "8"}, 2, 1.5),
        ("gamma", {"mean": "3", "phi": "0.2"}, 3, 1.8),
        ("inverse-gaussian", {"mean": "2", "phi": "0.1"}, 2, 0.8),
        ("zero-inflated", {"mean": "4", "zeros": "0.5"}, 2, 6),
    ],
)
def test_a_drawn_distribution_has_the_stated_moments(view, settings, mean, variance):
    now = shown(view, **settings)
    assert (float(now["figures"]["Mean"]), float(now["figures"]["Variance"])) == (mean, variance)
    drawn = now["plots"][0]["marks"][0]
    x, mass = np.array(drawn["x"]), drawn["y"] * np.gradient(drawn["x"])
    assert [mass.sum(), mass @ x, mass @ (x - mean) ** 2] == pytest.approx([1, mean, variance], rel=0.02)


def test_odds():
    assert shown("odds", p="0.5", ratio="2")["figures"]["Probability"] == "0.500 → 0.667"


def test_the_batch_of_fits_agrees_with_statsmodels():
    setting = simulated_truth.TrueModel(clumping=0.5, curvature=-0.5)
    samples = setting.samples(3)
    found = simulated_truth.slope_intervals(samples)
    line, curve = (np.vander(setting.x, size, increasing=True) for size in (2, 3))
    for i, y in enumerate(samples):
        poisson = sm.GLM(y, line, sm.families.Poisson())
        fits = [poisson.fit(), poisson.fit(scale="X2", use_t=True)]
        for design in (line, curve):
            alpha = sm.NegativeBinomial(y, design).fit(disp=0).params[-1]
            fits.append(sm.GLM(y, design, sm.families.NegativeBinomial(alpha=alpha)).fit())
        for (slope, half), fit in zip(found.values(), fits, strict=True):
            assert [slope[i] - half[i], slope[i] + half[i]] == pytest.approx(fit.conf_int()[1], abs=2e-3)


def test_coverage_is_what_theory_says():
    assert list(simulated_truth.interval_coverage(simulated_truth.TrueModel()).values()) == pytest.approx(
        [0.95] * 4, abs=0.025
    )
    # With a mean of 5 and θ = 2 the variance is 3.5 times the Poisson's, so P(|z| < 1.96 / √3.5) = 0.705.
    clumped = simulated_truth.interval_coverage(simulated_truth.TrueModel(effect=0, clumping=0.5))
    assert list(clumped.values()) == pytest.approx([0.705, 0.95, 0.95, 0.95], abs=0.05)


def test_the_truth_lab_works_in_its_corners():
    rng = np.random.default_rng(0)
    for _ in range(25):
        scene = simulated_truth.truth_scene(
            *(int(rng.choice([0, len(c.values) - 1])) for c in simulated_truth.CONTROLS)
        )
        assert all(0 <= float(share[:-1]) <= 100 for _, share in scene["figures"])


@pytest.mark.parametrize("seed", range(4))
def test_each_game_has_one_true_answer(seed):
    assert sum(shown("line-up", seed=seed, pick=str(i))["note"].startswith("Yes") for i in range(8)) == 1
    faults = cached_scene("fault", seed)["controls"][1]["labels"]
    assert sum(shown("fault", seed=seed, guess=fault)["note"].startswith("Yes") for fault in faults) == 1
    now = shown("correlation", "Check", seed)
    dots = now["plots"][0]["marks"][0]
    stated = float(now["figures"]["The correlation"].replace("−", "-"))
    assert pd.Series(dots["x"]).corr(pd.Series(dots["y"])) == pytest.approx(stated, abs=1e-3)


def test_grouped_rows_are_a_fault_to_name_and_show_only_by_site():
    gaps = {}
    for seed in range(5):
        guesses = cached_scene("fault", seed)["controls"][1]["labels"]
        planted = next(each for each in guesses if shown("fault", seed=seed, guess=each)["note"].startswith("Yes"))
        _, dots, means = shown("fault", seed=seed)["plots"][2]["marks"]
        gaps[planted] = np.var(means["y"]) / np.var(dots["y"])
    # Chance alone puts 7 / 99 of the variance between eight sites.
    assert len(gaps) == 5 and gaps.pop("Grouped rows") > 0.3 and max(gaps.values()) < 0.2


@pytest.mark.parametrize("spread", [0, 1])
def test_the_closed_form_is_the_mixed_models_fit(spread):
    samples, pattern = groups.Samples.drawn(6, 3, spread), np.array([-1, 0, 1]) / np.sqrt(12)
    assert spread or 0 < np.sum(samples.pull[:6] == 1) < 6  # some are on the boundary
    for i in range(6):
        y = samples.means[i][:, None] + pattern * np.sqrt(samples.within[i])
        rows = pd.DataFrame({"y": y.ravel(), "g": np.repeat(list("abcdef"), 3)})
        for name, formula in (("Naive", "y ~ 1"), ("Mixed", "y ~ (1 | g)")):
            found = glmcore.coefficients(model := glmcore.fit(formula, rows)).iloc[0]
            assert found["conf_high"] - found["estimate"] == pytest.approx(samples.half_widths()[name][i], rel=1e-4)
        assert found["estimate"] + glmcore.group_effects(model)["estimate"].to_numpy() == pytest.approx(
            samples.shrunken[i], abs=1e-4
        )


@pytest.mark.parametrize(
    ("spenders", "earners", "in_r"),
    [
        ("No", "No", [0.502, 95.4, 0.498, 95.3]),
        ("Mostly", "No", [0.322, 19.8, 0.483, 96.8]),
        ("No", "Mostly", [0.499, 96.0, 0.590, 84.2]),
        ("Often", "Often", [0.335, 49.2, 0.485, 96.5]),
    ],
)
def test_who_goes_missing_decides_which_method_is_fair(spenders, earners, in_r):
    # 1,000 other samples in R, with lm, mice.impute.norm and pool.scalar.
    figures = shown("missing", share="40%", spenders=spenders, earners=earners)["figures"]
    found = [float(figure.removesuffix("%")) for figure in figures.values()]
    assert found[::2] == pytest.approx(in_r[::2], abs=0.015) and found[1::2] == pytest.approx(in_r[1::2], abs=4)


def test_the_sums_of_two_parts_give_the_line_through_both():
    x, y = np.random.default_rng(0).normal(size=(2, 1, 30))
    whole = missing.Sums.of(x[:, :18], y[:, :18]).joined(missing.Sums.of(x[:, 18:], y[:, 18:]))
    fit = sm.OLS(y[0], sm.add_constant(x[0])).fit()
    assert [*whole.height(np.zeros(1)), *whole.slope, *whole.slope_variance] == pytest.approx(
        [*fit.params, fit.bse[1] ** 2]
    )


def test_coverage_in_groups_is_what_theory_says():
    # An ICC of 0.2 in groups of 20 is a design effect of 4.8, and P(|z| < 1.96 / √4.8) = 0.63.
    figures = shown("groups", groups="24", size="20", spread="0.5")["figures"]
    assert figures["True ICC"] == "0.20"
    assert [float(figures[f"{name} covers"][:-1]) for name in ("Naive", "Mixed")] == pytest.approx([63, 95], abs=2)
    assert float(shown("groups", spread="0")["figures"]["Naive covers"][:-1]) == pytest.approx(95, abs=1.5)
