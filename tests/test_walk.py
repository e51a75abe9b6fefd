"""A seeded random walk over every control of every page, on examples and on awkward tables.

Set GLM_EXPLORER_WALK to a number of steps for a longer one.
"""

import os
import random

import numpy as np
import pandas as pd
import pytest
from driving import app, go, some, unfold
from streamlit.runtime.state.common import TESTING_KEY

from glmcore.datasets import examples
from glmcore.ui.app.page import model_pages, pages

STEPS = int(os.environ.get("GLM_EXPLORER_WALK", 25))
TYPED = ["", " ", "0", "-1", "1e999", "x", "`", "1 / 0", "log(-1)", "y ~", "~ 1", "*a* <b>"]
RNG = np.random.default_rng(0)
AWKWARD = {
    "one row": pd.DataFrame({"x": [1.5], "g": ["a"], "y": [2]}),
    "all missing": pd.DataFrame({"x": [np.nan] * 9, "z": range(9), "y": [np.nan] * 8 + [1]}),
    "constant response": pd.DataFrame({"x": RNG.normal(size=30), "g": list("abc") * 10, "y": 3}),
    "500 levels": pd.DataFrame(
        {"g": [f"l{i % 500}" for i in range(1500)], "x": RNG.normal(size=1500), "y": RNG.poisson(3, 1500)}
    ),
    "1000 columns": pd.DataFrame(RNG.poisson(2, (40, 1000))).add_prefix("c"),
    "dates": pd.DataFrame(
        {
            "day": pd.Series(pd.date_range("2023-11-20", periods=60, freq="4D")).mask(np.arange(60) % 11 == 3),
            "at": pd.date_range("2024-03-30 20:00", periods=60, freq="37min", tz="Europe/Paris"),
            "wave": pd.to_datetime(["2020-01-01", "2021-06-01"] * 30),
            "once": pd.Timestamp("9999-12-31"),
            "y": np.arange(60) * 7 % 5,
        }
    ),
    "odd cells": pd.DataFrame(
        {
            '"a`b\\ *c*': RNG.normal(size=60) * 1e12,
            "tiny": RNG.random(60) * 1e-9,
            "flag": RNG.random(60) < 0.5,
            "kind": RNG.choice(["<b>", "None", "$x$", ""], 60),
            "inf": [np.inf, *RNG.lognormal(0, 3, 59)],
            "y": RNG.poisson(1, 60),
        }
    ),
}


def take_a_step(test, rng):
    kinds = ["selectbox", "multiselect", "slider", "select_slider", "toggle", "button", "button_group"]
    kinds += ["number_input", "text_input"]
    widgets = [
        w for kind in kinds for w in test.get(kind) if not w.disabled and (w.key != "data" or rng.random() < 0.2)
    ]
    if not widgets:
        return "nothing"
    each = rng.choice(widgets)
    if each.type == "selectbox" and each.options:
        each.select_index(rng.randrange(len(each.options)))
        # That sets the option's title, which AppTest would then title again.
        test.session_state[TESTING_KEY][each.id] = str
    elif each.type == "multiselect" and each.options and each.key != "interactions":
        each.set_value(rng.sample(each.options, rng.randint(0, min(3, len(each.options)))))
    elif each.type == "slider":
        ends = sorted(each.min + each.step * rng.randint(0, int((each.max - each.min) / each.step)) for _ in range(2))
        each.set_value(tuple(ends) if isinstance(each.value, tuple) else type(each.value)(rng.choice(ends)))
    elif each.type == "toggle":
        each.set_value(not each.value)
    elif each.type == "button":
        each.click()
    elif each.type == "button_group" and each.key != "curve-scale":
        each.set_value(rng.choice(each.options))
    elif each.type == "number_input":
        each.set_value(float(np.clip(rng.choice([-1e9, -1, 0, 0.5, 3, 1e9]), each.min, each.max)))
    elif each.type == "text_input" and (each.key != "formula" or rng.random() < 0.1):
        each.set_value(rng.choice(TYPED))
    if test.tabs:
        showing = test.session_state["workspace"].current_page
        test.session_state["tab" if showing in model_pages() else f"{showing}-tab"] = rng.choice(test.tabs).label
    return f"{each.type} {each.label}"


def walk(test, seed, steps, roaming=0):
    rng, path = random.Random(seed), []
    for _ in range(steps):
        if rng.random() < roaming:
            path.append(rng.choice([*pages(), *["data", "compare"] * 5]))
            assert not go(test, path[-1]).exception, (path[-3:], test.exception[0].stack_trace[-3:])
        path.append(take_a_step(test, rng))
        work = unfold(test).run().session_state["workspace"]
        assert not test.exception, (path[-3:], work.spec, test.exception[0].message, test.exception[0].stack_trace[-3:])
        # Whatever is on show was fitted to the model that the controls now describe.
        if work.current_page in model_pages() and any('<dl class="headline"' in e.proto.body for e in test.get("html")):
            assert work.shown.spec == work.spec, path


@pytest.mark.parametrize("page", some(model_pages(), 2))
def test_walk_from_the_example(page):
    walk(app(page), f"{page}{STEPS}", STEPS)


@pytest.mark.parametrize("name", some(examples(), 2))
def test_walk_across_the_pages(name):
    test = app(next(iter(examples()[name].models)), data=name)
    walk(test.button(key="pin").click().run(), f"{name}{STEPS}", STEPS // 3, roaming=0.2)


@pytest.mark.parametrize("name", AWKWARD)
def test_walk_on_an_awkward_table(name):
    for page in random.Random(f"{name}{STEPS}").sample(list(model_pages()), min(STEPS // 12, len(model_pages()))):
        test = app(page)
        test.file_uploader[0].set_value(("awkward.csv", AWKWARD[name].to_csv(index=False).encode(), "text/csv")).run()
        assert not test.exception, test.exception
        walk(test, f"{name}{page}{STEPS}", STEPS // 5, roaming=0.1)
