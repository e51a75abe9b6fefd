"""The format of a lesson file."""

import contextlib
import random
import re
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reading_lessons import TEMPLATE, opened, words

from glmcore.errors import InputError
from glmcore.lessons import glossary
from glmcore.lessons.model_lines import OPTIONS, READERS
from glmcore.lessons.parser import read_lesson
from glmcore.models.model import ModelSpec
from glmcore.models.spec import Range
from glmcore.ui.session.table_cache import Source
from glmcore.ui.teaching.open_lesson import OpenLesson, Slide

HEAD = "# Title\nmodel m: cbind(died, total - died) ~ dose; data = beetles; family = binomial\n## Step\nuse: m\n"
# The fit is marks = 1 + 2 hours, and 10 more in the evening. The step's next line is the twelfth.
CLASSES = """# Title
```table classes
group,hours,marks
day,0,1
day,2,5
evening,1,14
evening,1,12
```
model m: marks ~ hours + group; data = classes
## Step
use: m
"""
VERSION_1 = (Path(__file__).parent / "kept" / "version1.md").read_text("utf-8")


def told(text, own=None):
    return words(opened(text, own), own=own)


def test_a_version_1_file_reads_as_it_did():
    # The clustered error is sandwich's vcovCL(type = "HC0"), and the mean is of race 3, whose level is named 2.
    said = told(VERSION_1)
    for kept in (
        "Use: the slider",
        "that is 4.40, and by day 9.52. Read it with care: the line gives 5.00.",
        "Example: hours",
        "error is 0.195",
        "mean is 2,805",
        "3 more hours multiply the marks? 1.46",
    ):
        assert kept in said
    # clubSandwich's CR2, and the mean of race 2, which is the second level.
    assert "error is 0.223, and the third race's mean is 2,720" in told(VERSION_1.replace("\n", "\nversion: 2\n", 1))


def test_every_option_of_a_model_can_be_read():
    assert {*OPTIONS, "formula"} == {field.name for field in fields(ModelSpec)}
    assert [name for name, kind in OPTIONS.items() if kind not in READERS] == []
    line = (
        "y ~ s(x, by = g); data = own; family = tweedie; power = 1.5; weights = `w; 2`; weighting = frequency; "
        "ranges = x from −1 to 9, `a, b` from 0 to 1; without = 3, Ohio; smoothness = s(x, z) at 2.5; quadrature = 7"
    )
    assert read_lesson(f"# T\nmodel m: {line}\n## S".encode()).models["m"].spec == ModelSpec(
        "y ~ s(x, by = g)",
        "tweedie",
        weights="w; 2",
        ranges=(Range("a, b", 0, 1), Range("x", -1, 9)),
        without=("3", "Ohio"),
        power=1.5,
        smoothness=(("s(x, z)", 2.5),),
        weighting="frequency",
        quadrature=7,
    )


def test_ranges_and_rows_left_out_reach_the_fit_together_with_a_drawn_row():
    text = "# T\nmodel m: died ~ dose; data = beetles; ranges = dose from 1.7 to 2; without = 8\n## S\nuse: m\n"
    assert told(text + "{n}") == "6" and told(text + "draw: without from 2 to 7 at 2\n{n}") == "5"


@pytest.mark.parametrize(
    "settings",
    [
        "show: curve\nslide: hours from 0 to 20 at 8\nat: group = evening",
        "Show: curve\nSlide: hours from 0 to 20 at 8\nAT : group = evening",
        'show: curve\nslide: `hours` from 0 to 20 at 8\nat: `group` = "evening"\nalong: `hours`\nby: `group`',
        "draw: h from 8 to 9 at 8\nat: hours = h, group = evening",
    ],
)
def test_a_setting_reaches_the_fit_however_it_is_written(settings):
    assert told(f"{CLASSES}{settings}\n\n{{predict}} and {{predict; `hours` = 20; group = `day`}}") == "27.0 and 41.0"


def test_any_column_can_be_named():
    rng = np.random.default_rng(0)
    names = ["time at work", "a, b", "size", "digits", "skip"]
    table = pd.DataFrame(rng.normal(size=(12, 5)), columns=names)
    table["y"] = table @ [1, 10, 100, 1000, 10000] + 1e-6 * rng.normal(size=12)
    text = (
        "# T\nmodel m: y ~ .; data = own\n## S\nuse: m\nshow: curve\nat: `a, b` = 2\n"
        "slide: `time at work` from 0 to 9 at 1, skip from 0 to 9 at 5\n\n"
        "{predict; size=3; `digits`=4; decimals=0} {coef time at work} {coef `a, b`} {value `a, b`} {n}"
    )
    assert told(text, Source("mine", table)) == "54,321 1.00 10.0 2 12"


def test_a_misspelt_name_is_found_before_its_data_is_open():
    with pytest.raises(InputError, match=r"Line 5: .*Did you mean hours"):
        read_lesson(b"# T\nmodel m: marks ~ hours; data = own\n## S\nuse: m\nat: Hours = 2\n{predict}")


def test_a_mixed_model_has_its_own_values():
    # lme4's VarCorr, confint and predict; a new person's interval is from its covariances, on 17 df.
    head = "# T\n## S\nmodel m: Reaction ~ Days + (Days | Subject); data = sleepstudy\nat: Days = 7\n"
    spreads = "{sd Subject} {sd Days|Subject} {sd_low Days|Subject} {cor Days|Subject} {sigma} {df Days}"
    means = "{predict} {predict; Subject=308} {predict_low; Subject=new} {predict; Subject=average}"
    assert told(f"{head}{spreads} {means}") == "24.7 5.92 3.80 0.07 25.6 17 325 391 217 325"
    for slip in ("{predict; Subject=380}", "{predict; subject=308}", "{predict} {sd Subjects}"):
        with pytest.raises(InputError, match=r"Line 5: .*(Did you mean|Choose)"):
            opened(head + slip)


def test_a_simulation_can_share_a_draw_within_groups():
    block = "```simulate s rows=6 seed=1\ng = ceiling(row / 2)\nu = shared(normal(10 * g, 1), g)\n```"
    table = read_lesson(f"# T\n{block}\n## S".encode()).tables["s"]
    assert table["g"].tolist() == [1, 1, 2, 2, 3, 3] and table["u"].nunique() == 3
    assert (table["u"] / 10).round().equals(table["g"])


def test_a_step_has_its_own_level():
    # R's confint and predict, at level 0.9.
    text = "# T\n## S\nmodel m: Volume ~ Girth; data = trees\nlevel: 90%\n{low Girth} {predict_high; Girth=10}"
    assert told(text) == "4.65 15.6"


@pytest.mark.parametrize("label", ["Answer: ", "answer: ", "ANSWER:", "**Answer:** ", "Answer:\n"])
def test_all_that_follows_an_answer_waits_with_it(label):
    step = opened(f"{HEAD}Seen.\n\nPredict: what?\n\n{label}one\n\ntwo\n- three\n\nTry: four\n\nfive").lesson.steps[0]
    said = [
        ["".join(span.content for span in each.text).strip() for each in part]
        for part in (step.paragraphs, step.answer, step.task)
    ]
    assert said == [["Seen."], ["one", "two", "three"], ["four", "five"]]


@pytest.mark.parametrize("source", [TEMPLATE.decode(), VERSION_1], ids=["template", "version 1"])
def test_a_damaged_file_opens_and_works_or_names_a_line(source):
    rng, pieces, worked = random.Random(1), re.findall(r"\w+|\W", source), 0
    for _ in range(150):
        damaged = list(pieces)
        for _ in range(2):
            damaged[rng.randrange(len(damaged))] = rng.choice(["", "\n", "0", "-1", "nan", "1e400", "`", '"', *pieces])
        try:
            deck = opened("".join(damaged))
        except InputError as error:
            assert re.match(r"Line \d+: ", str(error))
        else:
            worked += bool(words(deck))
    assert 15 < worked < 135


def test_no_slip_in_a_name_goes_unnoticed():
    settings = (
        "show: curves\nslide: hours from 0 to 20 at 8\nat: group = evening\nalong: hours\nby: group\ntruth: hours\n"
    )
    body = (
        settings
        + "expect: {ratio hours; per=2}\n\nAnswer: {predict; hours=2; digits=4; percent} {value hours} {gap group}"
    )
    assert told(CLASSES + body)
    for word in re.finditer(r"[a-z]{4,}", body.replace("Answer", "A     ")):
        for slip in (word[0][:-1], word[0] + word[0][-1], word[0][1] + word[0][0] + word[0][2:]):
            if slip not in ("curve", word[0]):
                with contextlib.suppress(InputError):
                    opened(CLASSES + body[: word.start()] + slip + body[word.end() :])
                    pytest.fail(f"{slip} passed for {word[0]}")


def test_numbers_follow_the_data():
    text = "# T\nmodel m: y ~ x; data = own\n## S\nuse: m\n{coef x; decimals=1} and {predict; x=10; decimals=0}"
    for slope, expected in ((2, "2.0 and 21"), (-3, "−3.0 and −29")):
        table = pd.DataFrame({"x": [0, 1, 2], "y": [2, slope - 1, 2 * slope + 2]})
        assert told(text, Source("mine", table)) == expected
    with pytest.raises(InputError, match=r"Line 2: .* own data"):
        told(text)


@pytest.mark.parametrize(
    ("text", "line", "complaint"),
    [
        ("Hello", 1, "title"),
        ("# T\n\nwords", 1, "no steps"),
        (HEAD + "shwo: curve", 5, "no setting called 'shwo'"),
        (HEAD + "show: pie", 5, "no picture called 'pie'"),
        (HEAD.replace("use: m", "use: other"), 4, "no model called 'other'"),
        (HEAD + "\nA {devience}", 6, "no value called 'devience'"),
        (HEAD + "\nOne line\nand {coef dos}", 7, "no coefficient called 'dos'"),
        (HEAD + "{predict; dose=high}", 5, "not a number"),
        (HEAD + "{predict; does=1}", 5, "no predictor called 'does'"),
        (HEAD + "{test other}", 5, "no model called 'other'"),
        (HEAD + "{test m}", 5, "cannot be tested"),
        (CLASSES + "show: curve\nslide: Hours from 0 to 20 at 8", 13, "Did you mean hours?"),
        (CLASSES + "show: curve\nslide: Hours from 0 to 20 at 8\n{value Hours} gives {predict}", 13, "uses 'Hours'"),
        (CLASSES + "at: grup = evening\n{predict}", 12, "Did you mean group?"),
        (CLASSES + "at: group = evenng\n\n{predict}", 12, "Did you mean evening?"),
        (CLASSES + "at: hours = many\n\n{predict}", 12, "not a number"),
        (CLASSES + "at: group = evening\n{mean}", 12, "Nothing in this step changes with group"),
        (CLASSES + "at: group", 12, "Give each name a value"),
        (CLASSES + "draw: hour from 1 to 9\nexpect: {predict}\nAnswer: {value hour}", 12, "uses 'hour'"),
        (CLASSES + "draw: hours from 1 to 9\nexpect: {predict; hours=2}\nAnswer: a", 12, "changes with hours"),
        (CLASSES + "draw: without from 0 to 7\n{n}", 9, "no row 7"),
        (CLASSES + "{predict hours=20}", 12, "semicolon"),
        (CLASSES + "{predict hours}", 12, "no category"),
        (CLASSES + "{predict; hours}", 12, "takes no option 'hours'"),
        (CLASSES + "{predict; hours=1; hours=2}", 12, "twice"),
        (CLASSES + "{predict; hours=0,5}", 12, "0.5"),
        (CLASSES + "{predict; per=10}", 12, "no predictor called 'per'"),
        (CLASSES + "{coef hours; hours=20}", 12, "takes no option"),
        (CLASSES + "{coef hours; digit=2}", 12, "takes no option 'digit'"),
        (CLASSES + "{coef hours; digits}", 12, "needs a value"),
        (CLASSES + "{coef}", 12, "needs the name"),
        (CLASSES + "{aic m}", 12, "{m.aic}"),
        (CLASSES + "{value Hours}", 12, "Did you mean hours?"),
        (CLASSES + "expect: {coef hour}\nAnswer: a", 12, "no coefficient called 'hour'"),
        (CLASSES + "expect: {predict; hour=2}\nAnswer: a", 12, "no predictor called 'hour'"),
        (CLASSES + "expect: {theta}\nAnswer: a", 12, "no answer could be right"),
        (CLASSES + "expect: {aic} - {bic}\nAnswer: a", 12, "one value"),
        (CLASSES + "expect: {aic; within=200}\nAnswer: a", 12, "within"),
        (CLASSES + "show: curve\nalong: Hours", 13, "Did you mean hours?"),
        (CLASSES + "show: curve\nby: grop", 13, "Did you mean group?"),
        (CLASSES + "show: curves\ntruth: 2 * hour", 13, "Did you mean hours?"),
        (CLASSES + "show: curve\nlines: 0", 13, "would do nothing"),
        (CLASSES + "show: curve\nbefore: scatter", 13, "would do nothing"),
        (CLASSES + "show: curve\nslide: hours\nslide: group", 14, "Line 13 already has"),
        (CLASSES + "show: curve\nslide: hours, hours", 13, "twice"),
        (CLASSES + "slide: hours\n{predict}", 12, "needs a picture"),
        (CLASSES + "show: lab odds\nslide: hours\n{predict}", 13, "needs a picture"),
        (CLASSES + "show: curve\nslide: hours from 0 to 20 by 0,5", 13, "a half as 0.5"),
        (CLASSES + "show: curve\nslide: hours from 0 to 1,000", 13, "a thousand as 1000"),
        (CLASSES + "show: curve\nslide: hours at 4 by 2", 13, "in that order"),
        (CLASSES + "show: curve\nSlider: hours from 0 to 20", 13, "no setting called 'slider'"),
        (CLASSES + "Some words\nshwo: curve", 13, "no setting called 'shwo'"),
        (CLASSES + "Answer: a\n\nAnswer: b", 14, "Line 12 already has"),
        (CLASSES + "show: lab poisson\nlab: men = 2", 13, "Did you mean mean?"),
        (CLASSES + "show: lab poisson\nlab: mean = 2.2", 13, "no stop at 2.2"),
        (CLASSES + "teach: n", 12, "no model of this step called 'n'"),
        (CLASSES + "level: 0.9", 12, "percentage"),
        (CLASSES + "##Next", 12, "a space"),
        (CLASSES + "model my model: marks ~ 1", 12, "one word"),
        (CLASSES + "model n: marks ~ 1; poisson", 12, "a name and a value"),
        (CLASSES + "model n: marks ~ 1; famly = poisson", 12, "Did you mean family?"),
        (CLASSES + "model n: marks ~ hour", 12, "no column called hour"),
        (CLASSES + "model n: marks ~ 1; without = 70", 12, "no row 70"),
        (CLASSES + "model n: marks ~ 1; ranges = hours from 9 to 1", 12, "lower end"),
        (CLASSES + "model n: marks ~ .\n## S\nuse: n\nat: hour = 1\n{predict}", 15, "Did you mean hours?"),
        ("# T\nshow: curve\n## S", 2, "belongs to a step"),
        ("# T\nversion: 4\n## S", 2, "Update it"),
        (HEAD + "An open {deviance", 5, "brace"),
        (HEAD + "{len(dose)}", 5, "no value called"),
        (HEAD + "slide: dose from 2 to 1", 5, "lower number"),
        (HEAD + "draw: dose", 5, "range to draw"),
        (HEAD + "Predict: what?", 3, "Answer"),
        (HEAD + "- [ ] a\n- [ ] b\n\nAnswer: c", 3, "exactly one"),
        (HEAD + "model n: died ~ dose; family = poison", 5, "no family called"),
        (HEAD + "model n: died ~ dose; data = other.csv", 5, "no table called"),
        (HEAD + "model n: died ~ doze\n\n{n.aic}", 5, "no column called doze"),
        (HEAD + "```table t\nx,y\n1,2\n3\n```", 8, "commas"),
        (HEAD + "```table t\nx,y", 5, "never ends"),
        (HEAD + "```python\nprint(1)\n```", 5, "Open a block"),
        (HEAD + "```simulate s rows=999999 seed=1\nx = 1\n```", 5, "rows"),
        (HEAD + "```simulate s rows=9 seed=1\nx = 1\ny = poisson(-x)\n```", 7, "cannot draw"),
        (HEAD + "```simulate s rows=9 seed=1\nx = print(1)\n```", 6, "not a function"),
    ],
)
def test_an_error_is_found_on_opening_and_names_its_line(text, line, complaint):
    with pytest.raises(InputError, match=rf"^Line {line}: .*{re.escape(complaint)}"):
        opened(text)


def test_windows_files_are_read_and_other_encodings_are_named():
    assert read_lesson(b"\xef\xbb\xbf" + TEMPLATE.replace(b"\n", b"\r\n")).steps == read_lesson(TEMPLATE).steps
    with pytest.raises(InputError, match=r"Line 2: .*UTF-8"):
        read_lesson("# T\ncafé".encode("cp1252"))


def test_markup_in_a_lesson_stays_text():
    deck = OpenLesson(
        read_lesson((HEAD + "![a](picture.png) <b>x</b> **bold** *it* 2 * 3 `a*b` \\{ odds ratio").encode())
    )
    step = deck.lesson.steps[0]
    html = Slide(deck, step).html(step.paragraphs[0].text, set())
    assert set(re.findall(r"<(\w+)", html)) == {"span", "b", "i", "code"}
    for kept in ("![a](picture.png) &lt;b&gt;x", "<b>bold</b>", "<i>it</i>", " 2 * 3 ", "<code>a*b</code>", "{"):
        assert kept in html
    assert f'data-meaning="{glossary.meaning("odds ratio")}"' in html


def test_bold_runs_over_a_line_break():
    spans = read_lesson((HEAD + "**one\ntwo** three").encode()).steps[0].paragraphs[0].text
    assert [(s.style, s.content) for s in spans if s.content] == [("b", "one"), ("b", " two"), ("", " three")]
