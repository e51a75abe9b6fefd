"""Tables, charts and reports: what they hold, and that users' text stays text in them."""

import base64
import csv
import io
import re
import zipfile
from html.parser import HTMLParser
from xml.etree import ElementTree

import docx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from driving import ROOT
from studies import LEVELS, read, study, written
from test_export_scripts import SPECS, STEPS

import glmcore
from glmcore import InputError, charts
from glmcore.cli import main
from glmcore.datasets import load_example
from glmcore.export import contents
from glmcore.export.analysis import FittedAnalysis, SourceData
from glmcore.export.document import Figure, Grid, Heading
from glmcore.export.files import TABLE_FORMATS, chart_file, table_file
from glmcore.export.report import build_report, report_file
from glmcore.models.model import ModelSpec
from glmcore.models.spec import Range
from glmcore.preparation.steps import Filter, Lengthen, Tabulate, starting_table

TEXTS = [
    "=1+1",
    "+2",
    "-x",
    "@SUM(A1)",
    " =A1",
    "{=A1}",
    "http://a.example",
    "<b>&amp;",
    r"\input{x} $5_%#^~",
    "[a]\x01",
]
TABLE = pd.DataFrame({"=b": np.arange(10) / -3, "p_value": np.nan}, pd.Index(TEXTS, name="term"))
BEETLES = ROOT / "data" / "beetles.csv"
DYING = "cbind(died, total - died) ~ dose"


def words(content):
    file = docx.Document(io.BytesIO(content))
    cells = (cell.text for table in file.tables for row in table.rows for cell in row.cells)
    return "\n".join([*(paragraph.text for paragraph in file.paragraphs), *cells])


def fitted(spec):
    return FittedAnalysis.fit(read("<b>mine.csv", study().to_csv(index=False).encode()), spec, STEPS)


def test_no_cell_of_a_csv_starts_a_formula_and_numbers_keep_their_digits():
    header, *rows = csv.reader(io.StringIO(table_file(TABLE, "csv").decode("utf-8-sig")))
    assert header == ["term", "'=b", "p_value"]
    assert [row[0] for row in rows] == ["'" + text for text in TEXTS[:5]] + TEXTS[5:]
    assert [float(row[1]) for row in rows] == TABLE["=b"].tolist()
    assert {row[2] for row in rows} == {""}


def test_a_workbook_holds_text_as_text():
    sheet = openpyxl.load_workbook(io.BytesIO(table_file(TABLE, "xlsx", "Effects: [a]/b"))).active
    assert [cell.value for cell in sheet["A"]][1:-1] == TEXTS[:-1]
    assert {(cell.data_type, cell.hyperlink) for cell in (*sheet["A"], *sheet[1])} == {("s", None)}
    assert [cell.value for cell in sheet["B"]][1:] == pytest.approx(TABLE["=b"].tolist(), rel=1e-15)
    assert {cell.value for cell in sheet["C"][1:]} == {None}


def test_word_and_latex_tables_are_rounded_and_hold_no_markup():
    (table,) = docx.Document(io.BytesIO(table_file(TABLE, "docx"))).tables
    assert [cell.text for cell in table.rows[8].cells] == ["<b>&amp;", "−2.333", ""]
    latex = table_file(TABLE, "tex", "100%").decode()
    assert (
        r"\textbackslash{}input\{x\} \textdollar{}5\_\%\#\textasciicircum{}\textasciitilde{} & $-$2.667 &  \\" in latex
    )
    assert r"\caption{100\%}" in latex
    assert "\n{[}a]" in latex


@pytest.mark.parametrize("kind", TABLE_FORMATS)
def test_any_frame_can_be_saved(kind):
    odd = pd.DataFrame({"a": [np.inf, 1e-300], "b": pd.Categorical(["x", None]), "c": pd.array([True, None])})
    twice = odd.set_axis(pd.MultiIndex.from_tuples([(1, "u"), (1, "v")])).set_axis(["row", "row", 3], axis=1)
    assert all(table_file(frame, kind) for frame in (odd, twice, odd.iloc[:0]))


def test_a_long_table_is_refused_as_word():
    with pytest.raises(InputError, match="Save it as CSV"):
        table_file(pd.DataFrame({"a": range(5000)}), "docx")


def test_a_forest_plot_is_saved_in_each_format_with_every_label():
    chart = charts.plot_effects(fitted(ModelSpec(written("count ~ SITE + factor(w) + age + `if`"), "poisson")).model)
    labels = list(ElementTree.fromstring(chart_file(chart, "svg")).itertext())
    assert {"w: 1 (vs 0)", "w: 2 (vs 0)", "w: 3 (vs 0)", "age (per 10)", "Rate ratio with 95% interval"} <= set(labels)
    assert any(LEVELS[1] in label for label in labels)
    assert chart_file(chart, "pdf").startswith(b"%PDF")
    assert chart_file(chart, "png").startswith(b"\x89PNG")


ONE_OF_EACH = {spec.family: name for name, spec in reversed(SPECS.items())}


@pytest.mark.parametrize("name", [*ONE_OF_EACH.values(), "firth", "smooth", "cbind", "no predictors"])
def test_every_family_has_its_tables_charts_and_report(name):
    analysis = fitted(SPECS[name])
    for title, make in contents.table_makers(analysis).items():
        assert len(pd.read_csv(io.BytesIO(table_file(table := make(), "csv")))) == len(table) > 0, title
    blocks = build_report(analysis).blocks
    headings = [block.text for block in blocks if isinstance(block, Heading) and block.level == 1]
    assert headings == ["Data", "Methods", "Results", "Verdict"]
    drawn = [chart for block in blocks if isinstance(block, Figure) for chart in block.charts]
    assert len(drawn) == len(contents.chart_makers(analysis).keys() - {"Pattern of gaps"})  # as so few rows have any
    assert b"<svg" in chart_file(drawn[0], "svg")
    text = repr([block for block in blocks if not isinstance(block, Figure)])
    assert not re.search(r"\b(nan|None|inf)\b", text)
    whole = next(block for block in blocks if isinstance(block, Grid) and "as a whole" in block.caption)
    assert ("AIC" in [row[0] for row in whole.rows]) == ("quasi" not in name)


class Page(HTMLParser):
    def __init__(self, content):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(content.decode())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_both_reports_say_the_same_show_names_as_typed_and_load_nothing():
    analysis = fitted(SPECS["poisson"])
    page, word = Page(report_file(analysis, "html")), report_file(analysis, "docx")
    for phrase in (*LEVELS, "<b>mine.csv has 260 rows", "Derive log dose", "Leave out rows 2 and 11", "by clinic"):
        assert phrase in page.text
        assert phrase in words(word)
    assert not page.tags & {"i", "script", "link", "a"}
    for source in page.sources:
        svg = ElementTree.fromstring(base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"), validate=True))
        assert not [node for node in svg.iter() if node.tag.endswith(("}i", "}script", "}image"))]
    assert (
        len(page.sources) == sum("media/" in name for name in zipfile.ZipFile(io.BytesIO(word)).namelist()) == 1 + 3 + 4
    )


@pytest.mark.parametrize("ending", ["html", "docx"])
def test_the_command_writes_a_report(tmp_path, ending):
    main(
        [
            "report",
            str(BEETLES),
            "--formula",
            DYING,
            "--family",
            "binomial",
            "-o",
            str(path := tmp_path / f"r.{ending}"),
        ]
    )
    text = Page(path.read_bytes()).text if ending == "html" else words(path.read_bytes())
    assert all(figure in text for figure in ("−60.72", "34.27", "2.91", "41.4"))  # R's glm on Bliss's beetles


@pytest.mark.parametrize(
    ("file", "formula", "output", "message"),
    [
        (BEETLES, "died ~ doze", "r.html", "Did you mean dose?"),
        ("absent.csv", "y ~ x", "r.html", "cannot be opened"),
        (BEETLES, "died ~ dose", "absent/r.html", "cannot be written"),
    ],
)
def test_the_command_fails_in_one_line(tmp_path, capsys, file, formula, output, message):
    with pytest.raises(SystemExit) as stopped:
        main(["report", str(file), "--formula", formula, "-o", str(tmp_path / output)])
    (line,) = capsys.readouterr().err.splitlines()
    assert stopped.value.code == 1
    assert message in line
    assert not list(tmp_path.iterdir())


def test_in_a_notebook_a_model_prints_its_summary_and_its_charts_display():
    model = glmcore.fit(DYING, glmcore.read_table(BEETLES), "binomial")
    assert re.search(r"dose +34\.270 +2\.912", str(model))
    for name in charts.__all__:
        assert "vegaEmbed" in getattr(charts, name)(model)._repr_mimebundle_()["text/html"]
    with pytest.raises(InputError, match="total is not a predictor"):
        charts.plot_curve(model, "total")


def test_latex_sets_greek_letters_and_says_when_it_cannot_set_a_script():
    latex = table_file(pd.DataFrame({"term": ["TNF-α", "CO₂"]}), "tex").decode()
    assert latex.isascii() and r"TNF-$\alpha$" in latex and "CO$_{2}$" in latex
    assert "LuaLaTeX" in table_file(pd.DataFrame({"term": ["血圧"]}), "tex").decode()


def test_a_wide_table_goes_on_in_tables_that_word_can_open():
    wide = pd.DataFrame(np.ones((2, 150)), pd.Index(["a", "b"], name="term")).add_prefix("g")
    tables = docx.Document(io.BytesIO(table_file(wide, "docx"))).tables
    headers = [[cell.text for cell in table.rows[0].cells] for table in tables]
    assert max(map(len, headers)) <= 63 and {header[0] for header in headers} == {"Term"}
    assert [name for header in headers for name in header[1:]] == list(wide.columns)


def report_words(example, spec, *steps):
    data = SourceData.of_example(example, starting_table(load_example(example)))
    return Page(report_file(FittedAnalysis.fit(data, spec, steps), "html")).text


def test_a_report_counts_rows_afresh_after_a_reshaping():
    steps = Filter("Girth > 10"), Lengthen((("size", ("Height", "Volume")),), "kind", ("height", "volume"))
    told = report_words("trees", ModelSpec("size ~ kind"), *steps)
    assert "After 3 were filtered out, the other 28 rows were reshaped into 56 rows. The model used them all." in told


def test_a_report_of_a_table_has_its_finding_and_its_mosaic():
    """In R, hair and eye colour have G² = 146.44 on 9 degrees of freedom."""
    told = report_words("hair_and_eyes", ModelSpec("Freq ~ Hair + Eye", "poisson"), Tabulate(("Hair", "Eye"), "Freq"))
    assert all(each in told for each in ("counted into 16 cells", "does not bear that out", "on 9 df", "A mosaic"))
    assert "G² = 146" in told and "filtered out" not in told


def test_a_report_calls_a_row_a_row():
    told = report_words("birthwt", ModelSpec("lwt ~ age", ranges=(Range("age", 20, 40),), without=("99",)))
    assert "row 99" in told and "other than 99" not in told
