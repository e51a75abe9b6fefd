"""The exported scripts are run, in R and on statsmodels, and must print the page's numbers."""

import io
import os
import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import pyreadstat
import pytest
import sweep
from scripts import disagreement, run_scripts
from studies import LEVELS, SITE, read, study, written

from glmcore import InputError
from glmcore.datasets import load_example
from glmcore.export.analysis import FittedAnalysis, SourceData
from glmcore.export.crosscheck import cross_check
from glmcore.families import FAMILIES
from glmcore.models.model import ModelSpec
from glmcore.models.spec import Range
from glmcore.preparation.steps import (
    Convert,
    Derive,
    Drop,
    FillMean,
    Filter,
    Order,
    Recode,
    SetMissing,
    Tabulate,
    starting_table,
)

STEPS = (
    Filter(written("DOSE > 1.2 &\n !(clinic %in% c(3, 4))")),
    Derive("log dose", written("log(DOSE)")),
    Order("grade", ("low", "mid", "high")),
)
RIGHT = "`log dose` + SITE + age"
EXPOSED = f"{RIGHT} + offset(log(years))"


def spec(formula, family="gaussian", link=None, **more):
    return ModelSpec(written(formula), family, link, ranges=(Range("age", 19, 68),), without=("2", "11"), **more)


FREQUENCIES = {"weights": "w", "weighting": "frequency"}
SURVEY = {"weights": "years", "weighting": "sampling", "strata": "if", "cluster": "clinic"}
SPECS = {
    "mixed": spec(f"height ~ {RIGHT} + (`log dose` || clinic) + (1 | `if`:SITE)", weights="w"),
    "by group": spec("trials ~ SITE + age + offset(years) + (1 | hits)"),
    "mixed repeated": spec(f"height ~ {RIGHT} + (1 | clinic)", method="ml", **FREQUENCIES),
    "mixed quadrature": spec("cbind(hits, trials - hits) ~ age + (1 | SITE:`if`)", "binomial"),
    "mixed laplace": spec(f"count ~ {EXPOSED} + (1 | clinic)", "poisson", quadrature=1),
    "mixed ordinal": spec("grade ~ age + (1 | hits)", "ordinal"),
    "mixed hurdle": spec(f"visits ~ {EXPOSED} + (1 | count)", "hurdle_poisson", quadrature=1),
    "mixed cloglog": spec("grade ~ age + (1 | hits)", "ordinal", "cloglog"),
    "mixed in dollars": spec("count ~ I(DOSE * 2e4) + I(age + 1960) + (1 | clinic)", "negative_binomial", quadrature=1),
    "mixed inverse": spec("`2nd cost` ~ `log dose` + (years || hits)", "gamma", "inverse"),
    "spread in dollars": spec("height ~ I(DOSE * 2e4) + I(age + 1960)", dispersion=written("~ I(DOSE * 2e4)")),
    "linear": spec(f"height ~ {RIGHT}"),
    "weighted": spec(
        "height ~ SITE * `if` * age + poly(age, 2) + ns(DOSE, df = 3):`if`", weights="w", covariance="HC3"
    ),
    "functions": spec(
        "height ~ 0 + relevel(factor(w), ref = 2) + bs(DOSE, knots = c(4, 6)) + scale(age) + I(age > mean(age))"
        " + ifelse(`cured?` == 'yes', pmin(years, 1.5)^2, -1) + log(trials, 2) + I(-hits^2 - (count - 1) / 2)",
        covariance="HAC",
    ),
    "levels": spec(
        "height ~ cut(age, quantile(age, 0:3/3), include.lowest = TRUE) + interaction(`if`, `cured?`) + (count > 2)"
        " + factor(w, labels = c('a', 'b', 'c', 'b')) + ifelse(trials > 9, 'Many', ifelse(hits > 2, SITE, 'few'))"
        " + ordered(clinic %% 3) + as.integer(grade) + cut(years, 3, right = FALSE) + as.character(hits %/% 4 * 5)"
    ),
    "idioms": spec(
        "qlogis((hits + 0.5)/(trials + 1)) ~ is.na(age) + I(age %in% 30:50) + round(years, 1) + asin(sqrt(count/99))"
        " + I(height/max(height, 10)) + pmax(count, mean(count, 0.2)) + relevel(grade, 2) + floor(`2nd cost`)"
        " + splines::ns(DOSE, knots = quantile(DOSE, c(0.3, 0.6)), Boundary.knots = range(DOSE) + c(-1, 1))"
    ),
    "gaussian log": spec(f"`2nd cost` ~ {RIGHT}", "gaussian", "log"),
    "text outcome": spec(f"`cured?` ~ {RIGHT}", "binomial"),
    "comparison": spec(f"I(height > 0.5) ~ {RIGHT}", "binomial", "probit", cluster="clinic"),
    "cbind": spec(f"cbind(hits, trials - hits) ~ {RIGHT}", "binomial", "cloglog"),
    "share": spec(f"share ~ {RIGHT}", "binomial", weights="trials", covariance="HC2"),
    "risk ratio": spec("`if` ~ age", "binomial", "log"),
    "quasibinomial": spec(f"cbind(hits, trials - hits) ~ {RIGHT}", "quasibinomial"),
    "firth": spec(f"`cured?` ~ {RIGHT}", "binomial", method="firth"),
    "poisson": spec(f"count ~ {EXPOSED}", "poisson", covariance="HC1", cluster="clinic"),
    "billions": spec("count ~ I(age * 1e9) + I((age * 1e9)^2)", "poisson", "sqrt"),
    "no predictors": spec("count ~ 1", "poisson"),
    "quasipoisson": spec(f"count ~ {EXPOSED}", "quasipoisson"),
    "negative binomial": spec(f"count ~ {EXPOSED}", "negative_binomial", weights="w"),
    "infinite theta": spec("trials ~ age", "negative_binomial"),
    "gamma": spec(f"`2nd cost` ~ {RIGHT}", "gamma", weights="w"),
    "inverse gaussian": spec(f"`2nd cost` ~ {RIGHT}", "inverse_gaussian", "log"),
    "tweedie": spec(f"claim ~ {RIGHT}", "tweedie"),
    "hurdle": spec(f"visits ~ {EXPOSED} | `log dose`", "hurdle_poisson", "probit", covariance="HC0", cluster="clinic"),
    "hurdle nb": spec(f"visits ~ {EXPOSED} | SITE", "hurdle_negative_binomial"),
    "inflated": spec(f"visits ~ {EXPOSED} | `log dose`", "zero_inflated_poisson", weights="w"),
    "inflated nb": spec(f"visits ~ {EXPOSED} | `if`", "zero_inflated_negative_binomial", "probit"),
    "inflated cloglog": spec("visits ~ `log dose`", "zero_inflated_poisson", "cloglog"),
    "ordinal": spec(f"grade ~ {RIGHT}", "ordinal"),
    "ordinal robust": spec("w ~ `log dose`", "ordinal", "cloglog", weights="trials", covariance="HC0"),
    "multinomial": spec("SITE ~ `log dose` + `if`", "multinomial", weights="w", covariance="HC0", cluster="clinic"),
    "multinomial robust": spec("SITE ~ `log dose`", "multinomial", weights="w", covariance="HC1"),
    "multinomial cr2": spec("SITE ~ `log dose`", "multinomial", weights="w", cluster="clinic"),
    "ordinal text": spec("ifelse(w > 1, 'High', ifelse(w > 0, 'Medium', 'Low')) ~ age", "ordinal", covariance="HC3"),
    "hurdle nb cr2": spec(f"visits ~ {EXPOSED} | SITE", "hurdle_negative_binomial", cluster="clinic"),
    "inflated nb weighted": spec("visits ~ age | 1", "zero_inflated_negative_binomial", weights="w", covariance="HC2"),
    "weighted cr2": spec(f"height ~ {RIGHT}", weights="years", cluster="clinic"),
    "frequencies": spec("height ~ poly(age, 2)", **FREQUENCIES),
    "frequencies robust": spec("`2nd cost` ~ age", "gamma", "log", covariance="HC3", **FREQUENCIES),
    "frequencies cr2": spec(f"count ~ {EXPOSED}", "negative_binomial", cluster="clinic", **FREQUENCIES),
    "survey": spec("`cured?` ~ `log dose` + age", "binomial", **SURVEY),
    "survey weights alone": spec("`cured?` ~ age", "binomial", weights="years"),
    "survey nb": spec("count ~ age", "negative_binomial", **SURVEY),
    "survey ordinal": spec("grade ~ age", "ordinal", **SURVEY),
    "survey smooth": spec("count ~ s(DOSE, k = 5) + age", "poisson", **SURVEY),
    "smooth cr2": spec("height ~ s(DOSE) + age", cluster="clinic"),
    "beta": spec(f"I((hits + 1) / (trials + 2)) ~ {RIGHT}", "beta", "probit"),
    "beta spread": spec("I((hits + 1) / (trials + 2)) ~ age", "beta", dispersion="~ trials", covariance="HC3"),
    "beta binomial": spec(f"cbind(pmin(count, trials), trials - pmin(count, trials)) ~ {RIGHT}", "beta_binomial"),
    "truncated": spec(f"I(count + 1) ~ {EXPOSED}", "truncated_poisson", weights="w"),
    "truncated nb": spec("I(count + 1) ~ `log dose`", "truncated_negative_binomial"),
    "student": spec("`2nd cost` ~ `log dose` + age", "student_t", weights="years"),
    "gaussian spread": spec(f"height ~ {RIGHT}", dispersion=written("~ DOSE + SITE")),
    "gamma spread": spec("`2nd cost` ~ age", "gamma", "log", dispersion="~ `log dose`", weights="years"),
    "nb spread": spec("count ~ age", "negative_binomial", dispersion="~ `if`"),
    "smooth spread": spec("height ~ s(DOSE, k = 6)", dispersion="~ s(age, k = 4)"),
    "smooth student": spec("`2nd cost` ~ s(DOSE, k = 5)", "student_t", covariance="HC3"),
    "smooth hurdle": spec("visits ~ s(DOSE, k = 5) + age", "hurdle_poisson"),
    "smooth ordinal": spec("grade ~ s(DOSE, k = 5) + age", "ordinal"),
    "smooth multinomial": spec("grade ~ s(DOSE, k = 4)", "multinomial"),
    "smooth by": spec("height ~ SITE + s(DOSE, by = SITE, k = 5)"),
    "smooth": spec("height ~ s(DOSE) + SITE"),
    "held smooth": spec(
        "count ~ s(DOSE, k = 5) + age", "poisson", smoothness=((written("s(DOSE)"), 0.5),), covariance="HC3"
    ),
    "smooth nb": spec("count ~ s(age, k = 4) + `log dose`", "negative_binomial"),
    "smooth surface": spec("height ~ s(DOSE, age, k = 12)", smoothness=((written("s(DOSE, age)"), 0.5),)),
    "cox": spec(f"Surv(ceiling(`2nd cost`), `cured?` == 'yes') ~ {RIGHT} + strata(`if`)", "cox"),
    "weibull": spec(f"Surv(`2nd cost`, `if`) ~ {EXPOSED}", "weibull", weights="w"),
    "lognormal": spec("`2nd cost` ~ `log dose`", "lognormal", cluster="clinic"),
    "tobit": spec('Surv(claim, claim > 0, type = "left") ~ `log dose`'),
    "matched": spec(f"`cured?` ~ {RIGHT} + strata(clinic, `if`)", "binomial"),
    "beta ordered": spec("share ~ `log dose`", "ordered_beta"),
    "mixed cr2": spec("height ~ age + (1 | hits)", cluster="hits"),
    "mixed poisson cr2": spec("count ~ age + (1 | clinic)", "poisson", cluster="clinic", weights="w"),
}
NO_SECOND_OPINION = {
    "firth",
    "inflated cloglog",
    "survey ordinal",
    "student",
    *("weibull", "lognormal", "tobit"),
    *(name for name in SPECS if name.startswith(("beta", "truncated")) or "spread" in name),
    *(name for name in SPECS if "smooth" in name or "mixed" in name),
} - {"mixed cr2"}
WITH_GLMCORE = NO_SECOND_OPINION | {"comparison", "ordinal text", "inflated nb weighted"}
WITH_GLMCORE |= {name for name in SPECS if "cr2" in name or "survey" in name}
TIDYING = (
    SetMissing("clinic", ("7",)),
    FillMean("age"),
    Convert("w", "nominal"),
    Recode("w", (("0", "few"), ("1", "few"))),
    Recode(SITE, ((LEVELS[0], "z\nquit()"),)),
    Recode("grade", (("low", "1"), ("mid", "2,5"), ("high", "n/a 3"))),
    Convert("grade", "continuous", ","),
    Convert("if", "binary"),
    Derive("old", "age >= 50 | clinic == 2"),
    Drop(("years", "2nd cost", "claim", "cured?", "hits", "trials", "share", "count", "visits")),
)


def files():
    """The study as people save it, and which languages can read each file itself."""
    table = study()
    european = table.fillna(-999).to_csv(sep=";", decimal=",", index=False).splitlines()
    messy = ["Trial 7, coding: latin-1", "", european[0], *european[1:9], ";" * 16, *european[9:], "Source: the lab"]
    yield "messy", read("coding: x.csv", "\r\n".join(messy).encode("cp1252"), missing=["-999"]), "r py"
    labelled = table.set_axis([f"p{i}" for i in range(len(table))])
    yield "tabs", read("tabs.txt", labelled.to_csv(sep="\t").encode("utf-16")), "r py"
    table.to_excel(book := io.BytesIO(), sheet_name="Year 2", startrow=2, startcol=1, index=False)
    yield "workbook", read("book.xlsx", book.getvalue()), "r py"
    yield "parquet", read("t.parquet", table.to_parquet()), "py"
    yield "reopened", replace(read("gone.csv", table.to_csv(index=False).encode()), content=None), ""
    signs = table.assign(height=table["height"].astype(str).str.replace("-", "−"))
    yield "minus signs", read("signs.csv", signs.to_csv(index=False).encode()), ""


@cache
def analyses(folder):
    data = read("my study.csv", study().to_csv(index=False).encode())
    found = {name: (FittedAnalysis.fit(data, each, STEPS), "r py") for name, each in SPECS.items()}
    found["steps"] = FittedAnalysis.fit(data, ModelSpec("height ~ . - clinic"), TIDYING), "r py"
    for name, count in (("counted", None), ("added up", "visits")):
        table = (*STEPS, Tabulate((SITE, "if", "clinic"), count))
        each = ModelSpec(written(f"{count or 'Freq'} ~ SITE * `if` + clinic"), "poisson", without=("2", "11"))
        found[name] = FittedAnalysis.fit(data, each, table), "r py"
    for name, other, readers in files():
        each = replace(spec(f"height ~ {RIGHT} + `if`"), without=("p4", "6"))
        found[name] = FittedAnalysis.fit(other, each, STEPS), readers
    small = study()[["height", "age"]].assign(arm=np.arange(260) % 3 + 1.0)
    labels = {"arm": {1: "placebo", 2: "low", 3: "high"}}
    pyreadstat.write_sav(small, folder / "t.sav", variable_value_labels=labels)
    pyreadstat.write_dta(small.astype({"arm": int}), folder / "t.dta", variable_value_labels=labels)
    for name in ("t.sav", "t.dta"):
        found[name] = FittedAnalysis.fit(read(name, (folder / name).read_bytes()), ModelSpec("height ~ .")), "r py"
    example = SourceData.of_example("insurance", starting_table(load_example("insurance")))
    found["example"] = FittedAnalysis.fit(example, ModelSpec("Claims ~ Age + offset(log(Holders))", "poisson")), "r py"
    return found


CASES = [
    *SPECS,
    "steps",
    "counted",
    "added up",
    "messy",
    "tabs",
    "workbook",
    "parquet",
    "reopened",
    "minus signs",
    "t.sav",
    "t.dta",
    "example",
]


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scripts")
    return folder, run_scripts({name: analyses(folder)[name][0] for name in CASES}, folder)


@pytest.mark.parametrize("ending", ["R", "py"])
@pytest.mark.parametrize("name", CASES)
def test_a_script_prints_the_numbers_of_the_page(ran, name, ending):
    if ending == "R" and not shutil.which("Rscript"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no Rscript on PATH.")
    folder, scripts = ran
    (analysis, readers), (script, printed, theirs) = analyses(folder)[name], scripts[name, ending]
    assert not disagreement(analysis, script, printed, theirs), printed
    assert script.reads_copy == (ending.lower() not in readers.split())
    assert ("import glmcore" in script.text) == (ending == "py" and name in WITH_GLMCORE)


def test_scripts_agree_under_a_random_family_weights_errors_and_groups_together(tmp_path):
    if not shutil.which("Rscript"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no Rscript on PATH.")
    assert sweep.faults(sweep.sample(20, seed=0), tmp_path) == {}


def test_a_range_may_have_an_open_end(tmp_path):
    if not shutil.which("Rscript"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no Rscript on PATH.")
    trees = SourceData.of_example("trees", starting_table(load_example("trees")))
    ranges = Range("Girth", -np.inf, 18), Range("Height", 70, np.inf)
    analysis = FittedAnalysis.fit(trees, ModelSpec("Volume ~ Girth", ranges=ranges))
    assert [disagreement(analysis, *each) for each in run_scripts({"open": analysis}, tmp_path).values()] == ["", ""]


def test_every_family_has_a_case():
    assert {each.family for each in SPECS.values()} == set(FAMILIES)


@pytest.mark.parametrize("name", SPECS)
def test_the_cross_check_agrees_or_says_why_it_cannot_be_made(name):
    data = read("s.csv", study().to_csv(index=False).encode())
    model = FittedAnalysis.fit(data, SPECS[name], STEPS).model
    if name in NO_SECOND_OPINION:
        with pytest.raises(InputError, match="statsmodels has"):
            cross_check(model)
    else:
        assert (found := cross_check(model)).agrees, found.sentence


@pytest.mark.parametrize("family", ["hurdle_negative_binomial", "zero_inflated_negative_binomial"])
def test_the_cross_check_finds_the_peak_whatever_the_units(family):
    articles = load_example("articles").assign(ment=lambda table: table["ment"] * 1000)
    assert cross_check(ModelSpec("art ~ fem + kid5 + ment | ment", family).fit(articles)).agrees


def test_the_cross_check_sees_a_wrong_estimate():
    model = ModelSpec("count ~ age", "poisson").fit(study())
    vars(model.fit)["estimates"] = model.fit.estimates + np.array([0, 0.001])
    found = cross_check(model)
    assert not found.agrees
    assert "differs. The largest difference in an estimate is 0.0010, for age" in found.sentence
