"""The shipped lessons and the glossary."""

import random
import re

import pytest
from driving import some
from reading_lessons import TEMPLATE, lab_shown, shown, slide_of, words

from glmcore.lessons import glossary
from glmcore.lessons.glossary_search import search
from glmcore.lessons.group_panels import group_panels_scene
from glmcore.lessons.lesson import GLIMPSE, PANELS
from glmcore.lessons.lookups import LOOKUPS
from glmcore.lessons.parser import read_lesson
from glmcore.lessons.settings import SETTINGS
from glmcore.ui.teaching.open_lesson import OpenLesson, Slide, open_bundled_lessons
from glmcore.ui.teaching.pictures import CHARTS
from glmcore.ui.teaching.text_pictures import TEXT_PICTURES

# As the lectures print them, or as R does: lm, glm, confint, polr, logistf and mgcv's gam.
PUBLISHED = {
    "lines": ["−60.717", "34.270", "11.23", "3.45", "−0.16", "1.17", "0.3219", "3.790", "19.3", "38.2", "0.92"],
    "ozone": [
        *["42.13", "−17.63", "0.281", "0.005", "0.226", "0.157", "0.879", "183.59", "102.57", "81.02", "44.13%"],
        *["104.46", "85.2", "4.32", "100.52", "−0.0934", "74.76", "56.22"],
    ],
    "counts": ["−17.03", "10.43", "36.07", "1.325", "3.131", "0.458", "−2.61", "0.109", "569.5", "566.5", "−2.60"],
    "scales": ["1.84", "0.905", "20.20", "1.51", "111", "1,681", "1.29", "3,495.1", "3,498.1", "18.7"],
    # lmerTest, glmer(nAGQ = 25) and clubSandwich, on sleepstudy and on the lesson's simulated tables.
    "groups": [
        *["6.5", "1.36", "5.26", "0.28", "6.36", "3.76", "0.74", "10.5", "703", "342", "404", "389", "5.92", "0.804"],
        *["1.55", "1.4", "4.1", "0.403", "−0.183", "0.411", "2.15", "4.18"],
    ],
    # glm, glm.nb, glmmTMB and clubSandwich.
    "defensible": [
        *["0.902", "0.023", "4.87", "1,754", "1,314", "0.0998", "0.0453", "0.773", "1,265", "0.733", "0.716", "0.691"],
        *["4.31", "3.56", "0.57", "1.43"],
    ],
    # lm, lmerTest, survreg and mice, on the lesson's simulated tables.
    "origins": [
        *["3.4", "1.2", "5.7", "−0.9", "7.8", "0.11", "−1.1", "−3.0", "0.8", "1,247", "1,151", "0.13"],
        *["167", "1.72", "1.17", "1.20", "1.68", "187", "0.33", "0.51", "0.50"],
    ],
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_walkthrough_prints_the_published_figures(name):
    printed = set(re.findall(r"−?\d[\d,]*(?:\.\d+)?%?(?<!,)", words(open_bundled_lessons("walkthroughs")[name])))
    assert set(PUBLISHED[name]) - printed == set()


def test_least_squares_and_the_gaussian_glm_agree():
    deck = open_bundled_lessons("walkthroughs")["linear"]
    step = next(step for step in deck.lesson.steps if step.title == "Two routes, one answer")
    rows = [[Slide(deck, step).plain(cell) for cell in row] for row in step.table[1:]]
    assert len(rows) == 5 and all(by_formula == by_glm for _, by_formula, by_glm in rows)


def test_the_shipped_lessons_are_whole():
    walkthroughs, quizzes = open_bundled_lessons("walkthroughs"), open_bundled_lessons("quizzes")
    assert list(walkthroughs) == list(quizzes)
    for deck in walkthroughs.values():
        assert 8 <= len(deck.lesson.steps) <= 15
        assert all(step.show and step.task for step in deck.lesson.steps)
    for deck in quizzes.values():
        assert len(deck.lesson.steps) >= 8
        assert all(step.answer and (step.choices or (step.expect and step.draw)) for step in deck.lesson.steps)
    for deck in [*walkthroughs.values(), *quizzes.values(), OpenLesson(read_lesson(TEMPLATE))]:
        deck.dry_run(None)
        assert not deck.slips()
        assert not re.search(r"(?<!\w)–(?!\w)|\bnan\b|\de-\d|[{}*]", words(deck))


@pytest.mark.parametrize("kind", ["walkthroughs", "quizzes"])
def test_every_chart_of_every_step_is_drawn_under_each_of_its_buttons(kind):
    for deck in open_bundled_lessons(kind).values():
        for step in deck.lesson.steps:
            for name in {*step.pictures} & {*CHARTS}:
                for model in step.models[: 1 if name == step.before else None]:
                    slide = Slide(deck, step, model=model)
                    assert CHARTS[name](slide, slide.fit(model)).tables, step.title


def test_validation_teaches_what_the_text_says():
    # Each range holds that of 10 to 15 rounds of ten-fold cross-validation with MASS's glm.nb, or 5 for single rows.
    slide = slide_of("defensible", 6)
    fitted, rows, patients = ([float(slide.plain(cell)) for cell in row[1:]] for row in slide.step.table[1:])
    assert fitted[1] < 3.8 < rows[1] < 4 < 4.3 < rows[0] < 4.45 < patients[0] < 4.75 < 5.1 < patients[1] < 7.1
    poisson, clumped = (slide.values.validation(slide.fit(name), "subject") for name in ("first", "clumped"))
    assert 0.74 < poisson.loc["coverage", "estimate"] < 0.79 and 0.93 < clumped.loc["coverage", "estimate"] < 0.97


def test_no_button_is_offered_that_changes_nothing():
    assert not slide_of("defensible", 6).offers_models
    assert not slide_of("defensible", 3, picture="caterpillar").offers_models
    assert slide_of("defensible", 2, picture="rootogram").offers_models


def test_panels_show_each_persons_own_points_and_lines():
    slide = slide_of("groups", 6)
    fits = {name: slide.fit(name) for name in slide.step.models}
    plots = group_panels_scene(
        {name: (each, slide.values.scenario(each)) for name, each in fits.items()}, "Days", "Subject"
    )["plots"]
    *lines, dots = next(plot["marks"] for plot in plots if plot["title"] == "352")
    # lm and lmer give these for day 9.
    assert len(plots) == 18 and [line["y"][-1] for line in lines] == pytest.approx([342.43, 703.06, 403.81], abs=0.01)
    assert dots["x"] == [0, 1, 2]


def test_every_picture_can_be_drawn_and_is_documented():
    assert set(PANELS) == {*CHARTS, *TEXT_PICTURES, "diagnostics"}
    manual = (glossary.LESSON_FOLDER.parent.parent / "docs" / "teaching.md").read_text("utf-8")
    assert [name for name in [*PANELS, *LOOKUPS, *SETTINGS] if not re.search(rf"`{name}[`: ]", manual)] == []


def test_the_glossary_covers_the_workbench():
    labels = ["Rows used", "R²", "Deviance explained", "AIC", "Overall test", "Dispersion ratio", "Residual SD"]
    labels += ["Coefficient of variation", "Estimate", "Odds ratio", "Rate ratio", "Risk ratio", "Hazard ratio"]
    labels += ["Ratio of means", "Wald p", "PROFILE LIKELIHOOD", "quantile_residual", "Standardised deviance"]
    labels += ["Pearson residuals", "Leverage", "Link", "Exposure", "Weights", "Firth", "Difference", "Shift"]
    assert [label for label in labels if not glossary.meaning(label)] == []
    assert glossary.meaning("aardvark") is None
    assert all(entry.meaning.endswith(".") and ". " not in entry.meaning for entry in glossary.entries())


@pytest.mark.parametrize(
    ("typed", "term"),
    [
        *[(typed, "Q–Q plot") for typed in ("Q-Q plot", "qq plot", "QQ")],
        *[(typed, "P-value") for typed in ("p value", "p-values", "pvalue")],
        *[(typed, "R²") for typed in ("R2", "r^2", "R-squared")],
        ("log likelihood", "Log-likelihood"),
        ("zero inflated", "Zero-inflated"),
        ("cooks distance", "Cook's distance"),
        ("Cook’s", "Cook's distance"),
        ("scale-location", "Scale–location"),
        ("likelihood", "Likelihood"),
        *[(typed, "Logistic") for typed in ("logistic", "logistic regression", "logisitc", "binary")],
        *[(typed, "Collinearity") for typed in ("multicollinearity", "multicolinearity")],
        *[(typed, "Penalty") for typed in ("penalties", "penalized", "regularization")],
        *[(typed, "Cross-validation") for typed in ("crossvalidation", "k-fold", "cross-validated")],
        ("outliers", "Outlier"),
        ("rmse", "RMSE"),
        ("lasso vs ridge", "Lasso"),
        ("ridge", "Ridge"),
        ("What is a p value?", "P-value"),
        ("what does AIC mean", "AIC"),
        ("what is the mean", "Mean"),
        ("poison regression", "Poisson"),
        ("heteroskedastic", "Heteroscedasticity"),
        ("bootstrapping", "Bootstrap"),
        ("OR", "Odds ratio"),
    ],
)
def test_a_search_finds_a_term_first_however_it_is_written(typed, term):
    assert search(typed)[0][0].term == term


def test_a_search_also_reads_the_meanings():
    named, mentioning = search("bell shaped")
    assert not named and [entry.term for entry in mentioning] == ["Gaussian"]
    assert search("aardvark") == search("?") == ([], [])


def test_every_name_finds_its_entry_and_any_text_can_be_searched():
    for entry in some(glossary.entries(), 8):
        assert search(entry.term)[0][0] == entry
        assert all(entry in search(name)[0] for name in (*entry.other_names, *entry.related))
    rng = random.Random(0)
    for _ in range(20):
        named, mentioning = search("".join(rng.choices(["odds", " ", "s", "(", "\\", "²", "é", "of", "x" * 300], k=6)))
        assert len({*named, *mentioning}) == len(named) + len(mentioning)


def test_everyday_words_are_not_explained_as_terms():
    text = "The mean Poisson formula weights the log likelihood, the residual deviance and the residual variance."
    assert glossary.term_pattern().findall(text) == [
        "Poisson",
        "log likelihood",
        "residual deviance",
        "residual variance",
    ]
    assert glossary.meaning("residual deviance") == glossary.meaning("deviance")


def test_no_two_entries_share_a_name():
    assert all(glossary.meaning(name) == entry.meaning for entry in glossary.entries() for name in entry.names)


def test_what_a_try_asks_for_shows_what_its_step_says():
    def figure(view, name, **labels):
        return float(shown(view, **labels)["figures"][name].removesuffix("%"))

    # Groups 7: (1 / 3) / (1 / 3 + 0.75²), then with 50 rows, then with no variance between groups.
    pulls = [("3", "0.75"), ("50", "0.75"), ("50", "0")]
    assert [figure("groups", "True pull", groups="16", size=n, spread=sd) for n, sd in pulls] == [37, 3, 100]
    # Groups 3: rows make the naive interval worse, and groups do not mend it.
    few, more, most = (
        figure("groups", "Naive covers", groups=g, size=n) for g, n in [("6", "5"), ("6", "50"), ("24", "50")]
    )
    assert few > more + 30 and most == pytest.approx(more, abs=3)
    # Counts 7: R's confint gives 1.325 to 3.131.
    outside = [figure("likelihood", "Deviance", mean=mean) > 10.43 + 3.84 for mean in ("1.4", "1.3", "3.1", "3.2")]
    assert outside == [False, True, False, True]
    # Counts 12: about three in ten miss.
    assert all(65 < figure("truth", "Poisson", clumping="0.5", rows=rows) < 75 for rows in ("20", "400"))


def test_a_lab_starts_as_its_step_describes():
    for number in (6, 7):
        assert lab_shown(slide := slide_of("counts", number))["figures"]["Deviance"] == "10.43"
        assert "10.43" in words(slide.open_lesson, [slide.step])
    covered = lab_shown(slide_of("counts", 12))["figures"]
    assert float(covered["Poisson"][:-1]) < 80 < 92 < float(covered["Negative binomial"][:-1])
    assert lab_shown(slide_of("scales", 2))["figures"]["Probability"] == "0.660 → 0.636"
    assert lab_shown(slide_of("counts", 10))["figures"]["Mean"] == "1.50"


@pytest.mark.parametrize(
    ("name", "number", "before"),
    [
        *[("counts", number, GLIMPSE) for number in (1, 5)],
        *[("ozone", number, "curve") for number in (4, 14)],
        ("ozone", 9, "scatter"),
        ("counts", 9, "estimates"),
        ("counts", 11, "curves"),
    ],
)
def test_a_picture_that_holds_the_answer_waits_for_it(name, number, before):
    assert slide_of(name, number).step.before == before


@pytest.mark.parametrize(
    ("name", "number", "model"),
    [
        ("counts", 9, "quasi"),
        ("counts", 11, "hurdle"),
        ("counts", 14, "gam"),
        ("scales", 10, "patients"),
        ("ozone", 6, "full"),
        ("lines", 12, "logit"),
    ],
)
def test_the_workbench_gets_the_model_being_taught(name, number, model):
    assert slide_of(name, number).featured_model == model


def test_the_workbench_gets_the_model_whose_button_is_pressed():
    slide = slide_of("linear", 6)
    assert slide.featured_model == "even"
    slide.model = "growing"
    assert slide.featured_model == "growing"


@pytest.mark.parametrize("picture", ["link curve", "log curve"])
def test_a_scale_without_room_for_zeros_says_so(picture):
    slide = slide_of("counts", 4)
    chart = CHARTS[picture](slide, slide.fit("few"))
    assert len(chart.tables["points"]["y"]) == 7 and chart.layout["title"]["text"].startswith("Not drawn: 3 rows at 0")
    assert "title" not in CHARTS["curve"](slide, slide.fit("few")).layout
