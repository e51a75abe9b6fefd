"""Steps, the suggestions that lead to them, and the links and files that carry them."""

import io
import json
import random
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qs

import numpy as np
import pandas as pd
import pytest

from glmcore.charts.scatterplot_matrix import correlation, scatter_matrix
from glmcore.datasets import examples, load_example
from glmcore.errors import InputError
from glmcore.formula.values import from_column
from glmcore.limits import HOSTED
from glmcore.models.model import ModelSpec
from glmcore.models.spec import Range
from glmcore.preparation.columns import Columns
from glmcore.preparation.kinds import suggest_model, variable_kind
from glmcore.preparation.level_names import misspellings, natural_order
from glmcore.preparation.steps import (
    Convert,
    Derive,
    Drop,
    FillMean,
    Filter,
    Order,
    Recode,
    SetMissing,
    prepare,
    starting_table,
)
from glmcore.preparation.suggested_fixes import identifier_fixes, suggest_fixes
from glmcore.saving.analyses import SavedAnalysis, open_analysis, save_analysis
from glmcore.saving.links import data_parameters, from_parameters, steps_from_parameters
from glmcore.saving.replay import adapt_spec

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
KEPT = Path(__file__).parent / "kept"
SAVED = (KEPT / "version1.glmx").read_bytes()
LINK = parse_qs((KEPT / "version1.link").read_text().strip().partition("?")[2])
# R's glm() after the eight steps of those two, written out in R.
FROM_R = [2.93025973667, -0.04910978779, -0.18849341679, -0.65329334055, -0.02650862884]
SMALL = starting_table(
    pd.DataFrame({"x": [1, 2, np.nan, 5], "g": ["b", "a", "c", None], "w": ["1,5", "2", "dead", "4"]})
)


def cells(column):
    return [None if pd.isna(cell) else cell for cell in column]


@pytest.mark.parametrize(
    ("step", "name", "expected"),
    [
        (Derive("z", "x > median(x)"), "z", [False, False, None, True]),
        (Derive("x", "x - mean(x) * 3"), "x", [-7, -6, None, -3]),
        (Filter("x != 2"), "g", ["b", None]),
        (Recode("g", (("a", "b"), ("b", "a"), ("c", "a"))), "g", ["a", "b", "a", None]),
        (Convert("w", "continuous", ","), "w", [1.5, 2, None, 4]),
        (Convert("x", "nominal"), "x", ["1", "2", None, "5"]),
        (SetMissing("x", ("5",)), "x", [1, 2, None, None]),
        (SetMissing("g", ("a",)), "g", ["b", None, "c", None]),
        (FillMean("x"), "x", [1, 2, 8 / 3, 5]),
    ],
)
def test_a_step_changes_a_copy(step, name, expected):
    before = SMALL.copy()
    assert cells(step.apply(SMALL)[name]) == expected
    assert SMALL.equals(before)


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (Derive("z", "log(x - 1)"), "undefined in row 1"),
        (Derive("z", "__import__('os')"), "not a function"),
        (Derive("z", "poly(x, 2)"), "several columns"),
        (Derive(" ", "x"), "name"),
        (Filter("x + 1"), "not true or false"),
        (Filter("x > 9"), "No row"),
        (Order("g", ("d",)), "no level called d"),
        (Convert("w", "count", ","), "has 1.5"),
        (Convert("g", "binary"), "has 3"),
        (FillMean("g"), "no mean"),
        (Drop(("x", "g", "w")), "no columns"),
    ],
)
def test_a_step_that_cannot_apply_says_why(step, cause):
    with pytest.raises(InputError, match=cause):
        step.apply(SMALL)


def test_text_is_coded_in_the_order_that_a_formula_gives_it():
    draw = random.Random(1)
    words = pd.Series(
        [None, *("".join(draw.choices("aAbB _1z", k=draw.randint(1, 3))) for _ in range(500))], dtype="str"
    )
    column = starting_table(words.to_frame("w"))["w"]
    assert tuple(column.cat.categories) == from_column(words).levels
    assert cells(column) == cells(words)


def test_a_link_and_a_file_of_version_1_give_the_numbers_of_r():
    analysis, table = open_analysis(SAVED, "version1.glmx")
    linked = (
        starting_table(load_example(LINK["data"][0])),
        steps_from_parameters(LINK),
        from_parameters(LINK, ModelSpec("")),
    )
    for original, steps, spec in (linked, (table, analysis.steps, analysis.models[0].spec)):
        assert spec.fit(prepare(original, steps)).fit.estimates == pytest.approx(FROM_R)
    assert (analysis.reading.options.delimiter, analysis.reading.options.header_row) == (";", 2)
    assert analysis.pins[0].model.spec.ranges == (Range("Days", 0, 60),)
    assert steps_from_parameters(data_parameters("quine", analysis.steps)) == analysis.steps


def test_every_table_comes_back_from_a_saved_file_as_it_was():
    odd = {"a.b `c`": [0.1, np.inf, np.nan], "t": pd.array([True, None, False]), "g": ["None", "NA", "é"]}
    odd |= {"index": pd.Categorical(["lo", "hi", "lo"], ["lo", "mid", "hi"], ordered=True), "empty": np.nan}
    for table in map(starting_table, [pd.DataFrame(odd, index=["r", "s", "t"]), *map(load_example, examples())]):
        pd.testing.assert_frame_equal(open_analysis(save_analysis(SavedAnalysis("t"), table), "t")[1], table)


def repacked(description, method=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.writestr("analysis.json", description)
        archive.writestr("table.parquet", zipfile.ZipFile(io.BytesIO(SAVED)).read("table.parquet"))
    return file.getvalue()


def test_a_saved_file_is_held_to_the_limits():
    for content, limits, cause in [
        (SAVED, replace(HOSTED, rows=100), "more than 100 rows"),
        (SAVED, replace(HOSTED, file_bytes=100), "the limit is 100 bytes"),
        (repacked(" " * 10**7, zipfile.ZIP_DEFLATED), HOSTED, "unpacks to more"),
        (repacked('{"version": 2}'), HOSTED, "newer version"),
        (repacked("[" * 10**5), HOSTED, "damaged"),
    ]:
        with pytest.raises(InputError, match=cause):
            open_analysis(content, "a.glmx", limits)


def mutated(value, draw):
    odd = [None, True, -1, 10**400, float("nan"), "", "Days", "Age", "\ud800", [], [[]], ["F1"], {}, {"step": []}]
    if not value or not isinstance(value, dict | list) or draw.random() < 0.1:
        return draw.choice(odd)
    copy = value.copy()
    key = draw.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    copy[key] = mutated(copy[key], draw)
    if draw.random() < 0.1:
        del copy[key]
    return copy


def test_damaged_links_files_and_expressions_give_a_result_or_an_input_error():
    draw, table = random.Random(4), starting_table(load_example("quine"))
    description = json.loads(zipfile.ZipFile(io.BytesIO(SAVED)).read("analysis.json"))

    def expression(depth):
        if depth == 0 or draw.random() < 0.2:
            return draw.choice(["x", "x", "g", "w", "0", "1e308", "'a'", "TRUE", "c(1, 2)", "NA", ".", "`", "(", ""])
        a, b = expression(depth - 1), expression(depth - 1)
        function = draw.choice(["log", "mean", "scale", "factor", "c", "exp", "ifelse", "poly", "sd", "relevel", "!"])
        operator = draw.choice(["+", "-", "/", "^", ">", "==", "%in%", "&", "|", ":", "~"])
        return draw.choice([f"{function}({a})", f"{function}({a}, {b})", f"{a} {operator} {b}"])

    def reopen(content):
        analysis, original = open_analysis(content, "a.glmx", HOSTED)
        return prepare(original, analysis.steps)

    def flipped():
        at = draw.randrange(len(SAVED))
        return SAVED[:at] + draw.randbytes(draw.randint(0, 2)) + SAVED[at + 1 :]

    attempts = {
        lambda: prepare(
            table, steps_from_parameters({"step": [json.dumps(mutated(draw.choice(description["steps"]), draw))]})
        ): 400,
        lambda: reopen(repacked(json.dumps(mutated(description, draw))) if draw.random() < 0.7 else flipped()): 300,
        lambda: draw.choice([Derive("z", expression(3)), Filter(expression(2))]).apply(SMALL): 2000,
    }
    for attempt, times in attempts.items():
        sizes = []
        for _ in range(times):
            with suppress(InputError):
                sizes.append(attempt().size)
        assert 0 < len(sizes) < times and min(sizes) > 0


@pytest.mark.parametrize(
    "order",
    [
        ("Low", "Medium", "High"),
        ("Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly_Agree"),
        ("none", "mild", "moderate", "severe"),
        ("<18", "18-65", ">65"),
        ("2 days", "7 days", "14 days"),
        ("1 = poor", "5 = fair", "10 = best"),
    ],
)
def test_the_order_of_a_scale(order):
    assert natural_order(tuple(sorted(order))) == order


def test_other_levels_have_no_order():
    assert not any(map(natural_order, [("red", "low", "high"), ("2 days", "1 week", "3 months"), ("a", "b", "c")]))


def test_misspellings_are_told_from_levels_that_are_merely_alike():
    counts = {"Female": 50, "female.": 30, "Femael": 1, "Male": 40, "Mal": 1, "São Paulo": 9, "Sao_Paulo": 8}
    assert misspellings(counts) == {"female.": "Female", "Femael": "Female", "Mal": "Male", "Sao_Paulo": "São Paulo"}
    pairs = ["Female/Male", "Type A/Type B", "plot10/plot1", "A+/A-", "AA/Aa", "typical/atypical", "siteA/siteB"]
    assert not any(misspellings(dict(zip(pair.split("/"), (50, 2), strict=True))) for pair in pairs)


def test_each_fault_is_found_and_its_step_cures_it():
    ages = np.arange(30.0) % 11 + 20
    table = starting_table(
        pd.DataFrame(
            {
                "id": np.arange(30) + 100,
                "age": [-999, *ages[1:]],
                "size": ["dead", *(f"{age},5".replace(".0", "") for age in ages[1:])],
                "sex": ["m", "F", "M"] * 10,
                "dose": ["High", "Low", "Medium"] * 10,
                "country": "NZ",
                "first": ages,
                "second": ages,
            }
        )
    )
    steps = [fix.step for fix in suggest_fixes(Columns(table), list(table))]
    assert set(steps) == {
        SetMissing("age", ("-999",)),
        Convert("size", "continuous", ","),
        Recode("sex", (("M", "m"),)),
        Order("dose", ("Low", "Medium", "High")),
        Drop(("country",)),
        Drop(("second",)),
    }
    cured = prepare(table, steps)
    assert suggest_fixes(Columns(cured), list(cured)) == []
    assert [fix.step for fix in identifier_fixes(Columns(table), list(table))] == [Drop(("id",))]


def test_the_examples_raise_no_false_alarm():
    for table in map(starting_table, map(load_example, examples())):
        assert [f.text for f in suggest_fixes(Columns(table), list(table)) if not isinstance(f.step, Order)] == []


def test_a_response_suggests_the_model_that_made_it():
    draw, n = np.random.default_rng(2), 500
    responses = {
        "linear": draw.normal(50, 5, n).round(),
        "gamma": draw.gamma(1.5, size=n),
        "tweedie": draw.gamma(draw.poisson(1, n)),
        "logistic": draw.choice(["no", "yes"], n),
        "poisson": draw.poisson(3, n),
        "negative_binomial": draw.negative_binomial(1, 0.1, n),
        "hurdle": draw.poisson(12, n) * draw.binomial(1, 0.6, n),
        "ordinal": pd.Categorical(draw.choice(list("abc"), n), ordered=True),
        "multinomial": draw.choice(list("abc"), n),
    }
    table = starting_table(pd.DataFrame(responses))
    assert [suggest_model(table, c, variable_kind(c))[0] for c in Columns(table).among()] == list(responses)
    shares, counts = draw.beta(2, 3, n), draw.negative_binomial(1, 0.25, n)
    further = {
        ("beta", None): shares,
        ("beta", "ordered_beta"): shares.round(1),
        ("linear", "student_t"): draw.standard_t(2, n),
        ("negative_binomial", "truncated_negative_binomial"): counts[counts > 0],
    }
    for expected, values in further.items():
        column = Columns(alone := pd.DataFrame({"y": values}))["y"]
        assert suggest_model(alone, column, variable_kind(column))[::2] == expected
    crossed = starting_table(pd.DataFrame({"a": list("xxyy"), "b": list("uvuv"), "Freq": [30, 41, 52, 28]}))
    assert suggest_model(crossed, column := Columns(crossed)["Freq"], variable_kind(column))[0] == "log_linear"
    assert variable_kind(Columns(table)["poisson"], (Convert("poisson", "continuous"),)) == "continuous"


def test_a_model_loses_only_what_its_table_has_lost():
    before = Columns(pd.DataFrame(1.0, range(3), list("yabtw")))
    spec = ModelSpec("y ~ a*b + offset(log(t))", weights="w", ranges=(Range("b", 0, 1),))

    def without(*names):
        return adapt_spec(spec, before, Columns(before.table.drop(columns=list(names))))[0]

    assert (without(), without("y"), without("b", "t", "w")) == (spec, None, ModelSpec("y ~ a"))


def test_the_matrix_stays_small_and_uses_every_row():
    x, noise = np.random.default_rng(3).normal(size=(2, 50_000))
    table = pd.DataFrame({"x": x, "y": np.where(noise > 2, np.nan, x + noise), "flat": 1.0})
    assert correlation(x, table["y"].to_numpy()) == pytest.approx(table["x"].corr(table["y"]))
    chart = scatter_matrix(table, list(table))
    assert len(chart.tables["points"]["x"]) < 1000
    assert f"{table['x'].corr(table['y']):.2f}" in chart.tables["figures"]["text"].to_pylist()


@pytest.mark.parametrize(
    ("name", "expected"), [("PolicyNo", True), ("patient_id", True), ("year", False), ("acid", False)]
)
def test_an_identifier_is_known_by_its_name(name, expected):
    assert Columns(pd.DataFrame({name: range(1990, 1960, -1)}))[name].is_identifier == expected
