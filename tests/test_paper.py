"""The tables and figures of a paper."""

import io
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from driving import ROOT, app, text_of, upload, work_of
from PIL import Image
from scipy import stats
from studies import read
from test_export_files import words
from test_paper_browser import on_tab

import glmcore
from glmcore import InputError, ModelSpec
from glmcore.charts import plot_curve
from glmcore.effects.multiplicity import LargestT, compact_letters
from glmcore.explain.tables import TableStyle
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.document import Grid
from glmcore.export.exhibits import Exhibit
from glmcore.export.figure_options import AxisOptions, FigureOptions
from glmcore.export.files import chart_file
from glmcore.export.report import build_report
from glmcore.export.scripts.python import python_script
from glmcore.export.scripts.r import r_script
from glmcore.export.table_calls import TableCall, report_calls
from glmcore.preparation.steps import Filter, ScaleScore, steps_from_dicts, steps_to_dicts
from glmcore.saving.choices import PaperChoices


def trial(n=160):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"arm": random.choice(list("abc"), n), "sex": random.choice(["f", "m"], n, p=[0.7, 0.3])})
    table = table.assign(x=random.normal(size=n).round(2), z=random.normal(size=n).round(2), site=np.arange(n) % 16)
    eta = 0.5 * table["x"] * (1 + table["z"]) + 0.6 * (table["arm"] == "c")
    table = table.assign(y=random.normal(eta), ill=1 * (random.logistic(eta) > 0), n=random.poisson(np.exp(eta / 2)))
    return table.assign(z=table["z"].mask(table.index % 11 == 0))


TRIAL = trial()


@pytest.mark.parametrize(
    ("response", "options"),
    [
        ("y", {}),
        ("y", {"covariance": "HC3"}),
        ("ill", {"family": "binomial"}),
        ("n", {"family": "hurdle_poisson"}),
        ("Surv(exp(y), ill)", {"family": "cox"}),
    ],
)
def test_type_3_is_the_test_of_a_term_under_sum_contrasts(response, options):
    table = TRIAL.assign(signed=np.where(TRIAL["sex"] == "m", 1, -1))
    table = table.assign(**{level: 1 * (table["arm"] == level) - (table["arm"] == "a") for level in "bc"})
    coded = glmcore.fit(f"{response} ~ signed + b + c + I(b * signed) + I(c * signed)", table, **options)
    wanted = glmcore.term_tests(coded).loc["signed"]
    found = glmcore.term_tests(glmcore.fit(f"{response} ~ arm * sex", table, **options), type=3).loc["sex"]
    assert (found["statistic"], found["p_value"]) == pytest.approx((wanted["statistic"], wanted["p_value"]), 1e-5)


def test_type_3_is_refused_where_a_cell_is_empty():
    with pytest.raises(InputError, match="every cell"):
        glmcore.term_tests(glmcore.fit("y ~ arm * sex", TRIAL.query("arm != 'c' or sex != 'm'")), type=3)


def test_sums_of_squares_add_up_in_a_balanced_design():
    table = pd.DataFrame({"a": list("ab") * 12, "b": list("ccddee") * 4, "y": np.sin(np.arange(24) ** 2)})
    tests, total = glmcore.term_tests(model := glmcore.fit("y ~ a * b", table)), table["y"].var() * 23
    assert tests["sum_sq"].sum() + glmcore.statistics(model)["deviance"] == pytest.approx(total)
    assert tests["partial_eta_squared"].to_numpy() == pytest.approx(1 / (1 + 18 / (tests["df"] * tests["statistic"])))


@pytest.mark.parametrize(("count", "df", "critical"), [(2, 10, 2.57), (3, 20, 2.54), (5, 30, 2.66), (9, np.inf, 2.69)])
def test_dunnetts_critical_values_are_those_of_his_table(count, df, critical):
    """Two-sided at 5%, from Dunnett (1964)."""
    root = np.column_stack([np.eye(count), -np.ones(count)])
    assert LargestT(root).quantile(0.95, df) == pytest.approx(critical, abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_two_means_share_a_letter_exactly_where_they_do_not_differ(seed):
    random, pairs = np.random.default_rng(seed), list(combinations(range(7), 2))
    differing = [pair for pair in pairs if random.random() < 0.4]
    letters = compact_letters(random.permutation(7), differing)
    assert [(i, j) for i, j in pairs if not set(letters[i]) & set(letters[j])] == differing and all(letters)


def test_the_letters_of_the_insect_sprays_are_those_of_multcomp():
    model = glmcore.fit("count ~ spray", pd.read_csv("tests/reference/data/sprays.csv"))
    assert glmcore.marginal_means(model, "spray", letters=True)["letters"].tolist() == list("bbaaab")


def test_a_reversed_contrast_is_the_coefficient_and_d_is_that_over_the_pooled_sd():
    model, groups = glmcore.fit("y ~ sex", TRIAL), TRIAL.groupby("sex")["y"]
    found = glmcore.contrasts(model, "sex", reverse=True).loc["m - f"]
    pooled = np.sqrt(np.average(groups.var(), weights=groups.size() - 1))
    assert (found["estimate"], found["cohens_d"]) == pytest.approx(groups.mean().diff().iloc[1] / np.array([1, pooled]))


@pytest.mark.parametrize("extra", ["", " + (1 | site)"])
def test_at_a_johnson_neyman_bound_the_recentred_slope_is_just_significant(extra):
    for at in glmcore.johnson_neyman(glmcore.fit(f"y ~ x * z{extra}", TRIAL), "x", "z")["at"].to_numpy().reshape(2):
        moved = glmcore.fit(f"y ~ x * z{extra}", TRIAL.assign(z=TRIAL["z"] - at))
        assert glmcore.coefficients(moved).loc["x", "p_value"] == pytest.approx(0.05, abs=1e-4)
    with pytest.raises(InputError, match="straight line"):
        glmcore.johnson_neyman(glmcore.fit("y ~ x * poly(z, 2)", TRIAL), "x", "z")


def test_a_subgroups_effect_is_that_of_its_own_rows_where_nothing_else_is_shared():
    found = glmcore.subgroups(glmcore.fit("ill ~ x", TRIAL, "binomial"), "x", ["arm", "z"])
    halves = (TRIAL["z"] > TRIAL["z"].quantile(0.5, "lower")).where(TRIAL["z"].notna())
    own = [rows for by in ("arm", halves) for _, rows in TRIAL.groupby(by)]
    wanted = [glmcore.coefficients(glmcore.fit("ill ~ x", rows, "binomial")).loc["x", "estimate"] for rows in own]
    assert found["estimate"].tolist() == pytest.approx(wanted, 1e-5) and found["n"].tolist() == list(map(len, own))


def test_a_crude_odds_ratio_is_the_cross_product_of_the_models_own_rows():
    (a, b), (c, d) = pd.crosstab((rows := TRIAL.dropna())["sex"], rows["ill"]).to_numpy()
    found = glmcore.crude_and_adjusted(glmcore.fit("ill ~ sex + z", TRIAL, "binomial"))
    assert found.loc["sexm", "crude"] == pytest.approx(a * d / (b * c))


def test_crude_effects_of_a_filled_model_use_its_sets():
    model = glmcore.fit("y ~ x + z", TRIAL, missing="impute", imputations=4)
    slopes = [stats.linregress((rows := model.imputation.filled_table(i))["z"], rows["y"]).slope for i in range(4)]
    assert glmcore.crude_and_adjusted(model).loc["z", "crude"] == pytest.approx(np.mean(slopes))


def test_table_1_has_the_textbooks_figures_and_frequencies_count_as_rows():
    table = glmcore.describe(TRIAL, ["z", "ill"], "sex").set_index(["column", "level", "group"])
    z, p = TRIAL.groupby("sex")["z"], TRIAL.groupby("sex")["ill"].mean()
    wanted = z.get_group("m").describe()[["count", "mean", "std", "50%", "25%", "75%"]].tolist()
    assert table.loc[("z", "", "m"), ["n", "mean", "sd", "median", "q1", "q3"]].tolist() == pytest.approx(wanted)
    assert table.loc[("z", "", "All"), "smd"] == pytest.approx(abs(z.mean().diff().iloc[1]) / z.var().mean() ** 0.5)
    assert table.loc[("ill", "1", "f"), "smd"] == pytest.approx(abs(p["f"] - p["m"]) / (p * (1 - p)).mean() ** 0.5)
    repeated = glmcore.describe(TRIAL.loc[TRIAL.index.repeat(TRIAL["n"])], ["z", "arm"], "sex")
    pd.testing.assert_frame_equal(glmcore.describe(TRIAL, ["z", "arm"], "sex", weights="n"), repeated)


def test_a_scale_reverses_needs_its_answers_and_is_stored_without_its_expression():
    table = pd.DataFrame({"a": [1, 5, np.nan, np.nan], "b c": [5, 2, 1, np.nan], "d": [2, 4, 4, 3]})
    step = ScaleScore("s", ("a", "b c", "d"), ("b c",), 2, (1, 5))
    assert step.apply(table)["s"].tolist() == pytest.approx([4 / 3, 13 / 3, 4.5, np.nan], nan_ok=True)
    assert steps_from_dicts(stored := steps_to_dicts([step])) == (step,) and "expression" not in stored[0]
    with pytest.raises(InputError, match="d has 9"):
        step.apply(table.assign(d=9))


def test_alpha_is_spearman_and_browns_for_items_that_are_alike():
    noise = np.linalg.qr(stats.zscore(np.random.default_rng(1).normal(size=(50, 5))))[0]
    table = pd.DataFrame(noise[:, :1] + noise[:, 1:], columns=list("abcd")).assign(d=lambda t: -t["d"])
    found = glmcore.reliability(table, list("abcd"), ["d"])
    assert [found.attrs["alpha"], *found["alpha_without"]] == pytest.approx([0.8, *[0.75] * 4])


def test_each_style_writes_figures_as_its_journals_do():
    medical, apa = TableStyle.named("medical"), TableStyle.named("apa")
    assert (medical.estimate(1.523, 1.077, 2.1, True), medical.p(0.0321)) == ("1.52 (1.08–2.10)", "0.032")
    assert (apa.estimate(-0.3, -0.71, 0.1, False), apa.p(0.0321)) == ("−0.30 [−0.71, 0.10]", ".032")
    assert medical.estimate(-0.3, -0.71, 0.1, False) == "−0.30 (−0.71 to 0.10)"


def test_a_figure_has_its_size_titles_and_no_colour():
    chart = plot_curve(glmcore.fit("exp(y) ~ x * sex", TRIAL, "gamma", "log"), "x")
    options = FigureOptions(AxisOptions("if", -1, 1), AxisOptions(is_log=True), 85, 60, 600, is_grey=True)
    picture = Image.open(io.BytesIO(chart_file(chart, "png", options=options)))
    assert np.array(picture.size) / picture.info["dpi"] * 25.4 == pytest.approx([85, 60], abs=0.3)
    assert np.ptp(np.array(picture.convert("RGB")), axis=2).max() < 16 and b">if" in chart_file(
        chart, "svg", options=options
    )
    with pytest.raises(InputError, match="log scale"):
        FigureOptions(AxisOptions(is_log=True)).applied_to(chart)


def analysis_of(formula, **options):
    data = read("t.csv", TRIAL.to_csv(index=False).encode())
    made = FittedAnalysis.fit(data, ModelSpec(formula, **options), (Filter("site > 0"),))
    return replace(made, paper=PaperChoices(table_by="sex", test_type=3))


def test_the_report_counts_the_rows_and_the_events_at_each_level():
    blocks = build_report(analysis_of("ill ~ arm + z", family="binomial")).blocks
    grids, rows = {b.caption.split(". ")[1]: b for b in blocks if isinstance(b, Grid)}, TRIAL.query("site > 0").dropna()
    assert [row[2] for row in grids["Rows kept at each step"].rows] == ["160", "150", str(len(rows))]
    first, crude = rows.loc[rows["arm"] == "a", "ill"], grids["The crude and the adjusted odds ratio for ill"]
    assert crude.rows[1][1:3] == [f"{first.sum()} / {len(first)}", "Reference"]
    exhibit = Exhibit("Effects", crude, rows, notes=["Both & all."])
    assert "Both & all." in words(exhibit.file("docx")) and rb"\quad{}a" in exhibit.file("tex")
    assert "Reference" in pd.read_excel(io.BytesIO(exhibit.file("xlsx")), "As shown", engine="calamine").to_numpy()


PRINT_R = """
cat("FIGURES", tables[[1]]$z$smd, tables[[2]]$z$estimate[2], tables[[3]]["sex", 1], tables[[7]]$odds.ratio,
  tables[[7]]$p.value, tables[[8]]$z$std_error, tables[[9]]$m$estimate, "\\n")
"""


def test_the_scripts_print_the_reports_tables(tmp_path):
    if not shutil.which("Rscript") or subprocess.run(["Rscript", "-e", "library(car); library(emmeans)"]).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no Rscript with car and emmeans.")
    model = (analysis := analysis_of("ill ~ arm * sex + z", family="binomial")).model
    added = {
        "contrasts": {"by": "arm", "adjust": "dunnett", "at": None, "against": "b"},
        "marginal_effects": {},
        "subgroups": {"of": "z", "by": "sex", "level": 0.95},
    }
    calls = [*report_calls(analysis), *(TableCall(name, name, own) for name, own in added.items())]
    (tmp_path / "t.csv").write_bytes(analysis.data.content)
    (tmp_path / "s.R").write_text(r_script(analysis, calls).text + PRINT_R, "utf-8")
    (tmp_path / "s.py").write_text(python_script(analysis, calls).text, "utf-8")
    settings = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(ROOT)}, "text": True, "encoding": "utf-8"}
    in_r, in_python = (subprocess.check_output(c, **settings) for c in (["Rscript", "s.R"], [sys.executable, "s.py"]))
    pairs, effects, halves = (getattr(glmcore, name)(model, **own) for name, own in added.items())
    ours = [
        glmcore.describe(model.table, ["z"], "sex")["smd"][0],
        np.log(glmcore.crude_and_adjusted(model).loc["z", "crude"]),
        glmcore.term_tests(model, 3).loc["sex", "statistic"],
        *pairs["ratio"],
        *pairs["p_value"],
        effects.loc["z", "std_error"],
        halves["estimate"][1],
    ]
    assert (
        ours == pytest.approx(list(map(float, in_r.partition("FIGURES")[2].split())), 2e-3) and "try-error" not in in_r
    )
    assert all(table.to_string() in in_python for table in (pairs, effects, halves))


@pytest.mark.parametrize("call", [["eval", {}], ["contrasts", {"x=1), print(": 1}], ["contrasts", 3], "[", 7])
def test_a_call_from_a_strangers_file_never_becomes_code(call):
    analysis = analysis_of("y ~ arm")
    exhibit = Exhibit("t", Grid("t", ["a"], [], [False]), calls=(json.dumps(call),))
    assert report_calls(analysis, [exhibit]) == report_calls(analysis)


def test_the_page_opens_on_the_pair_that_interacts_and_its_tables_reach_the_scripts():
    test = upload(app("linear"), "t.csv", TRIAL)
    test.text_input(key="formula").set_value("y ~ arm + sex + x * z").run()
    assert "the effect of x, per 1, is" in on_tab(test, "Effects", **{"effects-view": "Slopes by level"})
    on_tab(test, "Effects", **{"effects-view": "Tests of terms"})
    test.segmented_control(key="test-type").set_value(3)
    assert "Type III" in on_tab(test, "Effects", **{"fold-save": True})
    test.button(key="save-add").click()
    on_tab(test, "Effects", **{"fold-save": True})
    assert test.button(key="save-add").label == "In the report"
    assert work_of(test).analysis.exhibits[0].to_saved().calls == ('["term_tests", {"type": 3}]',)


def test_a_dose_is_offered_for_a_bioassay_and_not_for_a_cohort():
    for data, applies in (("beetles", True), ("birthwt", False)):
        on_tab(test := app("logistic", data=data), "Effects")
        assert ("Dose for a response" in test.pills(key="effects-view").options) == applies


def test_the_curve_turns_to_the_predictor_whose_slider_moved():
    test = app("linear", data="trees", formula="Volume ~ Girth + Height")
    next(each for each in test.slider if "eight" in each.label).set_value((65, 85))
    test.session_state["fold-curve"] = True
    assert test.run().selectbox(key="curve-column").value == "Height" and "Fitted curve" in text_of(test)
