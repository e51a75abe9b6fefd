"""Drawing a question's numbers, marking an answer, and the score."""

import contextlib
import math
import random
import re

import pytest
from reading_lessons import opened, slide_of

from glmcore.errors import InputError
from glmcore.lessons.parser import bundled_lessons
from glmcore.lessons.quiz import ExpectedAnswer, choice_order, draw_numbers
from glmcore.ui.teaching.open_lesson import Slide, open_bundled_lessons
from glmcore.ui.teaching.reader_progress import ReaderProgress


def test_fresh_numbers_differ_and_stay_in_range():
    steps = [step for lesson in bundled_lessons("quizzes").values() for step in lesson.steps if step.draw]
    assert len(steps) >= 8
    for step in steps:
        draws = [draw_numbers(step, attempt) for attempt in range(30)]
        assert all(draws[i] != draws[i + 1] for i in range(29))
        assert all(dial.low <= each[dial.name] <= dial.high for dial in step.draw for each in draws)


def test_exercises_open_on_the_lectures_own_numbers_and_then_change():
    decks = open_bundled_lessons("quizzes")
    for name, title, first in [
        ("lines", "Find the slope", 3.78999),
        ("lines", "Predict from the line", 19.27185),
        ("ozone", "A predicted probability", 0.6876),
        ("counts", "AIC by hand", 36.06584),
    ]:
        step = next(step for step in decks[name].lesson.steps if step.title == title)
        answers = [Slide(decks[name], step, attempt=attempt).expected.value for attempt in range(2)]
        assert answers[0] == pytest.approx(first, rel=1e-4) and answers[1] != answers[0]


def test_no_place_has_more_than_its_share_of_a_quizs_right_choices():
    same_titles = "# T\n" + "## Q\n- [x] a\n- [ ] b\n- [ ] c\n\nAnswer: a\n" * 12
    for lesson in [*bundled_lessons("quizzes").values(), opened(same_titles).lesson]:
        orders = [choice_order(step) for step in lesson.steps if step.choices]
        assert all(sorted(order) == list(range(len(order))) for order in orders)
        for place in range(4):
            share = sum(1 / len(order) for order in orders if place < len(order))
            assert sum(order.index(0) == place for order in orders) == pytest.approx(share, abs=1.1)


@pytest.mark.parametrize(
    ("value", "texts"),
    [
        (325, ["325 ms", "325ms", "325 milliseconds.", "≈ 325", "about 325 ms/day", "y = 325", "£325", "3.25 × 10²"]),
        (
            0.6,
            ["3/5", "3 / 5", "⅗", "3 in 5", "3 out of 5", "1.5/2.5", "60 percent", "60 % of them", "p=.6", "6x10^-1"],
        ),
        (-1.5, ["-3/2", "3/−2", "−1 1/2", "-1½", "–1,5 °C", "-$1.50", "-1.5 m²", "-1.5 per year"]),
        (1500, ["1.5 thousand", "1,500 times", "×1 500", "1500x", "3,000/2"]),
    ],
)
def test_an_answer_may_have_a_unit_or_be_a_fraction(value, texts):
    assert [text for text in texts if not ExpectedAnswer(value, percent=0.01).accepts(text)] == []
    assert not any(ExpectedAnswer(1.2 * value, percent=0.01).accepts(text) for text in texts)


@pytest.mark.parametrize(
    ("unit", "right", "wrong"),
    [
        ("ms", ["325", "325 ms", "325MS", "325 milliseconds.", "650/2 msec"], ["325 s", "325 m", "325 ms/day", "9 s"]),
        ("ms/day", ["325 ms per day", "325 ms a day", "0.325 thousand ms / d"], ["325 ms", "325 ms per week"]),
        ("m²", ["325 m^2", "325 m2", "325 meters²"], ["325 m", "325 m³"]),
    ],
)
def test_a_unit_that_is_not_the_questions_own_is_asked_for_again(unit, right, wrong):
    (step,) = opened(f"# T\n## S\nmodel m: Volume ~ 1; data = trees\nexpect: {{mean}} {unit}\nAnswer: a").lesson.steps
    expected = ExpectedAnswer(325, unit=step.unit)
    assert all(map(expected.accepts, right)) and not expected.accepts(f"400 {unit}")
    for typed in wrong:
        with pytest.raises(InputError, match=f"Give the answer in {unit}"):
            expected.accepts(typed)


def test_any_typed_text_is_marked_or_asked_for_again():
    rng, pieces = random.Random(0), [*"0123456789" * 2, *".,/-+ e%^²½x:=(٣", "ms", "e999", "x10^", "9" * 40]
    marks = set()
    for _ in range(5000):
        with contextlib.suppress(InputError):
            marks.add(ExpectedAnswer(2, percent=0.01).accepts("".join(rng.choices(pieces, k=rng.randrange(7)))))
    assert marks == {True, False}


def test_marking_allows_for_rounding_and_for_how_numbers_are_written():
    assert all(ExpectedAnswer(0.6876, percent=0.01).accepts(typed) for typed in ("0.69", " ,688", "68.8%", "68,8 %"))
    assert all(ExpectedAnswer(1366.3).accepts(typed) for typed in ("1,366", "1,366.3", "1366,3", "1 370", "1.366e3"))
    assert ExpectedAnswer(-1.107).accepts("−1.11") and not ExpectedAnswer(-1.107).accepts("1.11")
    assert not ExpectedAnswer(0.6876).accepts("0.68")


@pytest.mark.parametrize(
    "typed",
    [
        "about half",
        "",
        "nan",
        "inf",
        "1_0",
        "1.2.3",
        "3.4",
        "337%",
        "3.37 or 4",
        "3.37-4",
        "3/0",
        "3.37k",
        "3.37e",
        "3.37²",
    ],
)
def test_what_cannot_be_marked_is_asked_for_again(typed):
    with pytest.raises(InputError):
        ExpectedAnswer(3.3727).accepts(typed)


def test_only_a_share_can_be_given_in_percent():
    with pytest.raises(InputError, match="not a percentage"):
        slide_of("counts", 4, "quizzes").expected.accepts("36.07%")
    assert slide_of("ozone", 4, "quizzes").expected.accepts("68.8%")
    explained = slide_of("ozone", 5, "quizzes").expected
    assert explained.accepts("44.1%") and explained.accepts("44.1") and not explained.accepts("4413%")


def test_a_question_can_set_its_own_tolerance():
    deck = opened("# T\n## S\nmodel m: Volume ~ 1; data = trees\nexpect: {mean; within=10}\nAnswer: a")
    expected = Slide(deck, deck.lesson.steps[0]).expected  # 30.17
    assert expected.accepts("33") and not expected.accepts("34")


def asked(slide):
    """The numbers that the question prints."""
    text = " ".join(slide.plain(each.text) for each in slide.step.paragraphs).replace("−", "-")
    return [float(each.replace(",", "")) for each in re.findall(r"(?<![\w.])-?\d[\d,]*(?:\.\d+)?(?<!,)", text)]


def test_the_wrong_degrees_of_freedom_are_always_wrong():
    for attempt in range(11):
        rows, deviance = asked(slide := slide_of("linear", 9, "quizzes", attempt=attempt))
        marks = [slide.expected.accepts(f"{deviance / (rows - lost):.3g}") for lost in range(5)]
        assert marks == [False, False, False, True, False]


def expit(eta):
    return 1 / (1 + math.exp(-eta))


# Each question's sum, from the numbers that it prints.
WORKING = {
    ("lines", 5): lambda n, sxy, sxx: sxy / sxx,
    ("lines", 6): lambda a, b, x: a + b * x,
    ("lines", 7): lambda n, squares: squares / (n - 2),
    ("lines", 10): lambda a, b, dose: expit(a + b * dose),
    ("linear", 8): lambda a, b, c, x1, x2: a + b * x1 - c * x2,
    ("linear", 9): lambda n, deviance: deviance / (n - 3),
    ("ozone", 3): lambda b, rise: math.exp(b * rise),
    ("ozone", 4): lambda a, b, c, wind, temp: expit(a - b * wind + c * temp),
    ("ozone", 5): lambda null, residual: 100 * (1 - residual / null),
    ("ozone", 9): lambda a, b, wind: math.exp(a - b * wind),
    ("ozone", 10): lambda null, residual, df, dispersion: (null - residual) / dispersion,
    ("counts", 2): lambda b, years: math.exp(b * years),
    ("counts", 3): lambda fall: math.log(2) / fall,
    ("counts", 4): lambda n, log_likelihood: 2 - 2 * log_likelihood,
    ("counts", 10): lambda sun, ratio: sun / ratio / (1 + sun / ratio),
    ("scales", 2): lambda b, level, low, high: math.exp(high),
    ("scales", 4): lambda error, ratio: error * math.sqrt(ratio),
    ("groups", 3): lambda between, within: between**2 / (between**2 + within**2),
    ("groups", 6): lambda a, b, sd_a, sd_b, day: a + b * day,
    ("defensible", 2): math.sqrt,
    ("defensible", 4): lambda b: 100 * math.exp(b),
    ("origins", 3): lambda points, hours, worth: points - hours * worth,
    ("origins", 7): lambda b, years: math.exp(b * years),
    ("scales", 8): lambda y, mean: (y - mean) / math.sqrt(mean),
}


def test_every_sum_is_worked_here():
    lessons = bundled_lessons("quizzes").items()
    assert {(name, i) for name, lesson in lessons for i, step in enumerate(lesson.steps, 1) if step.expect} == {
        *WORKING
    }


@pytest.mark.parametrize(("name", "number"), WORKING)
def test_right_working_always_passes_and_the_last_answer_never_does(name, number):
    slide = slide_of(name, number, "quizzes")
    for _ in range(10):
        answer = f"{WORKING[name, number](*asked(slide)):.3g}"
        assert slide.expected.accepts(answer), asked(slide)
        slide.redraw()
        slide.respond(answer)
        assert not slide.mark, asked(slide)


def test_reveal_marks_what_was_typed_and_gives_up_only_when_asked_twice():
    slide = slide_of("counts", 4, "quizzes")
    slide.type("36.07")
    slide.reveal()
    assert (slide.revealed, slide.mark, slide.typed) == (True, True, "36.07")
    slide = slide_of("counts", 4, "quizzes")
    slide.type("lots")
    slide.reveal()
    assert slide.is_answer_hidden and "Type a number" in slide.complaint
    slide.reveal()
    assert (slide.revealed, slide.mark) == (True, None)


def test_a_skipped_question_stays_in_the_score():
    sitting = ReaderProgress(open_bundled_lessons("quizzes")["counts"])
    assert sitting.score == ""
    sitting.slide(0).respond(0)
    sitting.slide(1).reveal()
    sitting.slide(3).respond("36.1")
    assert sitting.score == "2 of 4 right, 2 skipped"
    sitting.slide(3).redraw()
    assert sitting.score == "2 of 4 right, 2 skipped"
    sitting.slide(3).respond("1")
    assert sitting.score == "1 of 4 right, 2 skipped"
    sitting.restart()
    assert sitting.score == "" and sitting.slide(0).is_answer_hidden
