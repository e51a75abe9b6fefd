"""What a lesson's author probably did not mean is pointed out, and the lesson still opens."""

import pytest
from driving import ROOT
from reading_lessons import opened, words

from glmcore.errors import InputError
from glmcore.lessons.lesson import PARTS
from glmcore.lessons.settings import SETTINGS
from glmcore.lessons.spelling import edit_distance
from glmcore.ui.teaching.open_lesson import Slide

HEAD = "# T\nmodel m: Volume ~ Girth; data = trees\n## S\nuse: m\n"  # the next line is the fifth
TABLE = "| a | b |\n|---|---|\n| 1 | 2 |\n"


def slips(text):
    return " ".join(map(str, opened(text).slips()))


@pytest.mark.parametrize(
    ("text", "line", "hint"),
    [
        *[
            (f"{HEAD}{label} 42", 5, "'Answer:'")
            for label in ("Answr:", "**Anwser:**", "Answer;", "Answer -", "Solution:")
        ],
        (HEAD + "Some words.\nanswer: 42", 6, "'Answer:'"),
        (HEAD + "Tyr: the slider.", 5, "'Try:'"),
        (HEAD + "Prediction: what next?", 5, "'Predict:'"),
        *[(HEAD + line, 5, "'show:'") for line in ("show curve", "show = curve", "Show; curve")],
        (HEAD + "Some words\nUze: m", 6, "'use:'"),
        *[
            (f"# T\n{line}\n## S", 2, "'version: 3'")
            for line in ("verison: 2", "version 2", "Version: two", "version = 2")
        ],
        ("# T\nmodle m: y ~ x; data = own\n## S", 2, "a model"),
        ("# T\nversion: 3\nstduy trees: effects = Girth\n## S", 3, "a study"),
        ("# T\nstudy trees: effects = Girth\n## S", 2, "needs 'version: 3'"),
        ("# T\nAnswer: 42\n## S", 2, "inside a step"),
        *[(HEAD + line, 5, "a choice") for line in ("- [] a", "-[x] a", "* [x] a", "1. [ ] a", "- (x) a")],
        (HEAD + "### Next", 5, "a step's title"),
        (HEAD + "## With {n} rows", 5, "braces"),
        (HEAD + "show: curve\n" + TABLE, 6, "leaves out this table"),
        (HEAD + TABLE + "\n" + TABLE, 9, "one table"),
        (HEAD + TABLE + "| 3 |", 5, "number of cells"),
        (HEAD + "a | b\n---|---\n1 | 2", 6, "a table"),
        (HEAD + "Answer: a\n\n" + TABLE, 7, "before the answer"),
        (HEAD + "- [x] a\n- [ ] a\n\nAnswer: a", 3, "all different"),
        *[(f"{HEAD}{{{name} Girth}}", 5, "not logs of ratios") for name in ("ratio", "ratio_low", "doubling")],
        (HEAD + "model n: log10(Volume) ~ Girth\n{n.ratio Girth}", 6, "not logs of ratios"),
        (HEAD + "model n: I(Volume > 30) ~ Height; family = binomial; link = probit\n{n.ratio Height}", 6, "not logs"),
        (HEAD + "## R\nmodel n: Volume ~ Girth; link = log\nuse: n, m\nshow: curve\n{ratio Girth}", 9, "of model m"),
        (HEAD + "## R\nmodel n: Volume ~ Height\nuse: m, n\nshow: curve\n{coef Girth}", 7, "under the button of n"),
        (HEAD + "{odds}", 5, "a probability"),
        (HEAD + "{theta}", 5, "a dash"),
        (HEAD + "draw: skip from 0 to 40 at 0\n{n}", 5, "when skip reaches 40"),
    ],
)
def test_a_slip_is_named_with_its_line_and_the_lesson_opens(text, line, hint):
    (slip,) = opened(text).slips()
    assert slip.line == line and hint in slip.message


def test_no_misspelt_key_passes_in_silence():
    for key in (*SETTINGS, *PARTS):
        for typed in {key[:-1], key[1:], key + key[-1], key[1] + key[0] + key[2:], key[0] + "q" + key[2:]}:
            for line in (f"Words.\n{typed}: 1", f"{typed.capitalize()}: 1") if len(typed) > 1 else ():
                try:
                    assert slips(HEAD + line), line
                except InputError as error:
                    assert str(error).startswith("Line ")


def test_plain_prose_and_sound_ratios_are_no_slips():
    prose = (
        "Note: this is prose.\n\nTry the slider, and\nshow that it works.\n\nAt 5 it is\nlevel with the rest\n\nx = 3"
    )
    ratios = "model n: log(Volume) ~ Girth\nmodel o: Volume ~ Girth; link = log\n{n.ratio Girth} {o.doubling Girth}\n\n"
    assert slips(HEAD + ratios + prose) == ""
    assert [slips(path.read_text("utf-8")) for path in (ROOT / "tests" / "kept").glob("*.md")] == ["", ""]


def test_a_lesson_with_slips_is_whole():
    deck = opened(f"{HEAD}show: curve\n{TABLE}\nAnswr: {{ratio Girth}}")
    assert deck.lesson.steps[0].show == ["curve", "table"] and words(deck) == "Answr: 159 a b 1 2"  # exp(5.0659)


def test_an_error_names_the_slip_that_caused_it():
    with pytest.raises(InputError, match=r"^Line 3: .* Line 7: 'Answr: b' .* 'Answer:'"):
        opened(HEAD + "Predict: a?\n\nAnswr: b")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Do this\n1. one\nand more\n2) two\n\nEnd",
            [(None, "Do this"), (1, "one and more"), (2, "two"), (None, "End")],
        ),
        ("3. one\n\n3. two", [(3, "one"), (4, "two")]),
        ("* one\n* two", [(None, "one"), (None, "two")]),
        ("It runs from 0 to\n1. Then it stops.", [(None, "It runs from 0 to 1. Then it stops.")]),
        ("It is a\n+ b\n+ c\n* d", [(None, "It is a + b + c * d")]),
    ],
)
def test_a_list_is_told_from_a_wrapped_sentence(text, expected):
    slide = Slide(deck := opened(HEAD + text), deck.lesson.steps[0])
    assert [(each.number, slide.plain(each.text)) for each in slide.step.paragraphs] == expected


def test_a_list_stays_in_the_box_that_it_follows():
    slide = Slide(deck := opened(HEAD + "Try:\n1. one\n2. two"), deck.lesson.steps[0])
    assert not slide.step.paragraphs and 'data-number="2."' in slide.paragraphs_html(slide.step.task, set())[2]


def test_edit_distance():
    pairs = [("kitten", "sitting"), ("verison", "version"), ("ca", "abc"), ("", "ab")]
    assert [edit_distance(*pair) for pair in pairs] == [3, 1, 3, 2]
