"""Comparing and selecting under steps, ranges and left-out rows gives what a table prepared beforehand gives."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from driving import app, go, said, text_of, upload, widget, work_of
from recorded import close

import glmcore
from glmcore import InputError, ModelSpec, compare, cross_tabulate, fit, statistics
from glmcore.explain.numbers import fixed
from glmcore.preparation.recipe import Recipe
from glmcore.preparation.reshaping import Lengthen
from glmcore.preparation.steps import (
    Convert,
    DatePart,
    Derive,
    Drop,
    FillDown,
    FillMean,
    Filter,
    Label,
    Order,
    ReadLimits,
    Recode,
    ScaleScore,
    SetMissing,
    Step,
    Tabulate,
    ToDate,
    starting_table,
)
from glmcore.saving.choices import PageModel, Pin
from glmcore.ui.panels.trail import trail_steps
from glmcore.ui.session.history import EditKind

PINS, FAMILIES, TERMS = "Pinned models", "Does my conclusion depend on the model?", "Add and drop terms"


def survey(seed=0, n=90):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.uniform(0, 10, n).round(2), "w": rng.normal(size=n).round(2)})
    table["g"], table["h"], table["k"] = (rng.choice(list(levels), n) for levels in ("abc", "uv", "pq"))
    table["y"], table["y2"] = rng.gamma(8, np.exp(1 + 0.1 * table.x + 0.3 * table.w) / 8, (2, n)).round(2)
    table["count"] = rng.poisson(np.exp(0.3 + 0.1 * table.x)) * (rng.random(n) < 0.85 - 0.2 * (table.w > 0))
    table["day"] = 10_000 * rng.integers(2020, 2024, n) + 315
    table["w"] = table.w.mask(rng.random(n) < 0.1)
    table["noise"] = rng.random(n).round(2)
    return starting_table(table)


RAW = survey()
FILE = Recipe.of(RAW)
LONG = pd.concat([RAW.assign(visit=i, v=RAW[name]) for i, name in ((1, "y"), (2, "y2"))]).sort_index(kind="stable")
LONG = LONG.drop(columns=["y", "y2"]).set_axis([f"{row}.{i}" for row in RAW.index for i in (1, 2)])
CELLS = starting_table(RAW.groupby(["g", "h", "k"]).size().reset_index(name="Freq"))
OTHER_RESPONSE, OTHER_ROWS = "its response is different", "it is fitted to other rows"
# The steps, the same table by pandas, a model of it, and why that cannot be set against y ~ x of the file.
CASES = {
    "derive": ([Derive("z", "x^2")], RAW.assign(z=RAW.x**2), "y ~ x + z", ""),
    "score": ([ScaleScore("z", ("x", "w"), least=2)], RAW.assign(z=(RAW.x + RAW.w) / 2), "y ~ x + z", ""),
    "rescale": ([Derive("x", "x / 2 + 2")], RAW.assign(x=RAW.x / 2 + 2), "y ~ x + h", ""),
    "rescale y": ([Derive("y", "y * 1000")], RAW.assign(y=RAW.y * 1000), "y ~ x + w", OTHER_RESPONSE),
    "filter": ([Filter("x > 3")], RAW[RAW.x > 3], "y ~ x + g", ""),
    "recode": ([Recode("g", (("c", "b"),))], RAW.assign(g=RAW.g.astype(str).replace("c", "b")), "y ~ x + g", ""),
    "recode y": (
        [Recode("g", (("c", "b"),))],
        RAW.assign(g=RAW.g.astype(str).replace("c", "b")),
        "g ~ x",
        OTHER_RESPONSE,
    ),
    "order": (
        [Order("g", ("c", "a"))],
        RAW.assign(g=pd.Categorical(RAW.g, list("cab"), ordered=True)),
        "y ~ x + g",
        "",
    ),
    "convert": ([Convert("day", "nominal")], RAW.assign(day=RAW.day.astype(str)), "y ~ x + day", ""),
    "dates": (
        [ToDate("day"), DatePart("year", "day", "year"), Drop(("day",))],
        RAW.assign(year=RAW.day // 10_000).drop(columns="day"),
        "y ~ x + year",
        "",
    ),
    "missing": ([SetMissing("g", ("c",))], RAW.assign(g=RAW.g.mask(RAW.g == "c")), "y ~ x + g", ""),
    "fill": ([FillMean("w")], RAW.assign(w=RAW.w.fillna(RAW.w.mean())), "y ~ x + w", ""),
    "limits": ([ReadLimits("w")], RAW.assign(w_is=pd.Series("exact", RAW.index).where(RAW.w.notna())), "y ~ x + w", ""),
    "label": ([Label("y", "yield", "kg")], RAW, "y ~ x + w", ""),
    "fill down": ([FillDown("w")], RAW.assign(w=RAW.w.ffill()), "y ~ x + w", ""),
    "long": ([Lengthen((("v", ("y", "y2")),), "visit", ("1", "2"))], LONG, "v ~ x + visit", OTHER_ROWS),
    "cells": ([Tabulate(("g", "h", "k"))], CELLS, "Freq ~ g + h", OTHER_ROWS),
}


def restricted(table, formula):
    """A spec with a range and two rows left out, and the table with just the rows that it keeps."""
    family, page = {"g": ("binomial", "logistic"), "Freq": ("poisson", "poisson")}.get(
        formula.split()[0], ("gaussian", "linear")
    )
    column, low, high = ("x", 1, 9) if "x" in table else ("Freq", 5, 99)
    spec = ModelSpec(formula, family, ranges={column: (low, high)}, without=table.index[[2, 7]])
    return spec, page, table.drop(table.index[[2, 7]]).query(f"{low} <= {column} <= {high}")


def aic(formula, table, family="gaussian"):
    return statistics(fit(formula, table, family))["aic"]


def shown(test, tab):
    test.session_state["compare-tab"] = tab
    work_of(test.run())
    assert not test.info and not test.error, said(test)
    return text_of(test)


def compare_page(test, page, spec, steps=(), pins=()):
    work = work_of(test)
    work.commit(replace(work.analysis, steps=steps, models=(PageModel(page, spec),), pins=pins), EditKind.MODEL)
    return test


@pytest.fixture(scope="module")
def visitor():
    return go(upload(app("data"), "survey.csv", RAW), "compare")


def test_the_cases_have_every_kind_of_step():
    assert {type(step) for steps, *_ in CASES.values() for step in steps} == set(Step.__args__)


@pytest.mark.parametrize("case", CASES)
def test_every_tool_gives_what_the_prepared_table_gives(visitor, case):
    steps, table, formula, obstacle = CASES[case]
    (spec, page, rows), steps = restricted(table, formula), tuple(steps)
    model, plain = spec.fit(FILE.with_steps(steps)), fit(formula, rows, spec.family)
    scope, figures = [name for name in ("w", "k") if name in table], ["n", "aic", "bic"]
    pins = Pin("A", PageModel("linear", ModelSpec("y ~ x"))), Pin("B", PageModel(page, spec), steps)
    compare_page(visitor, page, spec, steps, pins)

    text = shown(visitor, TERMS)
    for tool in (glmcore.drop_one, lambda m: glmcore.add_one(m, scope), lambda m: glmcore.stepwise(m, scope)):
        found, wanted = tool(model), tool(plain)
        assert found.formula.tolist() == wanted.formula.tolist()
        close(found[figures], wanted[figures])
    assert all(fixed(each) in text for each in (*glmcore.drop_one(plain).aic, *glmcore.add_one(plain, scope).aic))

    column, text = formula.split()[2], shown(visitor, FAMILIES)
    found, wanted = (
        glmcore.effect_by_model(list(glmcore.alternatives(each.chosen_spec, each.recipe).values()), column)
        for each in (model, plain)
    )
    pd.testing.assert_frame_equal(found, wanted)
    assert all(fixed(each) in text for each in wanted.aic.dropna())

    text, shared = shown(visitor, PINS), plain.frame.index
    wanted = [aic("y ~ x", RAW), np.nan] if obstacle else [aic("y ~ x", RAW.loc[shared]), statistics(plain)["aic"]]
    for pair in ((ModelSpec("y ~ x").fit(FILE), model), (fit("y ~ x", RAW), plain)):
        found = compare(*pair, names="AB")
        np.testing.assert_allclose(found.aic, wanted)
        assert ("Refitted" in found.note["A"], "cannot be compared" in found.note["B"]) == (
            not obstacle,
            bool(obstacle),
        )
    assert all(fixed(each) in text for each in wanted) and (not obstacle or OTHER_ROWS in text)
    assert ("as the steps of A make it, which leaves out B" in text) == (case == "rescale")
    assert ("as A has it are drawn, which leaves out B" in text) == bool(obstacle)


def test_a_rescaled_response_is_not_compared():
    rescaled = FILE.with_steps((Derive("y", "y * 1000"),))
    for formula in ("y ~ x", "log(y) ~ x"):
        table = compare(ModelSpec("y ~ x").fit(FILE), ModelSpec(formula).fit(rescaled))
        assert np.isnan(table.aic[1]) and OTHER_RESPONSE in table.note[1]


def test_cells_are_matched_by_their_levels():
    def cells(formula, *steps):
        return ModelSpec(formula, "poisson").fit(FILE.with_steps(steps))

    first, table = cells("Freq ~ g", Tabulate(("g", "h"))), cross_tabulate(RAW, ["g", "h"])
    turned = compare(first, cells("Freq ~ g + h", Tabulate(("h", "g"))))
    close(turned.aic, [aic(formula, table, "poisson") for formula in ("Freq ~ g", "Freq ~ g + h")])
    assert turned.df[1] == 1 and not turned.note.any()
    renamed = compare(first, cells("Freq ~ g + h", Recode("g", (("a", "z"),)), Tabulate(("g", "h"))))
    close(renamed.aic, turned.aic)
    fewer = compare(first, cells("Freq ~ g + h", Filter('g != "a"'), Tabulate(("g", "h"))))
    close(fewer.aic, [aic(formula, table[table.g != "a"], "poisson") for formula in ("Freq ~ g", "Freq ~ g + h")])
    for factors in (("g", "k"), ("g", "h", "k"), ("h", "k")):
        other = cells("Freq ~ 1", Tabulate(factors))
        for pair in ((first, other), (first.refit(table), other.refit(cross_tabulate(RAW, factors)))):
            found = compare(*pair)
            assert found.n.tolist() == [6, other.n] and found.aic_weight.isna().all() and not found.note[0]


def test_plain_tables_share_rows_only_if_their_columns_say_so():
    first = fit("y ~ x", RAW)
    for other in (survey(1, 60), RAW[RAW.x > 3].reset_index(drop=True), survey(1).assign(y=RAW.y)):
        found = compare(first, fit("y ~ x + h", other))
        assert found.n.tolist() == [90, len(other)] and OTHER_ROWS in found.note[1] and np.isnan(found.aic[1])
    for same in (RAW.sample(frac=1, random_state=0), RAW[["y", "h"]].assign(x=-RAW.x / 1000)):
        found = compare(first, fit("y ~ x + h", same))
        close(found.aic, [aic("y ~ x", RAW), aic("y ~ x + h", RAW)])
        assert found.df[1] == 1
    with pytest.raises(InputError, match="must hold the model's rows"):
        glmcore.add_one(fit("y ~ x", RAW[["y", "x"]]), ["w"], survey(1))


def test_a_model_that_the_shared_rows_cannot_bear_says_so():
    found = compare(fit("y ~ h", RAW), fit("y ~ x", RAW[RAW.h == "u"]), names="AB")
    assert "cannot be fitted to the" in found.note["A"] and not found.best.any()
    assert "one level" in glmcore.add_one(fit("y ~ x", RAW[RAW.h == "u"]), ["h", "k"]).note["h"]


@pytest.mark.parametrize("response", ['I(g %in% c("a", "b"))', "I(count > 1)"])
def test_any_response_keeps_to_one_set_of_rows(response):
    dropped = glmcore.drop_one(fit(f"{response} ~ x + w", RAW, "binomial"))
    close(dropped.aic["w"], aic(f"{response} ~ x", RAW.dropna(), "binomial"))


def test_a_range_of_the_response_leaves_the_knots_alone():
    formula, rows = "y ~ ns(x, df = 3) + w", RAW[RAW.y <= 7]
    close(glmcore.drop_one(fit(formula, RAW, ranges={"y": (0, 7)})).aic, glmcore.drop_one(fit(formula, rows)).aic)


def test_a_predictor_of_the_zero_part_alone(visitor):
    spec = ModelSpec("count ~ x | w", "hurdle_poisson")
    fits = list(glmcore.alternatives(spec, RAW).values())
    assert {model.n for model in fits} == {RAW.w.count()}
    effects = glmcore.effect_by_model(fits, "w").set_index("family")
    assert effects.estimate.isna().tolist() == [not model.family.two_part for model in fits]
    assert fixed(aic("count ~ x", RAW.dropna(), "poisson")) in shown(compare_page(visitor, "hurdle", spec), FAMILIES)
    visitor.selectbox(key="sensitive-column").set_value("w")
    assert "no zero part and so no effect of w: Poisson" in shown(visitor, FAMILIES)


def test_an_ordinal_model_waits_for_its_order(visitor):
    spec = ModelSpec("g ~ x", "ordinal")
    compare_page(visitor, "ordinal", spec)
    for tab in (FAMILIES, TERMS):
        visitor.session_state["compare-tab"] = tab
        assert "order of the levels of g is not known" in said(visitor.run())
    shown(visitor, PINS)
    widget(visitor, "button", "Pin the current model, g ~ x").click().run()
    assert "cannot be pinned" in said(visitor) and not work_of(visitor).analysis.pins
    pins = Pin("A", PageModel("ordinal", spec)), Pin("B", PageModel("multinomial", replace(spec, family="multinomial")))
    assert "AIC" not in shown(compare_page(visitor, "ordinal", spec, pins=pins), PINS) and "not known" in said(visitor)


@pytest.mark.parametrize(
    ("button", "formula"), [("Drop noise", "y ~ x"), ("Open the chosen model", "y ~ x + noise + w")]
)
def test_a_model_that_the_data_chose_keeps_its_range_and_enters_the_trail(visitor, button, formula):
    spec = ModelSpec("y ~ x + noise", ranges={"noise": (0.1, 1)})
    shown(compare_page(go(visitor, "compare"), "linear", spec), TERMS)
    visitor.multiselect[0].set_value(["w"])
    for label in ["Search"] * (button != "Drop noise") + [button]:
        visitor.session_state["compare-tab"] = TERMS
        widget(visitor, "button", label).click().run()
    last = trail_steps(work_of(visitor))[-1]
    assert last.suggested and last.spec == replace(spec, formula=formula)
