"""Dates are a kind of column: read from their usual spellings, and fitted as a trend in days."""

import datetime
import random

import numpy as np
import pandas as pd
import pytest

import glmcore
from glmcore.charts.curve import CurveView, fitted_curve_plot
from glmcore.effects.scenario import ModelInputs
from glmcore.errors import InputError
from glmcore.explain.effects import readable_effects
from glmcore.explain.sentences import effect_sentences
from glmcore.export.files import chart_file
from glmcore.formula.syntax import Name
from glmcore.preparation.columns import Columns
from glmcore.preparation.steps import DATE_PARTS, DatePart, Filter, ToDate, prepare, starting_table
from glmcore.preparation.suggested_fixes import suggest_fixes
from glmcore.reading import ReadOptions, read_bytes, read_table

DAYS = pd.Series(pd.date_range("2023-12-05", periods=40, freq="5D"), name="day")


def read(cells, **options):
    table = pd.DataFrame({"day": cells, "n": range(len(cells))})
    return read_bytes(table.to_csv(index=False).encode(), "a.csv", ReadOptions(**options))


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d. %m. %Y", "%d-%m-%y", "%m/%d/%y", "%Y%m%d"),
        *("%d %b %Y", "%d-%b-%y", "%d%b%Y", "%B %d, %Y", "%A, %d %B %Y", "%Y年%m月%d日"),
        *("%Y-%m-%dT%H:%M:%S", "%m/%d/%Y %I:%M %p", "%d%b%Y:%H:%M:%S"),
    ],
)
def test_the_usual_spellings(spelling):
    days = DAYS + pd.to_timedelta(DAYS.index * 37, "min") if "%M" in spelling else DAYS
    reading = read(days.dt.strftime(spelling))
    pd.testing.assert_series_equal(reading.table["day"], days.rename("day"))
    assert not reading.questions


def test_one_column_may_mix_spellings_and_gaps():
    cells = ["2024-03-05", "15/3/2024", "1st April 2024", "3. März 2024", "5 de enero de 2024", "Mar 2024", "?", ""]
    days = read(cells).table["day"].dt.strftime("%m-%d").fillna("")
    assert days.tolist() == ["03-05", "03-15", "04-01", "03-03", "01-05", "03-01", "", ""]


def test_an_offset_from_utc_is_kept():
    days = read(["2024-03-30T23:30:00+01:00", "2024-03-29T12:00:00+0100", "2024-04-01T12:00:00+02:00"]).table["day"]
    assert str(days[0]) == "2024-03-30 23:30:00+01:00"
    assert days[2] == pd.Timestamp("2024-04-01 10:00Z")


def test_day_and_month_are_asked_about(tmp_path):
    (path := tmp_path / "a.csv").write_text("day,n\n03/04/2024,1\n01/05/2024,2\n")
    with pytest.raises(InputError, match=r"“03/04/2024” could be 3 April 2024 or 4 March 2024.*option dates"):
        read_table(path)
    assert read_table(path, dates="dmy")["day"].dt.month.tolist() == [4, 5]
    assert read_table(path, dates="mdy")["day"].dt.month.tolist() == [3, 1]
    assert read_table(path, dates="text")["day"].tolist() == ["03/04/2024", "01/05/2024"]
    path.write_text("day,other\n03/04/2024,12/25/2024\n01/05/2024,12/26/2024\n")
    assert read_table(path)["day"].dt.month.tolist() == [3, 1]


def test_a_short_year_in_front_is_not_taken_for_a_day():
    cells = DAYS[6:].dt.strftime("%y-%m-%d").tolist()
    assert [question.option for question in read(cells).questions] == ["dates"]
    assert read(cells, dates="ymd").table["day"].tolist() == DAYS[6:].tolist()


@pytest.mark.parametrize(
    "cells", [["1.2.10", "1.3.11"], ["2010-11", "2011-12"], ["March", "May"], ["1-2", "3-4"], ["10:30", "11:00"]]
)
def test_codes_that_resemble_dates_stay_text(cells):
    assert read(cells).table["day"].tolist() == cells


@pytest.mark.parametrize("stray", ["31/02/2024", "unknown", "02/15/2024"])
def test_a_cell_that_is_no_date_is_named(stray):
    reading = read(["15/02/2024", "16/02/2024", stray, "17/02/2024"])
    assert reading.table["day"].dtype == "str"
    assert f"mostly dates but stays text because of 1 cell: “{stray}” (row 2)" in reading.notes[0]


def test_random_cells_give_dates_text_or_a_question():
    draw, pieces = random.Random(1), [*"0123456789-/.: T+Z", "2024", "12", "31", "mar", "pm", "99:99", "年"]
    for _ in range(60):
        cells = [draw.choice(["2024-03-05", "3/4/24", "5 May 2024 1:00"]) for _ in range(3)]
        cells[2] = cells[2][: draw.randint(4, 15)] + "".join(draw.choices(pieces, k=draw.randint(0, 4)))
        day = read(cells).table["day"]
        assert day.dtype == "str" or day.notna().all()


def test_a_spreadsheets_count_of_days_is_a_date_where_the_name_says_so():
    table = read_bytes(b"sampled_on,update,days\n45356,45356,45356\n45360,45360,45360\n", "a.csv").table
    assert table.iloc[0].tolist() == [pd.Timestamp("2024-03-05"), 45356, 45356]
    unnamed = pd.DataFrame({"seen": 45_356 + np.arange(8), "pay": 41_000 + 500 * np.arange(8)})
    assert [fix.step for fix in suggest_fixes(Columns(unnamed), ["seen", "pay"])] == [ToDate("seen")]


CASES = pd.DataFrame({"day": DAYS, "cases": np.random.default_rng(4).poisson(np.exp(2 + DAYS.index / 25))})
ELAPSED = CASES.assign(day=(DAYS - pd.Timestamp("1970-01-01")).dt.days)


def test_a_date_is_a_trend_in_days_from_1970():
    model, plain = (glmcore.fit("cases ~ day", table, "poisson") for table in (CASES, ELAPSED))
    np.testing.assert_allclose(model.fit.estimates, plain.fit.estimates)
    for day in ("2023-12-10", datetime.date(2023, 12, 10), pd.Timestamp("2023-12-10"), 19_701):
        assert glmcore.predict(model, pd.DataFrame({"day": [day]}))["estimate"][0] == pytest.approx(plain.fit.fitted[1])
    with pytest.raises(InputError, match=r"day was a date in the fit.*10/12/2023"):
        glmcore.predict(model, pd.DataFrame({"day": ["10/12/2023"]}))


def test_a_trend_is_told_for_a_period():
    model, columns = glmcore.fit("cases ~ day", CASES, "poisson"), Columns(CASES)
    for steps, period, days in (({}, "month", 365.25 / 12), ({Name("day"): 7.0}, "week", 7)):
        told = readable_effects(model, glmcore.coefficients(model), columns, steps)
        assert (told[1].detail, told[1].value) == (
            f"per {period}",
            pytest.approx(np.exp(days * model.fit.estimates[1])),
        )
        sentence = effect_sentences(model, told, 0.95)[0][1][0]
        assert sentence.startswith(f"Each {period} later in day goes with")
        assert sentence.endswith(f"It doubles every {np.log(2) / model.fit.estimates[1] / (365.25 / 12):.3g} months.")


def test_dates_name_their_levels_and_compare_with_text():
    table = pd.DataFrame({"day": np.tile(DAYS[:3], 4), "y": np.arange(12.0) ** 2})
    model = glmcore.fit("y ~ factor(day)", table)
    assert glmcore.coefficients(model).index[1] == "factor(day)2023-12-10"
    assert glmcore.marginal_means(model, "day").index.tolist() == ["2023-12-05", "2023-12-10", "2023-12-15"]
    for condition, count in {'day > "2023-12-05"': 8, 'day %in% as.Date(c("2023-12-05"))': 4}.items():
        assert len(Filter(condition).apply(table)) == count
    with pytest.raises(InputError, match="year first"):
        Filter('day == "05/12/2023"').apply(table)


def test_a_fit_refuses_dates_with_a_stray_word():
    with pytest.raises(InputError, match="day is dates except for 'lost' in row 3"):
        glmcore.fit("cases ~ day", CASES.assign(day=DAYS.astype("str").mask(DAYS.index == 3, "lost")))


def test_parts_of_a_date_are_those_of_its_own_zone():
    table = pd.DataFrame(
        {"at": pd.to_datetime(["2024-01-01 00:30", None, "2024-06-30 23:30"]).tz_localize("Asia/Tokyo")}
    )
    table = prepare(table, [DatePart(part, "at", part) for part in DATE_PARTS]).dropna()
    assert table[[*DATE_PARTS]].to_numpy().tolist() == [[2024, "Jan", "Mon"], [2024, "Jun", "Sun"]]
    assert len(Filter('at >= "2024-01-01"').apply(table)) == 2


def test_dates_held_as_text_are_offered_a_fix():
    table = starting_table(
        pd.DataFrame({"sure": ["15/02/2024", "lost", "16/02/2024"], "open": ["01/02/2024", "01/03/2024", None]})
    )
    fixes = suggest_fixes(Columns(table), ["sure", "open"])
    assert [fix.step for fix in fixes] == [ToDate("sure"), ToDate("open"), ToDate("open", "mdy")]
    assert fixes[0].text == "sure is dates except for 1 cell: “lost” (row 2)."
    assert fixes[2].step.apply(table)["open"].dt.day.tolist()[:2] == [2, 3]


def test_a_chart_has_dates_on_its_axis():
    model = glmcore.fit("cases ~ day", CASES, "poisson")
    inputs = ModelInputs(model, Columns(CASES))
    drawn = chart_file(fitted_curve_plot(model, inputs, inputs.scenario({}), CurveView("day"), None), "svg").decode()
    assert ">Mar 2024<" in drawn
    assert "19,7" not in drawn


def test_a_date_given_as_text_is_an_extrapolation_like_any_other():
    model, rows = glmcore.fit("cases ~ day", CASES, "poisson"), pd.DataFrame({"day": ["2023-12-10", "2030-01-01"]})
    assert glmcore.novelty(model, rows)["extrapolation"].tolist() == ["", "day is after every row used"]
