"""The server's time for every page, tab, lab and export, as a multiple of one Poisson fit to the same rows.

A multiple that does not rise with the rows means a cost that grows no faster than they do.
Run: python -m benchmarks.pages [ROWS ...]
"""

import logging
import os
import sys
import time
from collections import defaultdict

import numpy as np
import pandas as pd

import glmcore
from benchmarks.workload import study
from glmcore.export import contents
from glmcore.export.analysis import FittedAnalysis, SourceData
from glmcore.export.files import chart_file, table_file
from glmcore.export.report import report_file
from glmcore.export.scripts.python import python_script
from glmcore.export.scripts.r import r_script
from glmcore.lessons.labs import VIEWS
from glmcore.reading import Origin, read_bytes
from glmcore.saving.choices import PageModel
from glmcore.ui.app.page import model_pages
from glmcore.ui.compare.screen import TABS as COMPARE_TABS
from glmcore.ui.server.process_settings import tune_process
from glmcore.ui.session.analysis import Analysis
from glmcore.ui.session.history import EditKind
from glmcore.ui.session.table_cache import Source
from tests.driving import app, go

RESPONSES = {"linear": "amount", "gamma": "amount", "smooth": "amount", "logistic": "event", "tweedie": "cost"}
RESPONSES |= {"ordinal": "grade", "multinomial": "grade", "beta": "share", "mixed": "amount"}
DATA_TABS = ["Columns", "Rows", "Derive and filter", "Scatterplots"]


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def shown(test, **state):
    for key, value in state.items():
        test.session_state[key] = value
    elapsed = seconds(lambda: test.run(timeout=600))
    assert not test.exception and not test.error, (state, test.exception, test.error)
    return elapsed


def opened(source, page, formula):
    test = app(page)
    work = test.session_state["workspace"]
    work.commit(
        Analysis(source.title, source, models=(PageModel(page, model_pages()[page].spec(formula)),)), EditKind.OPENING
    )
    return test


def model_page_times(source, side):
    for page in model_pages().keys() - {"log_linear"}:
        formula = f"{RESPONSES.get(page, 'count')} ~ {side.replace('x1', 's(x1)') if page == 'smooth' else side}"
        formula += " + (1 | site)" * (page == "mixed")
        yield f"page: {page}", shown(test := opened(source, page, formula))
        if page not in ("poisson", "logistic", "mixed"):
            continue
        for tab in [tab.label for tab in test.tabs]:
            yield f"{page}: {tab}", shown(test, tab=tab)
            for group in [group for group in test.get("button_group") if group.key == f"{tab.lower()}-view"]:
                for option in group.options:
                    yield f"{page}: {tab}, {option}", shown(test, tab=tab, **{group.key: option})


def other_page_times(source, side):
    test = opened(source, "poisson", f"count ~ {side}")
    test.run().button(key="pin").click().run().text_input(key="formula").set_value("count ~ x1").run()
    test.button(key="pin").click().run().button(key="undo").click().run()
    yield "page: compare", seconds(lambda: go(test, "compare"))
    for tab in list(COMPARE_TABS)[1:]:
        yield f"compare: {tab}", shown(test, **{"compare-tab": tab})
    yield "page: data", seconds(lambda: go(test, "data"))
    for tab in DATA_TABS[1:]:
        yield f"data: {tab}", shown(test, **{"data-tab": tab})
    yield "page: log_linear", seconds(lambda: go(test, "log_linear"))


def export_times(source, side):
    result = source.fit(glmcore.ModelSpec(f"count ~ {side}", "poisson"))
    content = source.original.to_csv(index=False).encode()
    origin = Origin("table.csv", read_bytes(content, "table.csv").used)
    analysis = FittedAnalysis(SourceData("table.csv", source.original, origin, content), (), result.spec, result.model)
    for kind in ("html", "docx"):
        yield f"export: {kind} report", seconds(lambda kind=kind: report_file(analysis, kind))
    yield "export: scripts", seconds(lambda: (r_script(analysis), python_script(analysis)))
    yield "export: chart", seconds(lambda: chart_file(contents.chart_makers(analysis)["Leverage"](), "png"))
    yield "export: every row", seconds(lambda: table_file(contents.table_makers(analysis)["Observations"](), "csv"))


def table(rows):
    data, side = study(rows, 3, (4,))
    rng = np.random.default_rng(0)
    data["cost"] = rng.gamma(np.maximum(data["count"] - 1, 0) * 2)
    data["grade"] = pd.cut(data["x1"] + rng.logistic(size=rows), [-np.inf, -1, 0, 1, np.inf], labels=list("abcd"))
    data["share"] = data["amount"] / (1 + data["amount"])
    data["site"] = rng.integers(rows // 10, size=rows)
    return data, side


if __name__ == "__main__":
    os.environ |= {"GLM_EXPLORER_LOCAL": "1", "GLM_EXPLORER_DEBUG": "1"}
    tune_process(local=True)
    logging.disable(logging.WARNING)
    times, fits = defaultdict(dict), {}
    # The first round loads the libraries and builds the charts' layouts.
    for rows in [150, *([int(word) for word in sys.argv[1:]] or [200, 10_000, 1_000_000])]:
        data, side = table(rows)
        fits[rows] = min(seconds(lambda d=data, s=side: glmcore.fit(f"count ~ {s}", d, "poisson")) for _ in range(5))
        for part in (model_page_times, other_page_times, export_times):
            for name, elapsed in part(Source("table.csv", data), side):
                times[rows][name] = elapsed
    report = pd.DataFrame(times).iloc[:, 1:].sort_index()
    print(
        pd.concat(
            {"seconds": report.round(2), "fits": (report / pd.Series(fits)).iloc[:, 1:].round()}, axis=1
        ).to_string()
    )
    print(f"slowest lab: {max(seconds(lambda view=view: app('labs', lab=view)) for view in VIEWS):.2f} s")
