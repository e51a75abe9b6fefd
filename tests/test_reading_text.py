"""Delimited text in the forms that people save it in."""

import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from glmcore.errors import InputError
from glmcore.reading import Reading, ReadOptions, read_bytes, read_table, stray_words

CLEAN = "site,dose,count\nCafé,1.5,3\nNone,-2.25,1500\nCafé,4,12\n"
TABLE = pd.DataFrame({"site": ["Café", "None", "Café"], "dose": [1.5, -2.25, 4.0], "count": [3, 1500, 12]})
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
FORMS = {
    "clean": CLEAN,
    "decimal commas": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "spaces and decimal commas": SEMICOLONS.replace(";", " "),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "padding": CLEAN.replace(",", " ,\xa0"),
    "quotes after spaces": CLEAN.replace(",1500", ', "1,500"'),
    "thousands commas": CLEAN.replace("1500", '"1,500"'),
    "thousands points": SEMICOLONS.replace("1500", "1.500"),
    "thousands spaces": SEMICOLONS.replace("1500", "1\u202f500"),
    "full-width digits": CLEAN.replace("1500", "１５００").replace("1.5", "１.５"),
    "percent": CLEAN.replace("1.5,", "1.5%,").replace("25,", "25%,").replace("4,", "4%,"),
    "real minus": CLEAN.replace("-", "−"),
    "separate accent": CLEAN.replace("é", "e\u0301", 1),
    "title": "Trial 4\n\n" + CLEAN,
    "title above spaces": "The fourth trial of all\n" + CLEAN.replace(",", " "),
    "padded title": "Trial 4,,\n,,\n" + CLEAN,
    "titles with commas": "Trial, 2020\nBy Ann, Bo\n" + SEMICOLONS,
    "export details": "Exported,2020\nBy,Ann\n" + CLEAN,
    "comments": "# a, b, c\n#\n" + CLEAN,
    "group names": "Where,What,\n" + CLEAN,
    "declared delimiter": "sep=;\n" + SEMICOLONS,
    "units": CLEAN.replace("count\n", "count\n,mg/l,\n"),
    "empty rows": CLEAN.replace("3\n", "3\n,,\n  \n") + ",,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing delimiter on the data": CLEAN.replace("\n", ",\n").replace("count,", "count"),
    "totals": CLEAN + "Total,3.25,1515\n",
    "footnote": CLEAN + "\nSource: field notes\n",
}


def read(text: str, **options) -> Reading:
    return read_bytes(text.encode(), "data.csv", ReadOptions(**options))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_table(form):
    reading = read(FORMS[form])
    pd.testing.assert_frame_equal(reading.table, TABLE)
    assert not reading.questions
    pd.testing.assert_frame_equal(read_bytes(FORMS[form].encode(), "data.csv", reading.used).table, TABLE)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(encoding, tmp_path):
    (tmp_path / "a.CSV").write_text(CLEAN, encoding)
    pd.testing.assert_frame_equal(read_table(tmp_path / "a.CSV"), TABLE)


def test_a_named_encoding_is_used():
    reading = read_bytes("город,n\nОмск,1\n".encode("cp1251"), "a.csv", ReadOptions(encoding="windows-1251"))
    assert reading.table["город"].tolist() == ["Омск"]


def test_guesses_are_reported_and_can_be_overridden():
    reading = read("Trial\n" + SEMICOLONS)
    assert reading.used == ReadOptions(encoding="utf_8", delimiter=";", header_row=2, units_row=False, decimal=",")
    assert reading.notes == ("Skipped 1 row above the table, starting with “Trial”.",)
    table = read_bytes(f"Trial\n{SEMICOLONS}".encode(), "a.csv", replace(reading.used, units_row=True)).table
    assert table["count"].tolist() == [1500, 12]


@pytest.mark.parametrize("word", ["", "NA", ".", "-", "#N/A", "#DIV/0!", "***", "n/a"])
def test_missing_numbers(word):
    np.testing.assert_array_equal(read(f"g,x\na,{word}\nb,2.5\nc,3\n").table["x"], [np.nan, 2.5, 3])


def test_kinds_of_column():
    table = read("sign,sex,won,lost,ratio\n+,F,TRUE,T,Inf\n-,F,FALSE,NA,-Inf\n+,NA,TRUE,F,1\n").table
    assert table.dtypes.astype(str).tolist() == ["str", "str", "bool", "boolean", "float64"]
    assert table["sign"].tolist() == ["+", "-", "+"]
    assert table["ratio"].tolist() == [np.inf, -np.inf, 1]


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [('g,x\na,"1,234"\nb,5\n', 1234, 1.234), ("g;x\na;1.234\nb;5\n", 1.234, 1234), ("x\n1,234\n5\n", 1234, 1.234)],
)
def test_an_ambiguous_number_is_asked_about(text, point, comma, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(text)
    assert [question.option for question in read(text).questions] == ["decimal"]
    with pytest.raises(InputError, match=r"In x, “1[,.]234”.*decimal"):
        read_table(path)
    assert read_table(path, decimal=".")["x"][0] == point
    assert read_table(path, decimal=",")["x"][0] == comma


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"x"\n1\n2\n', {"x": [1, 2]}),
        ("x\n1,5\n2\n3,25\n", {"x": [1.5, 2, 3.25]}),
        ("days absent\n1\n2\n", {"days absent": [1, 2]}),
        ("tree\nRed oak\nWhite pine\n", {"tree": ["Red oak", "White pine"]}),
        ("g,x\na,1.234\nb,2.345\n", {"g": ["a", "b"], "x": [1.234, 2.345]}),
        ("g,x\nA,n/d\nB,2\nC,3\n", {"g": ["A", "B", "C"], "x": ["n/d", "2", "3"]}),
        ("x,y\n1,2\n3,4\n\na,b\n5,6\n", {"x": ["1", "3", "a", "5"], "y": ["2", "4", "b", "6"]}),
        ("1,2\n3,4\n", {"V1": [1, 3], "V2": [2, 4]}),
        ("# x y\n1 2\n3 4\n", {"x": [1, 3], "y": [2, 4]}),
        ("#,y\n1,2\n3,4\n", {"#": [1, 3], "y": [2, 4]}),
        ("land,1990,1991\nA,1,2\nB,3,4\n", {"land": ["A", "B"], "1990": [1, 3], "1991": [2, 4]}),
        ("x,x,\n1,2,3\n", {"x": [1], "x.1": [2], "V3": [3]}),
        ('"a\nb",c\n"1\n2",3\n', {"a b": ["1\n2"], "c": [3]}),
        ("g,x\na;b,1\nc;d,2\n", {"g": ["a;b", "c;d"], "x": [1, 2]}),
    ],
)
def test_unusual_shapes(text, expected):
    assert read(text).table.to_dict("list") == expected


@pytest.mark.parametrize("text", ['"","x","y"\n"7",1,2\n"9",3,4\n', '"x" "y"\n"7" 1 2\n"9" 3 4\n', "x,y\n7,1,2\n9,3,4"])
def test_row_names_become_the_index(text):
    assert read(text).table.to_dict() == {"x": {7: 1, 9: 3}, "y": {7: 2, 9: 4}}


def test_stray_words_are_named_and_can_be_declared_missing():
    text = "g,x\na,dead\nb,2\na,3\nb,-999\na,5\n"
    reading = read(text)
    assert "“dead” (row 0)" in reading.notes[0]
    assert stray_words(reading.table["x"]).to_dict() == {0: "dead"}
    assert stray_words(reading.table["x"].astype("category")).to_dict() == {0: "dead"}
    assert stray_words(reading.table["g"]).empty
    assert read(text, missing=["dead", "-999"]).table["x"].dropna().tolist() == [2, 3, 5]


def test_a_fault_far_below_the_top_is_found():
    top = "x,y\n" + "1,2\n" * 2000
    assert read(top + "1.5\n").table.iloc[-1].fillna(0).tolist() == [1.5, 0]
    assert stray_words(read(top + "1,oops\n").table["y"]).to_dict() == {2000: "oops"}
    with pytest.raises(InputError, match=r"Line 2002 .* 3 cells"):
        read(top + "1,2,3\n")


def test_levels_that_look_alike_are_pointed_out():
    assert read("g,x\nSouth,1\nSOUTH,2\n").notes == ("Kept “South” and “SOUTH” as different levels in g.",)


def test_text_columns_keep_their_zeros():
    assert read("zip,n\n01234,1\n", text_columns=["zip"]).table["zip"].tolist() == ["01234"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        (" \n", "is empty"),
        ("x,y\n", "no rows"),
        ("x,y\n9,2,5\n3,4,5\n", "Line 2 .* 3 cells"),
        ("x,y\n1,5,2,5\n3,4,5,5\n", "Line 2 .* 4 cells"),
        ("x,y\n1,2\n1,2,5\n3,4\n", "Line 3 .* 3 cells"),
        ('x,y\n1,a\n2,"b\n3,c\n', "line 3 .* never closed"),
        ("<html>\n<table>", "web page"),
        ("\x00\x01\x02\x03" * 9, "not plain text"),
    ],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_a_path_that_is_not_there(tmp_path):
    with pytest.raises(InputError, match="cannot be opened"):
        read_table(tmp_path / "gone.csv")


def test_parsing_numbers_from_the_bytes_changes_no_reading(monkeypatch):
    draw = random.Random(5)
    usual = [["1", "20", "-3"], ["1.5", "0.25", "7"], ["1,5", "0,25", "7"], ["a", "b", "c d"], ["1.234", "2.500"]]
    odd = ["", "NA", " 4", "+5", "1e3", "1,234", "1.234", "nan", "-", "Total", "5%", '"6"', "007", "0x1F", "Inf"]

    def outcome(content):
        try:
            reading = read_bytes(content, "a.csv")
        except InputError as error:
            return str(error)
        return reading.table.to_csv(), list(reading.table.dtypes), reading.notes, reading.questions, reading.used

    for _ in range(60):
        columns = draw.choices(usual, k=3)
        rows = [[draw.choice(pool) for pool in columns] for _ in range(draw.choice([5, 250]))]
        for _ in range(draw.randint(0, 2)):
            rows[draw.choice([-1, draw.randrange(len(rows))])][draw.randrange(3)] = draw.choice(odd)
        content = "\n".join(map(";".join, [["p", "q", "r"], *rows])).encode()
        quick = outcome(content)
        with monkeypatch.context() as patch:
            patch.setattr("glmcore.reading.delimited._parse_numbers", lambda *_: None)
            assert outcome(content) == quick
