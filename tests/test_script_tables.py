"""Whatever table a page can add to the report, the scripts print its figures."""

import os
import runpy
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from driving import app, go, some, work_of
from test_paper_browser import on_tab

from glmcore.export.analysis import FittedAnalysis, SourceData
from glmcore.export.document import Grid
from glmcore.export.scripts.python import python_script
from glmcore.export.scripts.r import r_script
from glmcore.export.table_calls import report_calls
from glmcore.preparation.steps import Filter
from glmcore.saving.links import model_identity
from glmcore.ui.app.tabs import TABS
from glmcore.ui.compare import screen
from glmcore.ui.components import save_button

CASES = [
    ("logistic", {"data": "birthwt", "formula": "low ~ lwt + race + smoke"}, "low ~ lwt + race", "lwt < 200"),
    ("mixed", {}, None, None),
    ("time_to_event", {}, None, None),
    ("ordinal", {}, None, None),
    ("hurdle", {}, None, None),
    ("linear", {}, None, None),
    ("poisson", {}, None, None),
]
FIGURES = ["estimate", "conf_low", "pred_low", "aic", "log_score", "sum_sq", "mean", "sd", "smd", "yes"]
# A script gives these for one unit and on the scale of the link, or without the cells that are worked out from them.
RESTATED = ("crude and the adjusted", "Rows kept", "Effects", "Filled against")


def tables_of_every_view(monkeypatch, page, query, second):
    """The app, and each table that it showed with its figures, having pinned two models and been through Compare."""
    found = []

    def keep(work, result, shown):
        stamped = save_button._stamped(result, shown)
        found.extend(zip(stamped, (each.figures for each in shown), strict=True))

    monkeypatch.setattr(save_button, "_save_menu", keep)
    test = app(page, **query)
    for tab in TABS:
        on_tab(test, tab, **{"fold-save": True})
        for view in [pills.options for pills in test.pills if pills.key == f"{tab.lower()}-view"][:1]:
            for name in view[1:]:
                on_tab(test, tab, **{"fold-save": True, f"{tab.lower()}-view": name})
    test.button(key="pin").click().run()
    first = work_of(test).spec.formula
    test.text_input(key="formula").set_value(second or first.replace("~", "~ 1 +")).run()
    test.button(key="pin").click().run()
    go(test, "compare")
    for tab in screen.TABS:
        on_tab(test, "Results", **{"fold-save": True, "compare-tab": tab})
    return test, [(exhibit, figures) for exhibit, figures in found if isinstance(exhibit.content, Grid)]


def numbers_in(table):
    values = pd.DataFrame([table] if isinstance(table, dict) else table).select_dtypes("number").to_numpy(float)
    return values[np.isfinite(values)]


@pytest.mark.parametrize(("page", "query", "second", "condition"), some(CASES, 7))
def test_the_scripts_repeat_the_tables_of_every_view(page, query, second, condition, monkeypatch, tmp_path):
    test, shown = tables_of_every_view(monkeypatch, page, query, second)
    work = work_of(test)
    data = SourceData.of_example(work.source.example_name, work.source.original)
    # Under another step, every table is of another model than the report's.
    analysis = FittedAnalysis.fit(data, work.spec, (*work.source.steps, *[Filter(condition)] * bool(condition)))
    calls = report_calls(analysis, [each for each, _ in shown], model_identity(analysis.model.spec, analysis.steps))
    monkeypatch.chdir(tmp_path)
    (tmp_path / data.origin.name).write_bytes(data.content)
    (tmp_path / "s.py").write_text(text := python_script(analysis, calls).text, "utf-8")
    printed = np.concatenate([numbers_in(table) for table in runpy.run_path("s.py")["tables"].values()])
    assert "No script repeats" not in text and len(shown) > 8
    for exhibit, figures in shown:
        if figures is not None and not any(words in exhibit.title for words in RESTATED):
            wanted = figures.filter(FIGURES)
            if "per" in figures and exhibit.title != "Risks":
                wanted = wanted.div(figures["per"].fillna(1), axis=0)
            assert all(np.isclose(printed, value, 1e-6, 1e-12).any() for value in numbers_in(wanted)), exhibit.title

    if not shutil.which("Rscript"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no Rscript.")
    (tmp_path / "s.R").write_text(r_script(analysis, calls).text + PRINT_NUMBERS, "utf-8")
    in_r = subprocess.check_output(["Rscript", "s.R"], text=True, encoding="utf-8")
    assert "try-error" not in in_r
    from_r = np.array(in_r.partition("NUMBERS")[2].split(), dtype=float)
    for exhibit, figures in shown:
        for name in IN_R.get(exhibit.title, ()) if page == "logistic" else ():
            assert all(np.isclose(from_r, value, 1e-4).any() for value in figures[name].dropna()), (exhibit.title, name)


PRINT_NUMBERS = 'cat("NUMBERS", Filter(is.finite, rapply(tables, c, c("numeric", "integer"), how = "unlist")), "\\n")\n'
IN_R = {"Risks": ["estimate", "conf_low"], "Comparison": ["aic", "bic", "p_value"], "Drop one": ["aic", "p_value"]}
