"""Workbooks, statistical packages' files and Parquet, and the limits on all of them."""

import datetime
import gzip
import io
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata
import xlwt

import glmcore
from glmcore.datasets import load_example
from glmcore.errors import InputError
from glmcore.limits import HOSTED
from glmcore.reading import ReadOptions, read_bytes, read_table

FILES = Path(__file__).with_name("files")
TABLE = pd.DataFrame({"site": ["a", "b", "a"], "dose": [1.234, np.nan, 4.0], "count": [3, 0, 12]})
ODS_CELL = '<table:table-cell {} office:value-type="float" office:value="2.5"/>'


def workbook(**sheets) -> bytes:
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def ods(rows: str) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        table = f'<table:table table:name="S">{rows}</table:table>'
        spaces = " ".join(f'xmlns:{each}="urn:{each}"' for each in ("office", "table", "text"))
        archive.writestr("content.xml", f"<office:document-content {spaces}>{table}</office:document-content>")
    return buffer.getvalue()


def ods_row(cells: str, repeats: int = 1) -> str:
    return f'<table:table-row table:number-rows-repeated="{repeats}">{cells}</table:table-row>'


WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
    "parquet": lambda table, path: table.to_parquet(path),
    "sav": pyreadstat.write_sav,
    "zsav": lambda table, path: pyreadstat.write_sav(table, path, compress=True),
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
    "rds": lambda table, path: rdata.write_rds(path, for_r(table)),
    "RData": lambda table, path: rdata.write_rda(path, {"trial": for_r(table)}, compression="xz"),
}


def for_r(table: pd.DataFrame) -> pd.DataFrame:
    plain = table.astype(dict.fromkeys(table.select_dtypes("str"), pd.StringDtype("python")))
    return plain.set_axis(pd.RangeIndex(1, len(table) + 1))


@pytest.fixture(params=WRITERS)
def saved(request, tmp_path):
    path = tmp_path / f"trial.{request.param}"
    WRITERS[request.param](TABLE, path)
    return path


def test_every_format_gives_the_same_table(saved):
    pd.testing.assert_frame_equal(read_table(saved), TABLE)


def test_options_apply_to_every_format(saved):
    table = read_table(saved, missing=["4", "b"], text_columns=["count"])
    assert table.count().tolist() == [2, 1, 3]
    assert table["count"].tolist() == ["3", "0", "12"]


@pytest.mark.parametrize(("limit", "most"), [("rows", 2), ("columns", 2), ("cells", 8), ("file_bytes", 10)])
def test_limits(saved, limit, most):
    with pytest.raises(InputError, match=f"{most} {limit.removeprefix('file_')}"):
        read_bytes(saved.read_bytes(), saved.name, limits=replace(HOSTED, **{limit: most}))


def test_a_file_cut_short_is_refused(saved):
    with pytest.raises(InputError, match=saved.name):
        read_bytes(saved.read_bytes()[:12], saved.name)


def test_a_colleagues_workbook():
    rows = [
        ["Trial 4"],
        [],
        [None, "day", "dose", "count", "won"],
        [None, None, "(mg)"],
        [None, datetime.date(2024, 1, 2), 1.234, 3, True],
        [],
        [None, datetime.date(2024, 1, 3), "2,5", "#N/A", False],
    ]
    content = workbook(Notes=[["Ask Ann"]], Data=rows, Other=[["z"], [1]])
    reading = read_bytes(content, "trial.xlsx")
    expected = {
        "day": pd.date_range("2024-01-02", periods=2),
        "dose": [1.234, 2.5],
        "count": [3, np.nan],
        "won": [True, False],
    }
    pd.testing.assert_frame_equal(reading.table, pd.DataFrame(expected))
    assert reading.sheets == ("Notes", "Data", "Other")
    assert reading.used == ReadOptions(sheet="Data", header_row=3, units_row=True, decimal=",")
    assert read_bytes(content, "trial.xlsx", ReadOptions(sheet="Other")).table.to_dict("list") == {"z": [1]}
    with pytest.raises(InputError, match="Notes, Data or Other"):
        read_bytes(content, "trial.xlsx", ReadOptions(sheet="Gone"))


def test_ods_padding_is_not_counted():
    header = '<table:table-cell office:value-type="string"><text:p>x</text:p></table:table-cell>'
    padding = '<table:table-cell table:number-columns-repeated="16000"/>'
    content = ods(ods_row(header + padding) + ods_row(ODS_CELL.format(""), 2) + ods_row(padding, 1_048_000))
    assert read_bytes(content, "a.ods", limits=HOSTED).table.to_dict("list") == {"x": [2.5, 2.5]}


def test_merged_cells_fill_their_rows_and_hidden_ones_are_noted():
    book = openpyxl.load_workbook(
        io.BytesIO(workbook(S=[["site", "x", "y"], *(["ab"[i // 3], i, 1] for i in range(6))]))
    )
    sheet = book["S"]
    sheet.merge_cells("A2:A4")
    sheet.merge_cells("A5:A7")
    sheet.row_dimensions[3].hidden = sheet.column_dimensions["C"].hidden = True
    book.save(xlsx := io.BytesIO())
    old = (book := xlwt.Workbook()).add_sheet("S")
    for row, cells in enumerate([["site", "x", "y"], *([None, i, 1] for i in range(6))]):
        for place, cell in list(enumerate(cells))[bool(row) :]:
            old.write(row, place, cell)
    old.write_merge(1, 3, 0, 0, "a")
    old.write_merge(4, 6, 0, 0, "b")
    old.row(2).hidden = old.col(2).hidden = True
    book.save(xls := io.BytesIO())
    word = '<table:table-cell {} office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = ['<table:table-column table:number-columns-repeated="2"/><table:table-column table:visibility="collapse"/>']
    rows += [ods_row("".join(word.format("", name) for name in ("site", "x", "y")))]
    for i in range(6):
        first = "<table:covered-table-cell/>" if i % 3 else word.format('table:number-rows-spanned="3"', "ab"[i // 3])
        row = ods_row(first + word.format("", i) + word.format("", 1))
        rows.append(row.replace("<table:table-row", '<table:table-row table:visibility="filter"') if i == 1 else row)
    for name, content in {"a.xlsx": xlsx.getvalue(), "a.xls": xls.getvalue(), "a.ods": ods("".join(rows))}.items():
        reading = read_bytes(content, name)
        assert reading.table.to_dict("list") == {"site": [*"aaabbb"], "x": [*range(6)], "y": [1] * 6}, name
        assert reading.notes[1:] == (
            "Read 1 row that the sheet hides or filters out, on line 3 of the sheet.",
            "Read columns that the sheet hides: y.",
        ), name


def test_a_workbook_without_an_xl_folder():
    usual = zipfile.ZipFile(io.BytesIO(workbook(S=[["x", "y"], [1, 2]])))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as flat:
        for name in usual.namelist():
            flat.writestr(name.removeprefix("xl/"), usual.read(name).replace(b'"/xl/', b'"/').replace(b'"xl/', b'"'))
    assert read_bytes(file.getvalue(), "a.xlsx").table.to_dict("list") == {"x": [1], "y": [2]}


@pytest.mark.parametrize("suffix", ["rds", "sav"])
def test_missing_codes_labels_and_times_from_haven(suffix):
    table = read_table(FILES / f"labelled.{suffix}").astype(object).fillna("-")
    assert table["age"].tolist() == [31, "-", 45, "-"]
    assert table["pain"].tolist() == ["low", "high", "-", "low"]
    assert table["sex"].tolist() == ["Male", "Female", "-", "Male"]
    assert table["code"].tolist() == ["a", "-", "b", "-"]
    assert table["took"].tolist() == [3600, 25 * 3600, "-", 49.5 * 3600]
    assert table["day"][0] == pd.Timestamp("2024-03-05")
    assert str(table["at"][1]) == "2024-03-31 03:30:00" + "+02:00" * (suffix == "rds")


def test_a_workbooks_durations_are_seconds():
    rows = [["g", "took"], ["a", datetime.timedelta(hours=1)], ["b", datetime.timedelta(hours=49.5)]]
    assert read_bytes(workbook(S=rows), "a.xlsx").table["took"].tolist() == [3600, 49.5 * 3600]


def test_text_named_xls():
    assert read_bytes(b"x\ty\n1\t2\n", "export.xls").table.to_dict("list") == {"x": [1], "y": [2]}


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels(suffix, tmp_path):
    labels = {"pain": {1: "None", 2: "Mild", 3: "Bad"}, "age": {99: "Refused"}}
    table = pd.DataFrame({"pain": [3, 1, np.nan], "age": [20, 99, 41]})
    WRITERS[suffix](table, path := tmp_path / f"a.{suffix}", variable_value_labels=labels)
    reading = read_bytes(path.read_bytes(), path.name)
    assert reading.table["pain"].cat.categories.tolist() == ["None", "Mild", "Bad"]
    assert reading.table["pain"].cat.codes.tolist() == [2, 0, -1]
    assert reading.table["age"].tolist() == [20, 99, 41]
    assert "99 is “Refused”" in reading.notes[0]


@pytest.mark.parametrize("suffix", ["rds", "parquet"])
def test_factors_keep_their_order(suffix, tmp_path):
    table = pd.DataFrame({"size": pd.Categorical(["Low", None, "High"], ["Low", "High"])})
    WRITERS[suffix](table, path := tmp_path / f"a.{suffix}")
    pd.testing.assert_frame_equal(read_table(path), table)


def test_choosing_an_r_object(tmp_path):
    rdata.write_rda(path := tmp_path / "a.rda", {"n": 1, "all": for_r(TABLE), "few": for_r(TABLE[:1])})
    assert read_bytes(path.read_bytes(), path.name).sheets == ("all", "few")
    assert len(read_table(path, sheet="few")) == 1


def test_small_files_that_unpack_to_a_lot(tmp_path):
    repeated = pd.DataFrame({"x": pd.Categorical.from_codes([0] * 20_000, ["x" * 20_000])})
    large = {
        "corners.xlsx": workbook(S=[{"A": 1}, *[[]] * 9_000, {"ALL": 1}]),
        "repeats.ods": ods(ods_row(ODS_CELL.format('table:number-columns-repeated="1000"'), 900_000)),
        "far_corner.xlsx": workbook(S=[{"A": 1}, *[[]] * 90_000, {"XFD": 1}]),
        "zeros.rds": gzip.compress(bytes(10_000_000)) * 500,
        "repeats.parquet": repeated.to_parquet(),
    }
    for name, content in large.items():
        with pytest.raises(InputError, match="limit"):
            read_bytes(content, name, limits=HOSTED)


@pytest.mark.parametrize("form", ["plain.csv", "french.csv", "unicode.txt", "plain.xlsx", "titled.xlsx"])
def test_one_model_has_the_same_coefficients_in_every_form(form, tmp_path):
    table = load_example("stackloss").reset_index(drop=True).div(8).assign(côté=["né", "None", "ça"] * 7)
    path = tmp_path / form
    {
        "plain.csv": lambda: table.to_csv(path, index=False),
        "french.csv": lambda: table.to_csv(path, sep=";", decimal=",", encoding="cp1252"),
        "unicode.txt": lambda: table.to_csv(path, sep="\t", encoding="utf-16", lineterminator="\r\n", index=False),
        "plain.xlsx": lambda: table.to_excel(path, index=False),
        "titled.xlsx": lambda: table.to_excel(path, index=False, startrow=3, startcol=1),
    }[form]()
    formula = f"{table.columns[3]} ~ {table.columns[0]} + côté"
    ours, clean = (glmcore.coefficients(glmcore.fit(formula, each)) for each in (glmcore.read_table(path), table))
    pd.testing.assert_frame_equal(ours, clean)
