"""Formulas mean what they mean in R, and their text is never run."""

import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import glmcore
from glmcore.formula import editing
from glmcore.formula.syntax import Name, parse, unparse
from glmcore.formula.terms import parse_formula

TABLE, *DESIGNS = map(json.loads, (Path(__file__).parent / "reference" / "designs.txt").read_text().splitlines())
DATA = pd.DataFrame(TABLE)


@pytest.mark.parametrize("case", DESIGNS, ids=[case["formula"] for case in DESIGNS])
def test_model_matrix_is_rs(case):
    design = glmcore.fit(case["formula"], DATA).design
    assert [coefficient.name for coefficient in design.coefficients] == case["names"]
    matrix = design.for_rows(DATA.iloc[[0, 8, 22, 39]])[0]
    np.testing.assert_allclose(matrix.times(np.eye(matrix.width)).T, case["rows"], rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("case", DESIGNS, ids=[case["formula"] for case in DESIGNS])
def test_a_rewritten_formula_is_the_same_model(case):
    rewritten = editing.write_formula(parse_formula(case["formula"], list(DATA)))
    np.testing.assert_allclose(glmcore.fit(rewritten, DATA).fit.fitted, glmcore.fit(case["formula"], DATA).fit.fitted)


@pytest.mark.parametrize(
    ("formula", "mentions"),
    [
        ('bwt ~ __import__("os")', "__import__() is not a function"),
        ("bwt ~ age.__class__", "no column called age.__class__"),
        ("bwt ~ I(age[0])", "unexpected '['"),
        ("bwt ~ Age", "Did you mean age?"),
        ("bwt ~ age lwt", "unexpected 'lwt'"),
        ("bwt ~ log(age", "ends too soon"),
        ("bwt ~ `age", "never closed"),
        ("bwt age", "then ~"),
        ("bwt ~ age ~ lwt", "exactly one ~"),
        ("bwt ~ bwt", "is the response"),
        ("bwt ~ age^0.5", "I(x^2)"),
        ("bwt ~ age > 3", "inside I()"),
        ("bwt ~ log(race)", "needs numbers"),
        ("bwt ~ log(ftv)", "ftv is 0"),
        ("bwt ~ poly(ftv, 9)", "Lower the degree"),
        ("bwt ~ poly(age, 1e9)", "from 1 to 50"),
        ("bwt ~ ns(age, bends = 2)", "wrong arguments"),
        ('bwt ~ relevel(race, ref = "z")', "names the level 'z'"),
        ("bwt ~ relevel(race, ref = 4)", "from 1 to 3"),
        ("bwt ~ relevel(ftv, ref = 2)", 'ref = "2" is a level'),
        ("bwt ~ I(age - mean(age, TRUE))", "share to trim"),
        ("d$bwt ~ d$age", "Drop the d$ and write bwt"),
        ("bwt ~ os::system(age)", "the package os"),
        ("bwt ~ cut(ftv, quantile(ftv))", "a break twice"),
        ("bwt ~ factor(ftv, labels = 1:2)", "4 levels to label"),
        ("bwt ~ as.numeric(race)", "putting factor() around it"),
        ("bwt ~ as.numeric(as.character(race))", "'a', which is not a number"),
        ("bwt ~ I(age:lwt)", "no interaction"),
        ("bwt ~ I(age + 1:2)", "one column of numbers"),
        ("bwt ~ I(age %in% 1:1e9)", "at most 10,000"),
        ("bwt ~ (ftv %in% c(1, 2))", "write I(ftv %in% c(1, 2))"),
        ("bwt ~ I(3)", "one value for each row"),
        ("race ~ age", "text such as 'a'"),
        ("bwt ~ 0", "nothing to estimate"),
        ("bwt ~ " + "(" * 500 + "age" + ")" * 500, "nests"),
        ("bwt ~ " + "*".join(f"I(age + {i})" for i in range(30)), "too many terms"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals_name_the_cause(formula, mentions):
    with pytest.raises(glmcore.InputError) as refusal:
        glmcore.fit(formula, DATA)
    assert mentions in str(refusal.value)


def test_an_ordered_factor_has_treatment_contrasts():
    np.testing.assert_allclose(*(glmcore.fit(f"bwt ~ {f}(ftv)", DATA).fit.estimates for f in ("ordered", "factor")))


def test_rows_that_a_formula_makes_missing_are_left_out():
    assert glmcore.fit("bwt ~ ifelse(old, NA, lwt)", DATA).n == (~DATA["old"]).sum()
    assert glmcore.fit("bwt ~ cut(age, c(15, 20, 30))", DATA).n == DATA["age"].between(16, 30).sum()


def test_a_formula_runs_nothing(tmp_path):
    target = tmp_path / "made"
    for formula in (
        f'bwt ~ open("{target}", "w")',
        f'bwt ~ I(__import__("os").mkdir("{target}"))',
        f"bwt ~ `open('{target}', 'w')`",
    ):
        with pytest.raises(glmcore.InputError):
            glmcore.fit(formula, DATA)
    assert not target.exists()


@pytest.mark.parametrize("name", ["a b", "a`b", "a\\b", "2nd", "TRUE", ".", "x\ny", "![](x) *a*", "größe", "if"])
def test_any_column_name_survives_being_written(name):
    assert parse(unparse(Name(name))) == Name(name)


def test_a_thousand_terms_do_not_nest():
    assert len(parse_formula("y ~ " + " + ".join(f"x{i}" for i in range(1000)), []).terms) == 1000


def test_random_text_gives_a_fit_or_a_message():
    functions = ["I", "log", "poly", "ns", "bs", "factor", "c", "scale", "offset", "cbind", "relevel", "mean", "s"]
    functions += [
        "cut",
        "interaction",
        "ifelse",
        "is.na",
        "round",
        "as.integer",
        "as.character",
        "quantile",
        "max",
        "seq",
    ]
    words = ["age", "lwt", "race", "old", *".+-*:/^()(),012", *(f"{name}(" for name in functions)]
    words += ["df =", "ref =", '"a"', "TRUE", "==", ">", "%in%", "!", "&", "|", "`", "1e300", "NA", "Inf", "%%", "$"]
    rng, fitted = random.Random(0), 0
    for _ in range(6000):
        side = " ".join(rng.choices(words, k=rng.randint(1, 6)))
        side += ")" * (side.count("(") - side.count(")"))
        try:
            glmcore.coefficients(glmcore.fit(rng.choice([f"bwt ~ {side}", f"{side} ~ age"]), DATA))
            fitted += 1
        except glmcore.InputError:
            pass
    assert fitted > 50


def test_changing_one_shape_leaves_the_rest_as_typed():
    formula = parse_formula("y ~ x * g + sqrt(z) + offset(log(t))", [])
    curved = editing.with_variable(formula, "x", editing.shaped_variable("x", editing.Shape("spline", 3)))
    assert editing.write_formula(curved) == "y ~ ns(x, df = 3) + g + sqrt(z) + ns(x, df = 3):g + offset(log(t))"
    assert editing.shape_of(curved, "x", is_text=False) == editing.Shape("spline", 3)
    assert (
        editing.write_formula(editing.without_columns(curved, ["g"])) == "y ~ ns(x, df = 3) + sqrt(z) + offset(log(t))"
    )


@pytest.mark.parametrize("event", [-1.0, 2.0, "yes"])
def test_the_event_that_a_control_chose_is_read_back(event):
    chosen = editing.with_outcome(parse_formula("y ~ x", []), outcome := editing.Outcome("y", event))
    assert editing.outcome_of(chosen) == outcome
    assert editing.outcome_of(parse_formula(editing.write_formula(chosen), [])) == outcome
