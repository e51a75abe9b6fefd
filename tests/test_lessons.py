"""The lesson format, and the figures that the shipped lessons print."""

import contextlib
import random
import re

import pandas as pd
import pytest

from glmcore.errors import InputError
from glmcore.lessons import glossary
from glmcore.lessons.lesson import PANELS
from glmcore.lessons.parser import read_lesson, shipped
from glmcore.lessons.quiz import drawn, is_close, shuffled
from glmcore.lessons.values import NAMES
from glmcore.ui.source import Source
from glmcore.ui.teaching.deck import Deck, Slide, shipped_decks
from glmcore.ui.teaching.pictures import CHARTS
from glmcore.ui.teaching.text_pictures import TEXT_PICTURES

HEAD = "# Title\nmodel m: cbind(died, total - died) ~ dose; data = beetles; family = binomial\n## Step\nuse: m\n"
TEMPLATE = (glossary.FOLDER / "template.md").read_bytes()


def words(deck, steps=None, own=None):
    slides = [Slide(deck, step, own, settings=drawn(step, 0)) for step in steps or deck.lesson.steps]
    return " ".join(slide.plain(text) for slide in slides for text in slide.step.texts).strip()


def opened(text, own=None):
    return words(Deck(read_lesson(text.encode())), own=own)


# As the lectures print them, or as R does: lm, glm, confint, polr, logistf and mgcv's gam.
PUBLISHED = {
    "lines": ["−60.717", "34.270", "11.23", "3.45", "−0.16", "1.17", "0.3219", "3.790", "19.3", "38.2", "0.92"],
    "ozone": [
        *["42.13", "−17.63", "0.281", "0.005", "0.226", "0.157", "0.879", "183.59", "102.57", "81.02", "44.13%"],
        *["104.46", "85.2", "4.32", "100.52", "−0.0934", "74.76", "56.22"],
    ],
    "counts": ["−17.03", "10.43", "36.07", "1.325", "3.131", "0.458", "−2.61", "0.109", "569.5", "566.5", "−2.60"],
    "scales": ["1.84", "0.905", "20.20", "1.51", "111", "1,681", "1.29", "3,495.1", "3,498.1", "18.7"],
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_walkthrough_prints_the_published_figures(name):
    printed = set(re.findall(r"−?\d[\d,]*(?:\.\d+)?%?(?<!,)", words(shipped_decks("walkthroughs")[name])))
    assert set(PUBLISHED[name]) - printed == set()


def test_least_squares_and_the_gaussian_glm_agree():
    deck = shipped_decks("walkthroughs")["linear"]
    step = next(step for step in deck.lesson.steps if step.title == "Two routes, one answer")
    rows = [[Slide(deck, step).plain(cell) for cell in row] for row in step.table[1:]]
    assert len(rows) == 5 and all(by_formula == by_glm for _, by_formula, by_glm in rows)


def test_the_shipped_lessons_are_whole():
    walkthroughs, quizzes = shipped_decks("walkthroughs"), shipped_decks("quizzes")
    assert list(walkthroughs) == list(quizzes) and len(walkthroughs) == 5
    for deck in walkthroughs.values():
        assert 8 <= len(deck.lesson.steps) <= 15
        assert all(step.show and step.task for step in deck.lesson.steps)
    for deck in quizzes.values():
        assert len(deck.lesson.steps) >= 8
        assert all(step.answer and (step.choices or (step.expect and step.draw)) for step in deck.lesson.steps)
    for deck in [*walkthroughs.values(), *quizzes.values(), Deck(read_lesson(TEMPLATE))]:
        assert not re.search(r"(?<!\w)–(?!\w)|\bnan\b|\de-\d|[{}*]", words(deck))


def test_every_picture_can_be_drawn_and_is_documented():
    assert set(PANELS) == {*CHARTS, *TEXT_PICTURES, "diagnostics"}
    manual = (glossary.FOLDER.parent.parent / "docs" / "teaching.md").read_text("utf-8")
    assert [name for name in [*PANELS, *NAMES] if not re.search(rf"`{name}[` ]", manual)] == []


def test_numbers_follow_the_data():
    text = "# T\nmodel m: y ~ x; data = own\n## S\nuse: m\n{coef x; decimals=1} and {predict; x=10; decimals=0}"
    for slope, expected in ((2, "2.0 and 21"), (-3, "−3.0 and −29")):
        table = pd.DataFrame({"x": [0, 1, 2], "y": [2, slope - 1, 2 * slope + 2]})
        assert opened(text, Source("mine", table)) == expected
    with pytest.raises(InputError, match=r"Line 2: .* own data"):
        opened(text)


@pytest.mark.parametrize(
    ("text", "line", "complaint"),
    [
        ("Hello", 1, "title"),
        ("# T\n\nwords", 1, "no steps"),
        (HEAD + "shwo: curve", 5, "no setting called 'shwo'"),
        (HEAD + "show: pie", 5, "no picture called 'pie'"),
        (HEAD + "use: other", 5, "no model called 'other'"),
        (HEAD + "\nA {devience}", 6, "no value called 'devience'"),
        (HEAD + "\nOne line\nand {coef dos}", 7, "no coefficient called 'dos'"),
        (HEAD + "{predict; dose=high}", 5, "not a number"),
        (HEAD + "{predict; does=1}", 5, "no predictor called 'does'"),
        (HEAD + "{test other}", 5, "no model called 'other'"),
        (HEAD + "{test m}", 5, "cannot be tested"),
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
def test_an_error_names_its_line(text, line, complaint):
    with pytest.raises(InputError, match=rf"^Line {line}: .*{re.escape(complaint)}"):
        opened(text)


def test_windows_files_are_read_and_other_encodings_are_named():
    assert read_lesson(b"\xef\xbb\xbf" + TEMPLATE.replace(b"\n", b"\r\n")).steps == read_lesson(TEMPLATE).steps
    with pytest.raises(InputError, match=r"Line 2: .*UTF-8"):
        read_lesson("# T\ncafé".encode("cp1252"))


def test_a_damaged_file_raises_nothing_but_input_errors():
    rng, pieces, worked = random.Random(1), re.findall(r"\w+|\W", TEMPLATE.decode()), 0
    for _ in range(200):
        damaged = list(pieces)
        for _ in range(2):
            damaged[rng.randrange(len(damaged))] = rng.choice(["", "\n", "0", "-1", "nan", "1e400", *pieces])
        with contextlib.suppress(InputError):
            worked += bool(opened("".join(damaged)))
    assert 20 < worked < 180


def test_markup_in_a_lesson_stays_text():
    deck = Deck(read_lesson((HEAD + "![a](picture.png) <b>x</b> **bold** *it* 2 * 3 `a*b` \\{ odds ratio").encode()))
    step = deck.lesson.steps[0]
    html = Slide(deck, step).html(step.paragraphs[0], set())
    assert set(re.findall(r"<(\w+)", html)) == {"span", "b", "i", "code"}
    for kept in ("![a](picture.png) &lt;b&gt;x", "<b>bold</b>", "<i>it</i>", " 2 * 3 ", "<code>a*b</code>", "{"):
        assert kept in html
    assert f'data-meaning="{glossary.meaning("odds ratio")}"' in html


def test_bold_runs_over_a_line_break():
    spans = read_lesson((HEAD + "**one\ntwo** three").encode()).steps[0].paragraphs[0]
    assert [(s.style, s.content) for s in spans if s.content] == [("b", "one"), ("b", " two"), ("", " three")]


def test_fresh_numbers_differ_and_stay_in_range():
    steps = [step for lesson in shipped("quizzes").values() for step in lesson.steps if step.draw]
    assert len(steps) >= 8
    for step in steps:
        draws = [drawn(step, attempt) for attempt in range(30)]
        assert all(draws[i] != draws[i + 1] for i in range(29))
        assert all(dial.low <= each[dial.name] <= dial.high for dial in step.draw for each in draws)


def test_exercises_open_on_the_lectures_own_numbers_and_then_change():
    decks = shipped_decks("quizzes")
    for name, title, first in [
        ("lines", "Find the slope", 3.78999),
        ("lines", "Predict from the line", 19.27185),
        ("ozone", "A predicted probability", 0.6876),
        ("counts", "AIC by hand", 36.06584),
    ]:
        step = next(step for step in decks[name].lesson.steps if step.title == title)
        answers = [Slide(decks[name], step, settings=drawn(step, attempt)).expected for attempt in range(2)]
        assert answers[0] == pytest.approx(first, rel=1e-4) and answers[1] != answers[0]


def test_the_right_choice_moves_about():
    steps = [step for lesson in shipped("quizzes").values() for step in lesson.steps if step.choices]
    assert {shuffled(step).index(0) for step in steps} == {0, 1, 2, 3}


def test_marking_allows_for_rounding():
    assert all(is_close(typed, 0.6876) for typed in ("0.69", " ,688", "68.8%"))
    assert is_close("−1.11", -1.107) and not is_close("1.11", -1.107) and not is_close("0.65", 0.6876)
    with pytest.raises(InputError):
        is_close("about half", 0.5)


def test_the_glossary_covers_the_workbench():
    labels = ["Rows used", "R²", "Deviance explained", "AIC", "Overall test", "Dispersion ratio", "Residual SD"]
    labels += ["Coefficient of variation", "Estimate", "Odds ratio", "Rate ratio", "Risk ratio", "Hazard ratio"]
    labels += ["Ratio of means", "Wald p", "PROFILE LIKELIHOOD", "quantile_residual", "Standardised deviance"]
    labels += ["Pearson residuals", "Leverage", "Link", "Exposure", "Weights", "Firth", "Difference", "Shift"]
    assert [label for label in labels if not glossary.meaning(label)] == []
    assert glossary.meaning("aardvark") is None
    assert all(entry.meaning.endswith(".") and ". " not in entry.meaning for entry in glossary.entries())
