"""A handed-over workbook, recalculated by LibreOffice, and its rating table both give what `predict` does."""

import io
import re
import zipfile
from dataclasses import replace
from functools import cache

import numpy as np
import openpyxl
import pandas as pd
import pytest
from driving import app, said, text_of
from scipy import special
from spreadsheets import input_names, predict_sheet, recalculated, typed_in

import glmcore
from glmcore import InputError, ModelSpec, predict, prediction_workbook, rating_table
from glmcore.export.workbook.means import INVERSE_LINKS
from glmcore.families.links import LINKS
from glmcore.models.absent import absent
from glmcore.preparation.recipe import Recipe
from glmcore.preparation.steps import Derive, Filter

ROWS = 12
NAME = '=HYPERLINK("x") #1'
LEVELS = ["=1+1", "*", "a?", "ab", "AB", "01", "1", "TRUE", 'say "no"', "<r>&</r>", "#N/A", " ab"]


def table(n, seed):
    random = np.random.default_rng(seed)
    columns = {"x": random.normal(size=n), "z": random.uniform(1, 9, n).round(1), "years": random.uniform(0.5, 2, n)}
    columns |= {name: random.choice(list(values), n) for name, values in {"f": "abc", "g": "uv", "k": range(4)}.items()}
    t = pd.DataFrame(columns | {"b": random.random(n) < 0.4, NAME: np.resize(LEVELS, n), "id": np.arange(n) % 15})
    t["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, n), "D")
    t["gaps"], t["clinic"] = t.x.where(np.arange(n) % 6 > 0), "clinic " + t.id.astype(str)
    eta = 0.3 * t.x + 0.3 * np.sin(t.z) + 0.4 * (t.f == "b") + t.id / 20
    t["y"], t["cost"] = eta + random.normal(size=n), 2 + random.gamma(5, np.exp(eta / 2) / 5)
    t["count"] = random.negative_binomial(2, 1 / (1 + np.exp(eta))) * (random.random(n) < 0.75)
    t["event"], t["grade"] = (t.y > 0.7) * 1, np.digitize(t.y, [0, 0.7, 1.5])
    return t.assign(share=(t.y / 3 + 0.3).clip(0, 1))


DATA = table(240, 1)
NEW = table(ROWS, 2).assign(x=lambda t: 2 * t.x, z=[0.5, 11, 1, 9, 3, 5, 2.5, 4.2, 6.1, 7, 3.5, 8.8])
SPECS = {
    "factors": ModelSpec("y ~ x * f + f * g * b + factor(k) + relevel(factor(k > 1), 2):z + day + offset(years)"),
    "curves": ModelSpec("log(cost) ~ poly(x, 3) * g + ns(z, 4) + bs(years, 5):x + ns(day, 2)"),
    "smooths": ModelSpec("count ~ s(x) + f + s(z, by = f, k = 5) + s(years, by = k) + offset(log(years))", "poisson"),
    "functions": ModelSpec(
        "sqrt(min(cost) + cost - 1) ~ scale(x) + I((z - mean(z))^2) + log(z, 2) + I(-x^3) + I(z^0.5) + round(z)"
        ' + pmin(x, 1, k) + I(day > "2021-01-01")'
        ' + I(x > 0 & g == "u" | k %in% c(1, 3)) + ifelse(is.na(gaps), 0, gaps) + I(!is.na(gaps) & gaps > 1) + I(b * z)'
    ),
    "bands": ModelSpec(
        "cost ~ cut(z, c(1, 3, 5, 9), include.lowest = TRUE) + cut(years, c(0, 1, Inf), right = FALSE)"
        " + interaction(f, g) + cut(x, 3, labels = FALSE)",
        "gamma",
        "inverse",
    ),
    "empty cell": ModelSpec("cost ~ f * g + z", "inverse_gaussian", "inverse_squared"),
    "hurdle": ModelSpec("count ~ gaps + f | z", "hurdle_negative_binomial", "cloglog", missing="impute", imputations=2),
    "inflated": ModelSpec("count ~ x + offset(log(years)) | g", "zero_inflated_poisson", "cauchit"),
    "truncated": ModelSpec("I(count + 1) ~ x", "truncated_poisson"),
    "ordered beta": ModelSpec("share ~ x + f", "ordered_beta"),
    "ordinal": ModelSpec("grade ~ x + f + z + I(2 * z + 1)", "ordinal", "probit"),
    "multinomial": ModelSpec("f ~ x + g", "multinomial"),
    "weibull": ModelSpec("Surv(cost, event) ~ x + f", "weibull", dispersion="~ g"),
    "cox": ModelSpec("Surv(cost, event) ~ z + f + strata(g) + offset(x / 9)", "cox"),
    "mixed": ModelSpec("count ~ z + f + (1 | clinic)", "poisson", "sqrt"),
    "names": ModelSpec(f"event ~ `{NAME}` + z + factor(k) + day", "binomial"),
}
WITH_EMPTY_CELL = DATA[(DATA.f != "a") | (DATA.g != "v")]
# Each is a change to a good row, with the message that it gets.
FAULTS = [
    (NAME, "Ab", f"{NAME} is not one of the levels in its list."),
    (NAME, "a*", f"{NAME} is not one of the levels in its list."),
    (NAME, None, f"{NAME} is empty."),
    ("z", None, "z is empty."),
    ("z", "4", "z is not a number."),
    ("z", True, "z is not a number."),
    ("k", 7, "k is not one of the levels in its list."),
    ("day", "Monday", "day is not a date."),
]


@cache
def model_of(name):
    return SPECS[name].fit(WITH_EMPTY_CELL if name == "empty cell" else DATA)


def expected(model, rows):
    return predict(model, rows, groups="new", back_transform=True)["estimate"].to_numpy().reshape(len(rows), -1)


def cells(content):
    return [cell for sheet in openpyxl.load_workbook(io.BytesIO(content)) for row in sheet for cell in row]


@pytest.fixture(scope="module")
def sheets(tmp_path_factory):
    books = {name: typed_in(prediction_workbook(model_of(name), ROWS), NEW) for name in SPECS}
    faulty = pd.DataFrame([dict(NEW.iloc[4]) | {name: value} for name, value, _ in FAULTS], dtype=object)
    books["untouched"] = prediction_workbook(model_of("names"), ROWS)
    books["faults"] = typed_in(books["untouched"], faulty)
    return recalculated(books, tmp_path_factory.mktemp("workbooks"))


def test_libreoffice_gives_what_predict_does_or_says_why_not(sheets):
    """One test, so that one worker starts LibreOffice."""
    for name in SPECS:
        sheet, wanted = predict_sheet(sheets[name]), expected(model_of(name), NEW)
        found = (
            sheet.iloc[:, : list(sheet).index("Message")].iloc[:, -wanted.shape[1] :].replace("", np.nan).astype(float)
        )
        np.testing.assert_allclose(found, wanted, 1e-9, err_msg=name)
        assert sheet["Message"].str.contains("No prediction|is empty").tolist() == np.isnan(wanted[:, 0]).tolist(), name
        assert np.isnan(wanted).any() == (name in ("bands", "empty cell", "hurdle")), name

    cautions = predict_sheet(sheets["names"])["Message"]
    assert cautions.tolist()[:5] == ["Extrapolation: z is outside the range of the data."] * 2 + [""] * 3

    faults = predict_sheet(sheets["faults"])
    assert faults["Message"].tolist() == [message for _, _, message in FAULTS] + [""] * (ROWS - len(FAULTS))
    assert set(faults["Probability of event"]) == {""}

    # The working has no stored results, so a spreadsheet that trusts stored ones must still have worked it out.
    example = predict_sheet(sheets["untouched"]).iloc[0]
    assert special.expit(example["Linear predictor"]) == pytest.approx(example["Probability of event"])


def test_every_link_has_a_formula():
    assert set(INVERSE_LINKS) == set(LINKS)


def test_a_viewer_that_does_not_calculate_shows_the_made_up_rows_prediction():
    row = predict_sheet(prediction_workbook(model := model_of("multinomial"), 1))
    np.testing.assert_allclose(row.iloc[:, 2:5], expected(model, row[["x", "g"]]), 1e-12)


def test_names_and_levels_are_text_and_in_no_formula():
    content = prediction_workbook(model_of("names"), 1)
    found = cells(content)
    assert {NAME, *LEVELS} <= {cell.value for cell in found if cell.data_type == "s"}
    assert not [cell for cell in found if cell.data_type == "f" and re.search(r"HYPERLINK|1\+1|say", cell.value)]
    book = openpyxl.load_workbook(io.BytesIO(content))
    lists = {str(each.sqref): each.formula1 for each in book["Predict"].data_validations.dataValidation}
    assert {cell.value for (cell,) in book["Levels"][lists["A5"].removeprefix("Levels!")]} == set(LEVELS)


def test_it_holds_no_row_or_group_and_spells_out_the_steps():
    steps = Filter('clinic != "clinic 3"'), Derive("centred", "x - mean(x)"), Derive("band", "cut(z, 2)")
    recipe = Recipe.of(DATA).with_steps(steps)
    content = prediction_workbook(ModelSpec("y ~ centred + band + years + (1 | clinic)").fit(recipe), 1)
    with zipfile.ZipFile(io.BytesIO(content)) as parts:
        text = "".join(parts.read(name).decode() for name in parts.namelist())
    assert not re.search(r"clinic \d", text)
    assert not [value for value in recipe.table[["x", "centred", "years", "y"]].stack() if f"{value:.12f}"[:-2] in text]
    assert f"Derive centred as x - {recipe.table.x.mean():.10f}"[:-1] in text
    breaks = re.search(r"Derive band as cut\(z, breaks = c\((.*?)\)", text)[1].split(", ")
    low, high = recipe.table.z.min(), recipe.table.z.max()
    np.testing.assert_allclose(np.array(breaks, float), low + (high - low) * np.array([-0.001, 0.5, 1.001]))


def test_it_says_what_knots_and_lone_rows_give_away():
    model = glmcore.fit("y ~ s(x) + ns(z, 2) + f", DATA.assign(f=["lone", *DATA.f[1:]]))
    about = " ".join(str(cell.value) for cell in cells(prediction_workbook(model, 1)))
    assert re.search("quantiles of z.*distinct values of x.*In f a level has a single row", about)


def test_it_needs_no_errors_and_asks_for_no_column_whose_coefficients_are_zero():
    model = replace(glmcore.fit("y ~ x + f + z", DATA), errors=absent("There are no errors."))
    model.fit.estimates[1:4] = 0
    assert input_names(openpyxl.load_workbook(io.BytesIO(prediction_workbook(model, 1)))["Predict"]) == ["z"]
    assert rating_table(model)["term"].tolist() == ["Base", "z"]


def rated(figures, row):
    """A row's figure from each term of a rating table, and how many times it counts."""
    for term, lines in figures.groupby("term", sort=False):
        names = [name for name in term.split(" × ") if name in row]
        units = [name for name in names if lines["level"].str.contains(f"per unit(?: of {name}| above|$)").all()]
        wanted = sorted(
            row[name] if isinstance(row[name], str) else f"{row[name]:g}" for name in names if name not in units
        )
        for level, by, value in zip(lines["level"], lines["by"], lines["value"], strict=True):
            if sorted(each for each in [*level.split("; "), by] if each and "per unit" not in each) == wanted:
                yield value, np.prod([row[name] - float(level.partition("above ")[2] or 0) for name in units])


@pytest.mark.parametrize(
    ("formula", "family", "measure", "result"),
    [
        ("count ~ f * g + ns(z, 3) + x + offset(log(years))", "poisson", "relativity", lambda p, row: p / row.years),
        ("event ~ f * x + s(z)", "binomial", "odds ratio", lambda p, row: p / (1 - p)),
        ("y ~ f * g * x + g * poly(z, 2) + years", "gaussian", "amount", lambda p, row: p),
        ("log10(cost) ~ f + z", "gaussian", "relativity", lambda p, row: p),
        ("Surv(cost, event) ~ f + z", "weibull", "relativity", lambda p, row: p),
        ("Surv(cost, event) ~ f + z", "cox", "hazard ratio", lambda p, row: p),
    ],
)
def test_a_rating_table_comes_to_the_prediction(formula, family, measure, result):
    model, rows = glmcore.fit(formula, DATA, family), NEW.assign(z=np.resize([1, 2.2, 5, 8.6], ROWS))
    figures = rating_table(model)
    assert set(figures["measure"]) == {"base", measure}
    for (_, row), (wanted,) in zip(rows.iterrows(), expected(model, rows), strict=True):
        values, times = np.transpose(list(rated(figures, row)))
        assert (values @ times if measure == "amount" else np.prod(values**times)) == pytest.approx(
            result(wanted, row), 1e-10
        )


def test_a_number_is_rated_per_step_that_suits_its_range():
    model = glmcore.fit("count ~ income", DATA.assign(income=DATA.z * 10_000), "poisson")
    (_, base), (level, relativity) = rating_table(model)[["level", "value"]].to_numpy()
    origin = float(re.fullmatch(r"per 10,000 units above (.*)", level)[1].replace(",", ""))
    assert base * relativity ** ((12_345 - origin) / 10_000) == pytest.approx(
        expected(model, pd.DataFrame({"income": [12_345]})).item()
    )


def test_an_ordinal_rating_has_a_base_for_each_threshold():
    model = glmcore.fit("grade ~ g", DATA, "ordinal")
    figures, above = rating_table(model), 1 - expected(model, pd.DataFrame({"g": ["v"]}))[0].cumsum()[:-1]
    assert figures["level"].tolist() == ["above 0", "above 1", "above 2", "u", "v"]
    np.testing.assert_allclose(figures["value"][:3] * figures["value"][4], above / (1 - above))


def test_a_rating_has_no_figure_for_a_combination_that_the_data_lacks():
    figures = rating_table(glmcore.fit("y ~ f * g", WITH_EMPTY_CELL))
    assert figures[figures["value"].isna()][["level", "by"]].to_numpy().tolist() == [["a", "v"]]


@pytest.mark.parametrize(
    ("formula", "family", "cause"),
    [
        ("y ~ s(x, z, k = 5)", "gaussian", "places of your rows"),
        ("event ~ I(y > 0.7 & x > 0)", "binomial", "no finite estimate of I"),
        ("y ~ round(x, 1)", "gaussian", r"round\(x, 1\) has no spreadsheet formula"),
        ("y ~ cbind(x, z)", "gaussian", "several columns"),
    ],
)
def test_what_cannot_be_written_is_refused_by_its_cause(formula, family, cause):
    with pytest.raises(InputError, match=cause):
        prediction_workbook(glmcore.fit(formula, DATA, family))


def test_the_page_shows_the_rating_table_and_offers_the_workbook():
    test = app("poisson")
    test.session_state["tab"], test.session_state["prediction-view"] = "Prediction", "Hand over"
    assert not test.run().exception and not said(test)
    assert "Rating table Term Level Relativity Base" in text_of(test)
    assert "Excel workbook" in [button.label for button in test.get("download_button")]
