"""The Data page, through AppTest and in a browser."""

import io
import sys
from pathlib import Path

import pandas as pd
import pytest
from driving import ROOT, app, go, serve, slow, text_of, upload, widget, work_of

from glmcore.preparation.steps import Derive, Drop, Filter
from glmcore.saving.links import data_parameters, steps_from_parameters
from glmcore.ui.app.page import model_pages
from glmcore.ui.session.default_model import default_spec
from glmcore.ui.session.table_cache import Source

KEPT = Path(__file__).parent / "kept"
TABLE = "table.coefficients"
AMBIGUOUS = b"x;y\n1,234;1\n2,345;2\n3,111;4\n"


def uploaded(name, content, page="data"):
    return upload(app(page), name, content)


def on_tab(test, title):
    """AppTest does not send a tab back as a browser does."""
    test.session_state["data-tab"] = title
    return test.run()


def test_every_tab_draws_an_awkward_table():
    rows = [f"{i},{'inf' if i == 3 else i % 4},,<b>{i % 3},{i % 2 == 0},1e300,7" for i in range(12)]
    test = uploaded("odd.csv", "\n".join(["*a*,b.c,empty,<i>,truth,huge,same", *rows]).encode())
    for name in work_of(test).source.columns.names:
        widget(test, "selectbox", "Change a column").set_value(name).run()
        widget(test, "selectbox", "Column to explain").set_value(name).run()
        assert not test.exception
    assert "<b>0, <b>1 and <b>2" in text_of(test)
    for title, words in {
        "Rows": "odd.csv",
        "Derive and filter": "Derive a",
        "Scatterplots": "Pearson",
        "How it was read": "top of",
    }.items():
        assert words in text_of(on_tab(test, title)) and not test.exception


def test_pasted_cells_that_are_ambiguous_wait_for_an_answer():
    test = app("data")
    test.text_area[0].set_value(AMBIGUOUS.decode().replace(";", "\t"))
    widget(test, "button", "Read the cells").click().run()
    assert work_of(test).source is None
    widget(test, "button", "Decimal commas: 1.234,5").click().run()
    assert work_of(test).source.table["x"].tolist() == [1.234, 2.345, 3.111]


def test_another_sheet_can_be_chosen():
    file = io.BytesIO()
    with pd.ExcelWriter(file) as book:
        for name in "ab":
            pd.DataFrame({name: [1, 2, 4], "y": [3, 5, 4]}).to_excel(book, sheet_name=name, index=False)
    test = on_tab(uploaded("two.xlsx", file.getvalue()), "How it was read")
    widget(test, "selectbox", "Sheet").set_value("b").run()
    assert (work_of(test).source.columns.names, work_of(test).source.reading.options.sheet) == (["b", "y"], "b")


def test_a_file_that_is_refused_can_be_read_in_another_way():
    test = uploaded("cyrillic.csv", "x,имя\n1,Ђа\n2,Ѓб\n\0\0\0".encode("cp1251"))
    assert "is not plain text" in test.warning[0].value
    widget(test, "selectbox", "Encoding").set_value("cp1251").run()
    assert work_of(test).source.columns.names == ["x", "имя"]


def test_steps_on_an_example_are_in_the_address_and_leave_the_example_alone():
    steps = (Filter("Days > 5"), Derive("z", "Days^2"), Drop(("Sex",)))
    test = app("data", **data_parameters("quine", steps))
    assert work_of(test).source.steps == steps
    widget(test, "button", "Undo").click().run()
    assert steps_from_parameters(test.query_params) == steps[:2]
    assert work_of(app("data", data="quine")).source.table.shape == (146, 5)
    assert "damaged" in app("poisson", data="quine", step='{"step":"fil').warning[0].value


def test_a_saved_file_brings_back_its_models():
    reopened = work_of(uploaded("kept.glmx", (KEPT / "version1.glmx").read_bytes()))
    assert (reopened.current_page, len(reopened.source.steps), reopened.analysis.pins[0].model.page) == (
        "linear",
        8,
        "quasi_poisson",
    )


@slow
def test_from_a_semicolon_file_to_a_model_that_is_saved_and_reopened(visit):
    rows = [f"{x / 4:.2f};{x * 7 % 5 + x // 6}".replace(".", ",") for x in range(30)]
    visitor = visit("data")
    visitor.upload("trial.csv", "\r\n".join(["Séance 3", "dose;seeds", *rows, "-999;2"]).encode("cp1252"))
    visitor.shows("dose is −999 in 1 row")
    visitor.press("Read as missing")
    visitor.pick("Column to explain", "What affects seeds")
    visitor.press("Fit this model")
    visitor.shows("0.1787", TABLE)  # R's glm gives 0.17865935
    fitted = visitor.text(TABLE)

    visitor.open("Data")
    visitor.shows("Your model: Poisson")
    visitor.press("Drop this column")
    visitor.shows("seeds ~ 1")
    visitor.press("Undo")
    visitor.shows("seeds ~ dose")
    with visitor.page.expect_download() as download:
        visitor.press("Save analysis")
    assert (download.value.suggested_filename, "?" in visitor.page.url) == ("trial.glmx", False)

    colleague = visit()
    colleague.upload("trial.glmx", download.value.path().read_bytes())
    colleague.until(lambda: colleague.text(TABLE) == fitted)
    assert (colleague.text("h1"), "?" in colleague.page.url) == ("Poisson", False)


@slow
def test_a_link_with_steps_opens_cold_and_gains_more(visit):
    visitor = visit((KEPT / "version1.link").read_text().strip())
    visitor.shows("−0.653", TABLE)  # from R
    visitor.open("Data")
    visitor.page.get_by_role("tab", name="Derive and filter").click()
    visitor.pick("As", "Presence, from a count (1 or 0)")
    visitor.pick("Of", "Days")
    visitor.page.get_by_role("textbox", name="Name").fill("ever")
    visitor.press("Add the column")
    visitor.shows("Derive ever as as.numeric(Days > 0)")
    visitor.press("Back to the model")
    visitor.until(lambda: "linear" in visitor.page.url and visitor.page.url.count("step=") == 9)


@slow
def test_the_launcher_asks_about_an_ambiguous_file_and_then_fits_it(visit, tmp_path):
    (path := tmp_path / "a.csv").write_bytes(AMBIGUOUS)
    launcher = [sys.executable, "-c", "from glmcore.cli import main; main()"]
    with serve([*launcher, str(path), "--formula", "y ~ x", "--no-browser"], "--port", ROOT) as address:
        visitor = visit(address=address)
        visitor.shows("could be 1234 or 1.234")
        visitor.press("Decimal commas")
        visitor.shows("1.548", TABLE)  # the least-squares slope is 2.758 / 1.781


@pytest.mark.parametrize(
    ("example", "response", "page"),
    [("housing", "Sat", "ordinal"), ("quine", "Age", "multinomial")],
)
def test_a_suggested_model_opens_fitted(example, response, page):
    test = uploaded("a.csv", (ROOT / "tests/reference/data" / f"{example}.csv").read_bytes())
    if page == "ordinal":
        widget(test, "button", "Use this order").click().run()
    widget(test, "selectbox", "Column to explain").set_value(response).run()
    widget(test, "button", "Fit this model").click().run()
    assert work_of(test).current_page == page and work_of(test).shown.model.converged


def test_day_and_month_wait_for_an_answer_and_a_date_gives_its_parts():
    test = uploaded("a.csv", b"day,n\n03/04/2024,1\n01/05/2024,2\n02/06/2024,4\n")
    assert work_of(test).source is None
    widget(test, "button", "Month first").click().run()
    assert "5 Jan 2024 to 4 Mar 2024" in text_of(test)
    widget(test, "button", "Weekday").click().run()
    assert work_of(test).source.table["weekday"].tolist() == ["Mon", "Fri", "Tue"]


def test_a_fix_brings_the_suggestion_and_the_notes_up_to_date():
    answers = ["Yes", "No", "Y", "N", "yes", "No", "Yes", "No"] * 4
    test = uploaded("a.csv", "\n".join(["x,cured", *(f"{i * 7 % 11}.5,{a}" for i, a in enumerate(answers))]).encode())
    widget(test, "selectbox", "Column to explain").set_value("cured").run()
    assert "Multinomial." in text_of(test) and "as different levels" in text_of(test)
    widget(test, "button", "Fit this model").click().run()
    widget(go(test, "data"), "button", "Merge them").click().run()
    assert work_of(test).rows.columns["cured"].levels == ("No", "Yes")
    assert "Logistic." in text_of(test) and "as different levels" not in text_of(test)


def test_a_first_model_has_no_derived_column_beside_its_source():
    table = pd.DataFrame({"x": [1, 5, 2, 8, 3, 9, 4.5], "z": [2, 1, 7, 3, 9, 4, 4.5], "y": [3, 1, 4, 1, 5, 9, 2.5]})
    source = Source("a", table).with_steps([Derive("x_log", "log(x)"), Derive("y_log", "log(y)")])
    assert default_spec(source, model_pages()["linear"], source.columns["y_log"], None).formula == "y_log ~ z + x_log"


def test_wide_to_long():
    test = on_tab(uploaded("a.csv", b"id,bp_0,bp_4\n1,120,118\n2,135,129\n"), "Wide to long")
    widget(test, "multiselect", "Columns to stack, earliest first").set_value(["bp_0", "bp_4"])
    widget(on_tab(test, "Wide to long"), "button", "Stack them").click()
    assert work_of(on_tab(test, "Wide to long")).source.table.to_numpy().tolist()[1] == [1, 4, 118]
