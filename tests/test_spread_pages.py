"""The controls for a spread, for curves by group, and for a response that its family refuses."""

import os
import subprocess
import sys

from driving import ROOT, app, go, text_of, unfold, widget


def spec_of(test):
    return test.session_state["workspace"].spec


def test_a_spread_is_chosen_carried_to_another_page_and_dropped_where_it_cannot_go():
    test = app("linear", data="airquality")
    unfold(widget(test, "multiselect", "Spread depends on").select("Temp").run())
    assert test.query_params["dispersion"] in ("~ Temp", ["~ Temp"]) and "times the residual SD" in text_of(test)
    assert spec_of(go(test, "gamma")).dispersion == "~ Temp" and "times the shape" in text_of(test)
    widget(test, "selectbox", "Family").select("inverse_gaussian").run()
    assert spec_of(test).dispersion is None and "spread is left out" in test.info[0].value


def test_a_new_response_leaves_the_formula_of_the_spread():
    test = app("linear", data="stopping")
    assert spec_of(test).dispersion == "~ speed"
    widget(test, "selectbox", "Response").select("speed").run()
    assert spec_of(test).dispersion is None and not test.error


def test_exact_zeros_lead_from_beta_to_the_ordered_beta():
    test = app("beta", data="provinces", formula="I(round(farming, 1)) ~ schooling")
    assert "no exact 0 or 1" in test.error[0].value
    assert spec_of(test.button(key="fallback").click().run()).family == "ordered_beta"


def test_a_curve_by_group_becomes_one_curve_when_the_group_goes():
    test = app("smooth", data="prestige", formula="prestige ~ s(income) + type")
    widget(test, "selectbox", "A curve of income for each").select("type").run()
    assert spec_of(test).formula == "prestige ~ s(income, by = type) + type"
    assert "Smoothness of income (professional)" in [slider.label.replace("\\", "") for slider in test.slider]
    widget(test, "multiselect", "Predictors").unselect("type").run()
    assert spec_of(test).formula == "prestige ~ s(income)"


def test_importing_the_app_leaves_the_threads_of_blas_alone():
    threads = "[pool['num_threads'] for pool in threadpoolctl.threadpool_info()]"
    app = "glmcore.ui.app.shell, glmcore.ui.server.launch"
    code = f"import numpy, scipy.linalg, threadpoolctl; before = {threads}; import {app}"
    settings = {name: value for name, value in os.environ.items() if not name.endswith("NUM_THREADS")}
    subprocess.run([sys.executable, "-c", f"{code}; assert {threads} == before"], cwd=ROOT, env=settings, check=True)
