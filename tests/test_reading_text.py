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
KEYS = ",".join(f'"{{""ImportId"":""QID{i}""}}"' for i in range(3)) + "\n"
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
    "a total by another name": CLEAN + "All sites,3.25,1515\n",
    "a total that was never worked out": CLEAN + "\nTotal,,\n",
    "a total on top": CLEAN.replace("count\n", "count\nTotal,3.25,1515\n"),
    "several summaries": CLEAN + "\nMean,1.08,505\nSD,3.15,861.7\nn,3,3\n",
    "summaries by other names": CLEAN + "Summe,3.25,1515\nSchnitt,1.08,505\nStreuung,3.15,861.7\n",
    "a mean with its spread": CLEAN + "Mean,1.1 ± 3.1,505 ± 862\n",
    "a key below": CLEAN + "\nKey\nN,north side\nPrinted,2024-03-05\n",
    "summaries and notes": CLEAN + "Sum,,1515\nMax,4,1500\n\nchecked twice\nExported:,2024-03-05\n",
    "a sentence below": CLEAN + "All plots were weeded in May\n",
    "scattered notes": CLEAN + "Some,,\n,words,\n,,below\n",
    "whole lines in quotes": "".join(f'"{line}"\r\n' for line in SEMICOLONS.splitlines()),
    "one line in quotes": CLEAN.replace("None,-2.25,1500", '"None,-2.25,""1,500"""'),
    "a survey's questions": CLEAN.replace("count\n", 'count\nWhere?,"How much, in mg?",How many?\n' + KEYS),
    "two rows of labels": CLEAN.replace("count\n", "count\nPlace,Dose given,Aphids\n,(mg),(n)\n"),
    "a loss in brackets": CLEAN.replace("-2.25", "($2.25)"),
    "full-width signs": CLEAN.replace("-2.25", "－２．２５"),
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


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1250", "miasto wysokość Łódź Kraków Gdańsk"),
        ("cp1251", "город высота Омск Тверь Уфа"),
        ("cp1253", "πόλη ύψος Αθήνα Πάτρα Βόλος"),
        ("cp1252", "région hauteur Isère Rhône Hérault"),
        ("gbk", "地点 高度 北部 南部 东部"),
    ],
)
def test_a_guessed_encoding_is_shown(encoding, words):
    place, height, *places = words.split()
    table = pd.DataFrame({place: places * 4, height: range(12)})
    reading = read_bytes(table.to_csv(sep=";", index=False).encode(encoding), "a.csv")
    pd.testing.assert_frame_equal(reading.table, table)
    assert reading.notes[0].startswith("Guessed the encoding as")


def test_an_accent_far_below_the_top_is_seen():
    assert read("g,x\n" + "abc,1.5\n" * 150_000 + "Café,2\n").table["g"].iloc[-1] == "Café"


def test_a_named_encoding_is_used():
    reading = read_bytes("город,n\nОмск,1\n".encode("cp1251"), "a.csv", ReadOptions(encoding="windows-1251"))
    assert reading.table["город"].tolist() == ["Омск"]


def test_guesses_are_reported_and_can_be_overridden():
    reading = read("Trial\n" + SEMICOLONS)
    assert reading.used == ReadOptions(encoding="utf-8", delimiter=";", header_row=2, units_row=False, decimal=",")
    assert reading.notes == ("Skipped 1 line above the table, starting with “Trial”.",)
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
        ('name\n"Smith, Ann"\n"Jones, Bo"\n', {"name": ["Smith, Ann", "Jones, Bo"]}),
        (
            "comment\nIt was a good day out.\nI would go there again.\n",
            {"comment": ["It was a good day out.", "I would go there again."]},
        ),
        ("step,x\n(1),1\n(2),2\n", {"step": ["(1)", "(2)"], "x": [1, 2]}),
        ('pets,x\n"1,2",0.5\n3,1.5\n', {"pets": ["1,2", "3"], "x": [0.5, 1.5]}),
        ('w,x\n"2,2",0.5\n"0,5",1.5\n', {"w": [2.2, 0.5], "x": [0.5, 1.5]}),
        ("w;x\n1,2;1\n3;2\n", {"w": [1.2, 3], "x": [1, 2]}),
        ("g,x\na;b,1\nc;d,2\n", {"g": ["a;b", "c;d"], "x": [1, 2]}),
    ],
)
def test_unusual_shapes(text, expected):
    assert read(text).table.to_dict("list") == expected


@pytest.mark.parametrize("text", ['"","x","y"\n"7",1,2\n"9",3,4\n', '"x" "y"\n"7" 1 2\n"9" 3 4\n', "x,y\n7,1,2\n9,3,4"])
def test_row_names_become_the_index(text):
    assert read(text).table.to_dict() == {"x": {7: 1, 9: 3}, "y": {7: 2, 9: 4}}


def test_answers_that_could_be_decimals_are_asked_about():
    text = 'pets,n\n"1,2",4\n3,5\n'
    assert [question.option for question in read(text).questions] == ["decimal"]
    assert read(text, decimal=".").table["pets"].tolist() == ["1,2", "3"]
    assert read(text, decimal=",").table["pets"].tolist() == [1.2, 3]


@pytest.mark.parametrize("below", ["Whole farm,157.5,54", ",157.5,54", "Total,,54", "Mean,26.3,9"])
def test_a_summary_that_skips_missing_codes_is_no_row(below):
    rows = "".join(f"p{i},{25 + i / 2},{4 + 2 * i}\n" for i in range(6))
    assert read(f"plot,height,n\n{rows}p7,-999,-999\n{below}\n").table["plot"].iloc[-1] == "p7"


def test_rows_added_under_a_total_stay():
    assert read("plot,n\na,11\nb,5\nc,8\nTotal,24\nd,70\n").table["plot"].tolist() == [*"abcd"]


def test_subtotals_are_no_rows():
    reading = read("site,n\nA,1\nA,5\nA Total,6\nB,2\nB,7\nB Total,9\nGrand Total,15\n")
    assert reading.table.to_dict("list") == {"site": [*"AABB"], "n": [1, 5, 2, 7]}
    assert reading.notes == ("Skipped 3 summary rows: “A Total”, “B Total” and “Grand Total”.",)


@pytest.mark.parametrize(
    "text",
    [
        "state,n\nND,2\nNE,4\nNY,6\nSD,2\n",  # whose standard deviation is 2
        "name,age\nAnn,30\nBo,41\nMax,41\n",
        "rating,n\nPoor,2\nGood,4\nAverage,3\n",
        "g,dose\na,10\nb,10\nc,20\nd,40\ne,80\nf,160\n",
        "run,x,y\na,-1,-1\nb,1,-1\nc,-1,1\nd,1,1\ncentre,0,0\n",
        "g,x,y\na,1,2\nb,2,5\nc,4,1\nd,,\n",
        "g,x,y\na,1,2\nb,2,5\na,4,1\n\nb,,\n",
        "part,n\nknee,1\nTotal,5\nhip,2\nTotal,8\n",
    ],
)
def test_a_last_row_that_only_resembles_a_summary_stays(text):
    assert len(read(text).table) == len(text.split()) - 1


def test_a_clean_file_keeps_every_row():
    draw = np.random.default_rng(3)
    for _ in range(150):
        n = draw.integers(3, 25)
        columns = {
            "label": [f"p{i}" for i in range(n)],
            "group": draw.choice(["N", "SD", "All", "Max", "low"], n),
            "count": draw.poisson(draw.choice([0.3, 2, 30]), n),
            "skewed": np.sort(draw.lognormal(1, 2, n).round(1)),
            "yes": draw.integers(0, 2, n),
            "gappy": np.where(draw.random(n) < 0.3, np.nan, draw.integers(1, 9, n)),
        }
        table = pd.DataFrame(columns)[
            sorted(draw.choice(list(columns), draw.integers(2, 5), False), key=[*columns].index)
        ]
        assert len(read(table.to_csv(index=False)).table) == n, table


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
        ("Dear Ann,\n\nThe counts are in the other file.\nI will send it tomorrow.\n\nBest wishes\n", "prose"),
        ("Hi Bo, here are the 3 files we spoke of.\nSadly, one is late.\nAs ever, it rained on us all day.\n", "prose"),
        ("Minutes of the meeting\nWe met at 10 and left at 12.\n", "prose"),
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


def test_random_cells_give_a_table_or_a_message_of_our_own():
    draw = random.Random(8)
    cells = ["1", "20", "2.5", "1,2", "(3)", "", "", "NA", "a", "Total", "Mean", "n", "SD", "1e999", "-999", "Note: x"]
    cells += ["2024-03-05", "3/4/24", "５", '"', '""', "It is a day.", "±", "\n", "0", "Inf", "é"]
    for _ in range(80):
        width, mark = draw.randint(1, 4), draw.choice(",;\t ")
        pools = [draw.choices(cells, k=3) for _ in range(width)]
        rows = [[draw.choice(pool) for pool in pools] for _ in range(draw.randint(0, 9))]
        rows += [draw.choices(cells, k=draw.randint(0, width)) for _ in range(draw.randint(0, 3))]
        text = "\n".join(mark.join(row) for row in [["day", *"xyz"][:width], *rows])
        try:
            read(text)
        except InputError as error:
            assert "damaged" not in str(error), (text, error)
