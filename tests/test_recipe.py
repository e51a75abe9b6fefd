"""Every kind of step, range and left-out row, with everything that reads a model, against a table made beforehand."""

import shutil
from dataclasses import dataclass
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from driving import some
from scripts import run_scripts

import glmcore
from glmcore.diagnosis import effects_by_model
from glmcore.export.analysis import FittedAnalysis, SourceData
from glmcore.export.document import Grid
from glmcore.export.report import build_report
from glmcore.models.model import ModelSpec
from glmcore.preparation import steps as s
from glmcore.preparation.new_rows import prepare_new_rows
from glmcore.preparation.reshaping import Lengthen
from glmcore.saving.choices import PageModel
from glmcore.ui.controls.files import saved_analysis_bytes
from glmcore.ui.panels.trail import build_trail, trail_steps
from glmcore.ui.session.change_data import set_steps
from glmcore.ui.session.file_opening import open_file
from glmcore.ui.session.workspace import Workspace


def raw(seed, n=60):
    random = np.random.default_rng(seed)
    x, dose = random.normal(50, 10, n).round(1), random.choice(["low", "mid", "high", "High"], n)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 1400, n), "D")
    return pd.DataFrame(
        {
            "y": random.poisson(np.exp(x / 40)),
            "x": x,
            "z": random.normal(size=n).round(2),
            "coded": np.where(np.arange(n) % 9 == 4, -999, random.integers(20, 70, n)),
            "gappy": np.where(np.arange(n) % 7 == 2, np.nan, random.normal(5 + seed, 1, n).round(2)),
            "worded": np.where(np.arange(n) % 8 == 5, "refused", random.integers(1, 30, n).astype(str)),
            "dose": dose,
            "arm": random.integers(1, 4, n),
            "stamp": days.strftime("%Y%m%d").astype(int),
            "day": days.strftime("%Y-%m-%d"),
            "w_1": random.poisson(3, n),
            "w_2": random.poisson(5, n),
        }
    ).assign(bounded=lambda d: d.w_1.astype(str).mask(d.w_1 < 2, "<2"))


def long(d, _):
    return pd.concat([d.assign(w=d[f"w_{i}"], visit=i) for i in (1, 2)]).sort_index(kind="stable")


def tallied(d, _):
    counts = d.groupby([d.dose, d.arm.astype(str).radd("")], observed=False).size().unstack(fill_value=0).stack()
    return counts.rename("Freq").reset_index()


@dataclass
class Case:
    steps: tuple
    formula: str
    by_hand: object  # of some rows, and the rows that the model is fitted to
    ranged: str | None = "z"
    row: str = "3"


CASES = {
    "rescaled": Case((s.Derive("x", "x / 1000"),), "y ~ z + x", lambda d, _: d.assign(x=d.x / 1000)),
    "scored": Case((s.ScaleScore("c", ("w_1", "w_2")),), "y ~ z + c", lambda d, _: d.assign(c=(d.w_1 + d.w_2) / 2)),
    "centred": Case(
        (s.Derive("c", "(x - mean(x)) / sd(x)"), s.Derive("top", "c > median(c)")),
        "y ~ z + c + top",
        lambda d, old: d.assign(c=(d.x - old.x.mean()) / old.x.std(), top=d.x > old.x.median()),
    ),
    "derived response": Case((s.Derive("t", "y + w_1"),), "t ~ z + x", lambda d, _: d.assign(t=d.y + d.w_1)),
    "filtered": Case((s.Filter("x < max(x) - 5"),), "y ~ z + x", lambda d, old: d[d.x < old.x.max() - 5]),
    "merged and ordered": Case(
        (s.Recode("dose", (("High", "high"),)), s.Order("dose", ("low", "mid", "high"))),
        "y ~ z + dose",
        lambda d, _: d.assign(dose=pd.Categorical(d.dose.str.lower(), ["low", "mid", "high"])),
    ),
    "converted": Case(
        (s.Convert("worded", "continuous"), s.Convert("arm", "nominal")),
        "y ~ z + worded + arm",
        lambda d, _: d.assign(worded=pd.to_numeric(d.worded, errors="coerce"), arm=d.arm.astype(str)),
    ),
    "missing": Case(
        (s.SetMissing("coded", ("-999",)), s.Drop(("x",))),
        "y ~ z + coded",
        lambda d, _: d.assign(coded=d.coded.where(d.coded > 0)),
    ),
    "filled": Case(
        (s.FillMean("gappy"),), "y ~ z + gappy", lambda d, old: d.assign(gappy=d.gappy.fillna(old.gappy.mean()))
    ),
    "filled down": Case(
        (s.FillDown("gappy"),), "y ~ z + gappy", lambda d, _: d.assign(gappy=d.gappy.fillna(d.gappy.shift()))
    ),
    "limits": Case(
        (s.ReadLimits("bounded"),),
        "y ~ z + bounded + bounded_is",
        lambda d, _: d.assign(
            bounded=d.w_1.clip(2), bounded_is=pd.Categorical(np.where(d.w_1 < 2, "below", "exact"), ["exact", "below"])
        ),
    ),
    "dated": Case(
        (s.ToDate("stamp", "ymd"), s.DatePart("year", "day", "year")),
        "y ~ z + stamp + year",
        lambda d, _: d.assign(stamp=pd.to_datetime(d.day), year=pd.to_datetime(d.day).dt.year),
    ),
    "long": Case((Lengthen((("w", ("w_1", "w_2")),), "visit", ("1", "2"), "who"),), "w ~ z + visit", long, row="3.2"),
    "labelled": Case((s.Label("x", "$height$", "cm"),), "y ~ z + x", lambda d, _: d),
    "tabulated": Case((s.Tabulate(("dose", "arm")),), "Freq ~ dose + arm", tallied, None),
}
ROWS = ["all", "restricted"]


@pytest.fixture(autouse=True)
def local(monkeypatch):
    monkeypatch.setenv("GLM_EXPLORER_LOCAL", "1")


def test_the_cases_have_every_kind_of_step():
    assert {type(step) for case in CASES.values() for step in case.steps} == set(get_args(s.Step))


def csv(table):
    """As a German spreadsheet saves it, under a title."""
    return b"Trial 3\n" + table.to_csv(index=False, sep=";", decimal=",").encode()


def spec_of(case, rows):
    limits = {"ranges": {case.ranged: (-1.2, 9)} if case.ranged else (), "without": case.row}
    return ModelSpec(case.formula, "poisson", **limits if rows == "restricted" else {})


def beforehand(case, rows, table, left_out=True):
    made = case.by_hand(table, table)
    if rows == "restricted":
        made = made[made.z >= -1.2] if case.ranged else made
        if left_out and case.by_hand is tallied:  # the third cell, in R's order of levels
            made = made[(made.dose != "high") | (made.arm != "3")]
        elif left_out:
            made = made[(made.index != 2) | (made.get("visit", 2) != 2)]
    return made.reset_index(drop=True)


def worked(case, rows):
    """A visitor's work: a pinned model, and one that a remedy made of it."""
    work = Workspace()
    work.show_page("data", None)
    open_file(work, "trial.csv", csv(raw(0)))
    set_steps(work, case.steps)
    work.set_model(PageModel("poisson", spec_of(case, rows)))
    work.pin()
    work.change("Use robust errors", covariance="HC0")
    return work


def fitted(work):
    return work.source.fit(work.spec).model


def assert_same(found, wanted, columns=("estimate", "std_error")):
    np.testing.assert_allclose(*(table[list(columns)].astype(float) for table in (found, wanted)), 1e-6, 1e-9)


def assert_same_fit(model, table):
    wanted = glmcore.coefficients(glmcore.fit(model.formula, table, "poisson", covariance="HC0"))
    assert_same(glmcore.coefficients(model), wanted)


def report_of(work):
    base, model = work.analysis.base, fitted(work)
    data = SourceData(base.title, base.original, base.reading, base.file and base.file.content)
    return FittedAnalysis(data, work.source.steps, work.spec, model, stops=tuple(trail_steps(work)))


@pytest.mark.parametrize("rows", ROWS)
@pytest.mark.parametrize("name", some(CASES, 2))
def test_each_reader_of_a_model_gives_what_the_prepared_table_gives(name, rows):
    case, work = CASES[name], worked(CASES[name], rows)
    table, model = beforehand(case, rows, raw(0)), fitted(work)
    plain = glmcore.fit(case.formula, table, "poisson")
    wanted = plain.with_errors("HC0")
    assert_same_fit(model, table)

    # A second file, with and without its outcomes.
    new, names = case.by_hand(raw(1), raw(0)), model.design.formula.names
    second = prepare_new_rows(model.recipe, raw(1).astype({"day": "M8[s]"}), names, names[:1]).table
    assert_same(glmcore.validate(model, second), glmcore.validate(wanted, new), ["apparent", "estimate"])
    if case.by_hand is not tallied:
        blind = raw(1).astype({"day": "M8[s]"}).drop(columns=["y", "w_1", "w_2"])
        second = prepare_new_rows(model.recipe, blind, names[1:], names[:1]).table
        assert_same(glmcore.predict(model, second), glmcore.predict(wanted, new), ["estimate", "conf_low"])

    # Compare, and the trail.
    pin = work.table_after(work.analysis.base, work.analysis.pins[0].steps).fit(work.analysis.pins[0].model.spec).model
    assert_same(glmcore.drop_one(pin), glmcore.drop_one(plain), ["aic"])
    smaller = f"{names[0]} ~ {names[1]}"
    pairs = (glmcore.compare(each.refit(formula=smaller), each) for each in (pin, plain))
    assert_same(*pairs, ["aic", "bic"])
    trail = build_trail(work, work.source.fit(work.spec), trail_steps(work))
    assert_same(trail.table, effects_by_model([plain, wanted]))

    # Saved and reopened, with its report.
    reopened = Workspace()
    reopened.show_page("data", None)
    open_file(reopened, "work.glmx", saved_analysis_bytes(work))
    assert_same_fit(fitted(reopened), table)
    grids = [block for block in build_report(report_of(reopened)).blocks if isinstance(block, Grid)]
    assert [row[1] for row in next(g for g in grids if "Change" in g.header).rows][1:] == ["Use robust errors"]
    theirs = build_report(FittedAnalysis(SourceData("t", table), (), wanted.spec, wanted)).blocks
    figures = (
        [row[1:3] for b in each if "Std. error" in getattr(b, "header", ()) for row in b.rows]
        for each in (grids, theirs)
    )
    assert next(figures) == next(figures) != []

    # A corrected file, in which the left-out row has changed and another lies beyond the range's open end.
    corrected = raw(0)
    corrected.loc[2, ["y", "w_2"]] += 1
    corrected.loc[7, "z"] = 11.0
    corrected.loc[(corrected.dose == "high").idxmax(), "arm"] = 3 if case.by_hand is tallied else 1
    if case.by_hand is tallied:
        corrected.loc[((corrected.dose == "high") & (corrected.arm != 3)).idxmax(), "arm"] = 3
    for each, title in ((work, "trial.csv"), (reopened, "trial, final.csv")):
        open_file(each, title, csv(corrected))
        assert_same_fit(fitted(each), beforehand(case, rows, corrected, left_out=False))
        assert [stop.suggested for stop in trail_steps(each)] == [False, True]


def test_both_scripts_give_what_the_prepared_table_gives(tmp_path):
    analyses = {name: report_of(worked(case, "restricted")) for name, case in CASES.items()}
    for (name, language), (_, printed, results) in run_scripts(analyses, tmp_path).items():
        if language == "py" or shutil.which("Rscript"):
            wanted = glmcore.fit(CASES[name].formula, beforehand(CASES[name], "restricted", raw(0)), "poisson")
            assert results is not None, (name, language, printed)
            np.testing.assert_allclose(results["estimate"], wanted.fit.estimates, 1e-5, 1e-8, err_msg=name)
