"""Files that are easy to misread: labels like numbers, summaries among the data, and other programs' own types."""

import io
import shutil
import subprocess
from dataclasses import replace
from itertools import zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest
from driving import app, text_of, upload, widget, work_of
from scripts import disagreement, run_scripts
from studies import read

import glmcore
from glmcore.errors import InputError
from glmcore.export.analysis import FittedAnalysis
from glmcore.models.model import ModelSpec
from glmcore.preparation.columns import Columns
from glmcore.preparation.reshaping import lengthening
from glmcore.preparation.row_labels import LONGEST_LABEL, short_label
from glmcore.preparation.steps import FillDown, prepare, starting_table, steps_from_dicts, steps_to_dicts
from glmcore.preparation.suggested_fixes import suggest_fixes
from glmcore.reading import ReadOptions, read_bytes, stray_words

needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="There is no Rscript on PATH.")
NAMES = ["site", "height", "aphids"]
_random = np.random.default_rng(24)
GROUPS = [
    [[site, round(_random.normal(25, 4), 1), int(_random.poisson(9))] for _ in range(6)] for site in ("Elm", "N", "SD")
]
ROWS = [row for group in GROUPS for row in group]
QUESTION = "How satisfied were you with the service, all things considered? " * 5


def as_csv(rows):
    return pd.DataFrame(list(zip_longest(*rows)), dtype=object).T.to_csv(header=False, index=False).encode()


def table_of(rows, ending="csv"):
    if ending == "xlsx":
        pd.DataFrame(rows, dtype=object).to_excel(book := io.BytesIO(), header=False, index=False)
    reading = read_bytes(book.getvalue() if ending == "xlsx" else as_csv(rows), f"t.{ending}")
    assert not reading.questions
    return reading.table


def column_of(cells, name="g"):
    return table_of([[name, "y"], *([cell, 0.25 + place] for place, cell in enumerate(cells))])[name]


def fixes_for(table):
    return suggest_fixes(Columns(table), list(table))


@pytest.mark.parametrize(
    "labels",
    [
        [str(612345678901234560 + i) for i in range(5)],
        [str(6123456789012340 + i) for i in range(5)] + [None],
        [str(89014103211118510720 + i) for i in range(5)],
        ["01", "001", "02"],
        [*map(str, range(1, 300)), "007"],
        ["1E2", "10E1", "2E3"],
        ["1.1", "1.2", "1.10", "2.1"],
        ["1.1"] * 250 + ["1.10"],
        [f"3.{minor}" for minor in range(13)],
        [f"2,{plot}" for plot in range(1, 40)],
    ],
)
def test_labels_that_would_merge_stay_text(labels):
    assert column_of(labels).fillna("").tolist() == [label or "" for label in labels]


@pytest.mark.parametrize(
    "cells",
    [
        "2 2.0 2.50 2.5",
        "2.5 2.50 3.25",
        "0.1 0.10 0.2",
        "1.1 1.10 1.05",
        "1e3 1000 1E3",
        "01 02 10",
        "1 1.0 2",
        "-0 0 1",
    ],
)
def test_measurements_stay_numbers(cells):
    assert column_of(cells.split()).tolist() == list(map(float, cells.split()))


def test_parquet_keeps_long_ids_and_reads_views():
    ids = [612345678901234561, None, 612345678901234562]
    columns = {"id": ids, "n": [1, None, 3], "g": pa.array(["a", None, "b"], pa.string_view())}
    pyarrow.parquet.write_table(pa.table(columns), file := io.BytesIO())
    table = read_bytes(file.getvalue(), "t.parquet").table
    assert table.dropna().to_dict("list") == {"id": [str(ids[0]), str(ids[2])], "n": [1, 3], "g": ["a", "b"]}


@pytest.mark.parametrize("form", ["{d}.{m}.24", "{m}-{d}-24", "{d}. {m}. 24", "{d}.{m}.24."])
def test_dates_without_zeros(form):
    days = pd.date_range("2024-01-01", periods=40, freq="5D")
    assert column_of([form.format(d=day.day, m=day.month) for day in days]).tolist() == days.tolist()


def test_numbered_sections_are_not_dates():
    codes = [f"1.2.{part}" for part in range(1, 29)]
    assert column_of(codes).tolist() == codes


def test_a_limit_of_detection_is_blamed_even_in_most_rows():
    lead = ["<0.5"] * 20 + [f"{0.6 + i / 7:.2f}" for i in range(10)]
    table = pd.DataFrame({"lead": lead, "x": range(30)})
    assert set(stray_words(table["lead"])) == {"<0.5"}
    for formula in ("log(lead) ~ x", "lead ~ x", "x ~ lead", "x ~ poly(lead, 2)"):
        with pytest.raises(InputError, match=r"<0\.5"):
            glmcore.fit(formula, table)


def summary(label, rows, statistic=np.mean, off=0):
    return [label, *(round(float(statistic([row[at] for row in rows])) + off, 2) for at in (1, 2))]


def spread(values):
    return np.std(values, ddof=1)


@pytest.mark.parametrize(
    ("under_each", "at_the_end"),
    [
        (lambda g: [summary("Average", g)], []),
        (lambda g: [summary(f"{g[0][0]} mean", g), [None] * 3], [summary("Overall", ROWS)]),
        (lambda g: [summary("n", g, len), summary("Mean", g), summary("St. dev", g, spread)], []),
        (lambda g: [summary("Total", g, sum), summary("Mean", g)], [summary("Grand total", ROWS, sum)]),
        (lambda g: [summary("Median", g, np.median)], []),
        (lambda g: [summary(None, g)], []),
        (lambda g: [summary("Mean", g, off=g is GROUPS[1])], []),
        (lambda g: [summary("Mittelwert", g)] * (g is not GROUPS[2]), []),
    ],
)
def test_summaries_under_each_group_are_skipped(under_each, at_the_end):
    rows = [row for group in GROUPS for row in [*group, *under_each(group)]]
    assert table_of([NAMES, *rows, *at_the_end]).to_numpy().tolist() == ROWS


def test_a_mean_beside_its_groups_number_is_skipped():
    rows = [
        [at, *row] for at, g in enumerate(GROUPS, 1) for row in [*g, summary("Mean", g), summary("s.d.", g, spread)]
    ]
    assert table_of([["block", *NAMES], *rows], "xlsx")[NAMES].to_numpy().tolist() == ROWS


def test_a_level_called_average_is_data():
    for seed in range(20):
        counts = np.random.default_rng(seed).poisson(2, 9)
        assert len(table_of([["rating", "y"], *zip(["Poor", "Good", "Average"] * 3, counts, strict=True)])) == 9


@pytest.mark.parametrize(
    "notes",
    [
        [[], ["Notes"], ["Elm", "flooded"], ["SD", "mown on 3 June"]],
        [["Comments:"], ["Elm", "flooded"]],
        [["Field notes"], ["Elm", None, "flooded"]],
        [[], ["Problems"], ["Elm", "flooded"], ["Counted by Ann"]],
        [[], ["Elm", "flooded on 3 June"]],
        [[], ["Notes"], [], [3, "flooded"]],
    ],
)
def test_notes_that_name_a_site_are_skipped(notes):
    assert table_of([NAMES, *ROWS, *notes]).to_numpy().tolist() == ROWS


@pytest.mark.parametrize("last", [[["Elm", "dead"]], [[], ["Elm"], ["Elm"]], [["Elm", "eaten by a deer"]]])
def test_a_failed_observation_is_no_note(last):
    assert len(table_of([NAMES, *ROWS, *last])) == len(ROWS) + sum(map(bool, last))


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ([["Site", "Plant", None, "Pests", None], [None, "h", "w", "a", "b"]], "Site|h|w|a|b"),
        ([["Site", "May", None, "June", None], [None, "x", "y", "x", "y"]], "Site|May x|May y|June x|June y"),
        ([["Site", 2023, None, 2024], [None, "x", "y", "x", "y"]], "Site|2023 x|2023 y|2024 x|2024 y"),
        ([[None, "May", None, "June", None], ["Site", "x", "y", "x", "y"]], "Site|May x|May y|June x|June y"),
        ([["Site", "Age", "Size", "Week", None], [None, None, None, 1, 2]], "Site|Age|Size|Week 1|Week 2"),
        ([["Trial"], [], ["Site", "Age", "Size", "Pests"], [None, None, None, "a", "b"]], "Site|Age|Size|a|b"),
        ([["Site", "Size", None, "Pests"], [None, "x", "y", "a", "b"], [None, "cm", "cm", "%", "%"]], "Site|x|y|a|b"),
    ],
)
def test_headings_above_the_names(header, names):
    content = as_csv([*header, *(row + row[1:] for row in ROWS)])
    reading = read_bytes(content, "t.csv")
    assert ("|".join(reading.table), len(reading.table)) == (names, len(ROWS))
    assert read_bytes(content, "t.csv", reading.used).table.equals(reading.table)


def first_rows_only():
    return [[None if place else site, *rest] for group in GROUPS for place, (site, *rest) in enumerate(group)]


def test_one_click_each_fills_down_and_leaves_out_a_stale_total():
    content = as_csv([NAMES, *first_rows_only(), ["Total", 300, 70]])
    test = upload(app("data"), "t.csv", content)
    for action in ("Leave it out", "Fill down"):
        widget(test, "button", action).click().run()
    assert work_of(test).source.table.to_numpy().tolist() == ROWS
    assert "Fill each empty cell of site" in text_of(test)


def test_numbers_come_back_once_their_total_is_left_out():
    rows = [[place, *row[1:]] for place, row in enumerate(ROWS, 1)]
    table = starting_table(table_of([["plot no", *NAMES[1:]], *rows, ["TOTAL:", 300, 70], ["Mean", 20.5, 3.5]]))
    while fixes := fixes_for(table):
        table = fixes[0].step.apply(table)
    assert table.to_numpy().tolist() == rows


def test_ordinary_gaps_get_no_offer_to_fill_down():
    for seed in range(20):
        draw = np.random.default_rng(seed)
        table = pd.DataFrame({"g": draw.choice([*"abc"], 60), "x": draw.normal(size=60)}).mask(
            draw.random((60, 2)) < 0.6
        )
        table = starting_table(table.assign(y=draw.normal(size=60), remark=["new", *[None] * 57, "lost", None]))
        assert not any(isinstance(fix.step, FillDown) for fix in fixes_for(table))


@pytest.mark.parametrize(
    ("columns", "measures", "numbers"),
    [
        ("conc_0.25 conc_0.75 conc_1.25 conc_1.75", "conc", [0.25, 0.75, 1.25, 1.75]),
        ("conc.0.5 conc.1 conc.1.5", "conc", [0.5, 1, 1.5]),
        ("c0.0 c0.5 c1.0 c1.5", "c", [0, 0.5, 1, 1.5]),
        ("il6_0,25 il6_0,125 hr_0,25 hr_0,125", "il6 hr", [0.25, 0.125]),
        ("t1.25 t1.5", "value", [1.25, 1.5]),
        ("0.5_bp 1.5_bp", "bp", [0.5, 1.5]),
        ("0.25 0.5 10.5", "value", [0.25, 0.5, 10.5]),
        ("bp_-1 bp_0 bp_1", "bp", [-1, 0, 1]),
        ("-2 -1", "value", [-2, -1]),
        ("bp-1 bp-2", "bp", [1, 2]),
        ("cd4.0 cd4.12 cd8.0 cd8.12", "cd4 cd8", [0, 12]),
        ("q_1.1 q_1.10", "q", None),
    ],
)
def test_occasions_that_are_numbers(columns, measures, numbers):
    step = lengthening(pd.DataFrame(columns=columns.split()), columns.split())
    assert ([name for name, _ in step.measures], step.numbers) == (measures.split(), numbers)


def test_occasions_can_be_typed_over():
    test = upload(app("data"), "a.csv", b"id,base,early\n1,120,118\n2,135,129\n")
    for kind, label, value in (
        ("multiselect", "Columns to stack, earliest first", ["base", "early"]),
        ("text_input", "base", "-1"),
        ("text_input", "early", "0,5"),
        ("button", "Stack them", True),
    ):
        test.session_state["data-tab"] = "Wide to long"
        widget(test.run(), kind, label).set_value(value)
    test.session_state["data-tab"] = "Wide to long"
    assert work_of(test.run()).source.table["occasion"].tolist() == [-1, 0.5, -1, 0.5]


def survey():
    answers = pd.DataFrame(_random.normal(size=(12, 3)).round(2), columns=[f"{QUESTION}{end}?" for end in "abc"])
    return answers.rename(columns=lambda name: name.replace(" ", ""))


def test_long_names_are_not_copied_into_each_label():
    wide = survey().set_axis([f"{row}{QUESTION}" if row % 2 else str(row) for row in range(12)])
    long = lengthening(wide, list(wide)).apply(wide).assign(x_1=1.0, x_2=2.0)
    longer = replace(lengthening(long, ["x_1", "x_2"]), subject=None).apply(long)
    full = [f"{row}.{name}.{time}" for row in wide.index for name in wide for time in (1, 2)]
    assert longer.index.is_unique and longer.index.str.len().max() <= LONGEST_LABEL
    assert longer.index.tolist() == list(map(short_label, full))
    model = glmcore.fit("value ~ x", longer, without=(full[0], full[7]))
    assert model.frame.index.equals(longer.index.delete([0, 7]))


@pytest.mark.parametrize(
    ("ending", "display", "stored", "meant"),
    [
        ("dta", "%tdMonth_dd,_CCYY", 21915, "2020-01-01"),
        ("dta", "%-td", -1, "1959-12-31"),
        ("dta", "%tcDDmonCCYY_HH:MM", 21915 * 864e5 + 36e5, "2020-01-01 01:00"),
        ("dta", "%tm", 722, "2020-03-01"),
        ("dta", "%tq", 241, "2020-04-01"),
        ("dta", "%tw", 3121, "2020-01-08"),
        ("dta", "%tcHH:MM:SS.sss", 1500, 1.5),
        ("dta", "%ty", 2020, 2020),
        ("sav", "MOYR8", 13797216000, "2020-01-01"),
        ("sav", "QYR8", 13797216000, "2020-01-01"),
        ("sav", "WKDAY9", 3, 3),
        ("xpt", "MONYY7.", 21915, "2020-01-01"),
        ("xpt", "WORDDATE18.", 21915, "2020-01-01"),
        ("xpt", "DTDATE9.", 21915 * 86400, "2020-01-01"),
        ("xpt", "YEARGRP.", 2, 2),
    ],
)
def test_a_display_format_marks_a_date(tmp_path, ending, display, stored, meant):
    write = getattr(pyreadstat, f"write_{'xport' if ending == 'xpt' else ending}")
    table = pd.DataFrame({"seen": [stored, np.nan], "y": [1.0, 2.0]})
    write(table, path := tmp_path / f"t.{ending}", variable_format={"seen": display})
    seen = glmcore.read_table(path)["seen"]
    assert seen[0] == (pd.Timestamp(meant) if isinstance(meant, str) else meant) and pd.isna(seen[1])


IN_R = """
d <- data.frame(y = c(2, 5, 1, 7), down = 2020:2017, g = as.character(c(0.1 + 0.2, NA, 1e5, Inf)))
d$whole <- as.character(c(7L, NA, 12L, 7L))
fit <- glm(y ~ down, poisson, d); curve <- loess(mpg ~ wt, mtcars); plain <- lm(mpg ~ poly(wt, 2), mtcars)
bytes <- as.raw(1:5); stats <- as.environment("package:stats"); f <- compiler::cmpfun(function(x) function(y) x + y)
save(fit, curve, plain, bytes, stats, f, d, file = "t.RData")
write.csv(d, "t.csv", row.names = FALSE)
"""


@needs_r
def test_a_workspace_gives_its_table_as_r_shows_it(tmp_path):
    subprocess.run(["Rscript", "-e", IN_R], cwd=tmp_path, check=True)
    shown = read_bytes((tmp_path / "t.csv").read_bytes(), "t.csv", ReadOptions(text_columns=("g", "whole"))).table
    pd.testing.assert_frame_equal(glmcore.read_table(tmp_path / "t.RData"), shown)


@needs_r
def test_scripts_agree_with_the_page(tmp_path):
    groups = read("groups.csv", as_csv([NAMES, *first_rows_only(), ["Total", 300, 70]]))
    fixes = tuple(steps_from_dicts(steps_to_dicts(fix.step for fix in fixes_for(groups.original))))
    assert len(prepare(groups.original, fixes).dropna()) == len(ROWS)
    wide = read("wide.csv", survey().to_csv(index=False).encode())
    stack = lengthening(wide.original, list(wide.original))
    plots = read("plots.csv", as_csv([NAMES, *([f"1.{1 + i % 2 * 9}", *row[1:]] for i, row in enumerate(ROWS))]))
    months = pd.DataFrame({"month": 700.0 + np.arange(18), "y": [row[1] for row in ROWS]})
    pyreadstat.write_dta(months, tmp_path / "months.dta", variable_format={"month": "%tm"})
    cases = {
        "filled": (groups, ModelSpec("height ~ site"), fixes),
        "long": (wide, ModelSpec("value ~ subject", without=(f"3.{stack.occasions[1]}",)), (stack,)),
        "typed": (wide, ModelSpec("value ~ occasion"), (replace(stack, occasions=("−1", "0.5", "02")),)),
        "plots": (plots, ModelSpec("height ~ site"), ()),
        "months": (read("months.dta", (tmp_path / "months.dta").read_bytes()), ModelSpec("y ~ month"), ()),
    }
    analyses = {name: FittedAnalysis.fit(*case) for name, case in cases.items()}
    assert analyses["long"].model.n == 35
    found = {key: disagreement(analyses[key[0]], *ran) for key, ran in run_scripts(analyses, tmp_path).items()}
    assert not any(found.values()), found
