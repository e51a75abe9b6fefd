"""A seeded, stateful walk that mixes edits, steps, uploads, visits, pins, Undo, Redo and saving.

Set GLM_EXPLORER_WALK to a number of steps for a longer one.
"""

import os
from dataclasses import replace

import numpy as np
import pandas as pd
from driving import app, go, text_of, upload, widget, work_of
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as some
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from glmcore.explain.headline import headline_figures
from glmcore.models.model import rows_left_out
from glmcore.preparation.steps import Derive, Drop, Filter, Recode, prepare
from glmcore.ui.app.page import model_pages
from glmcore.ui.controls.files import saved_analysis_bytes
from glmcore.ui.data.steps import add_step

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": RNG.uniform(1, 9, 60).round(1),
        "g": RNG.choice(list("abc"), 60),
        "h": RNG.choice(["no", "yes"], 60),
        "y": RNG.poisson(3, 60),
    }
)
FILES = [("a.csv", TABLE), ("a.csv", TABLE.drop(columns="g")), ("b.csv", TABLE[5:]), ("c.csv", TABLE.add_suffix("2"))]
STEPS = [Filter("x < 8"), Filter('g != "a"'), Derive("z", "x^2"), Drop(("x",)), Recode("h", (("no", "never"),))]
FORMULAS = ["y ~ x", "y ~ x * g", "y ~ z", "y ~ (", 'I(h == "no") ~ x', "y ~ g + offset(log(x))", "g ~ x"]
PAGES = ["poisson", "negative_binomial", "gamma", "logistic", "multinomial", "log_linear", "data", "compare"]


class Visit(RuleBasedStateMachine):
    """`past` and `future` are the analyses that Undo and Redo owe."""

    @initialize(level=some.sampled_from([0.8, 0.95]))
    def arrive(self, level):
        self.test, self.past, self.future = app("poisson"), [], []
        self.open_a_file(FILES[0])
        self.set_the_level(level)
        self.pin_or_take_advice()

    def teardown(self):
        if self.work.analysis:
            self.save_and_open()

    @property
    def work(self):
        return work_of(self.test)

    def on_a_model(self):
        return self.work.current_page in model_pages() and self.work.spec is not None

    def edit(self, act):
        before, count = self.work.history.present, len(self.work.history.done)
        act()
        if len(self.work.history.done) == count:
            assert (self.work.settled, self.work.analysis) == (before.settled, before.seen)
        else:
            self.past, self.future = [*self.past, (before, self.work.history.present)], []

    @rule(pages=some.lists(some.sampled_from(PAGES), min_size=1, max_size=2), returns=some.booleans())
    def look(self, pages, returns):
        before, history = self.work.history.present, list(self.work.history.done)
        for page in [*pages, before.page] if returns else pages:
            go(self.test, page)
        assert (self.work.settled, self.work.history.done) == (before.settled, history)
        assert (
            not (returns and before.settled) or self.work.analysis.model == before.seen.model or not self.on_a_model()
        )

    @precondition(lambda self: self.work.current_page != "compare")
    @rule(file=some.sampled_from(FILES))
    def open_a_file(self, file):
        self.edit(lambda: upload(self.test, *file))

    @precondition(lambda self: self.work.current_page in model_pages())
    @rule(text=some.sampled_from(FORMULAS))
    def type_a_formula(self, text):
        self.edit(self.test.text_input(key="formula").set_value(text).run)

    @precondition(lambda self: any(slider.label.startswith("Range") for slider in self.test.slider))
    @rule(share=some.sampled_from([0, 0.2, 0.5]))
    def drag(self, share):
        slider = next(slider for slider in self.test.slider if slider.label.startswith("Range"))
        self.edit(slider.set_value((slider.min + round(share * (slider.max - slider.min)), slider.max)).run)

    @precondition(lambda self: self.on_a_model() and self.work.formula)
    @rule(level=some.sampled_from([0.8, 0.95]))
    def set_the_level(self, level):
        self.edit(widget(self.test, "select_slider", "Confidence level").set_value(level).run)

    @precondition(lambda self: self.work.analysis)
    @rule(step=some.sampled_from(STEPS), removes=some.booleans())
    def change_the_steps(self, step, removes):
        buttons = [button for button in go(self.test, "data").button if button.label == "Remove"]
        if self.work.analysis is not None:
            self.edit(buttons[0].click().run if removes and buttons else lambda: add_step(self.work, step))
        go(self.test, self.work.page or "poisson")

    def can_press(self, key):
        return any(button.key == key and not button.disabled for button in self.test.button)

    @precondition(lambda self: self.can_press("pin") or self.can_press("remedy-0"))
    @rule()
    def pin_or_take_advice(self):
        self.edit(self.test.button(key="pin" if self.can_press("pin") else "remedy-0").click().run)

    def travel(self, key):
        self.test.button(key=key).click().run()
        self.stay()
        return self.work.history.present

    def stay(self):
        """AppTest does not follow the app to another page, as a browser does."""
        self.test.switch_page(f"pages/{self.work.current_page}.py")

    @precondition(lambda self: self.past)
    @rule()
    def undo(self):
        self.future.append(self.past.pop())
        assert self.travel("undo") == self.future[-1][0]

    @precondition(lambda self: self.future)
    @rule()
    def redo(self):
        self.past.append(self.future.pop())
        assert self.travel("redo") == self.past[-1][1]

    @precondition(lambda self: self.work.analysis)
    @rule()
    def save_and_open(self):
        mine, theirs = (
            self.work.analysis,
            work_of(upload(app("data"), "it.glmx", saved_analysis_bytes(self.work))).analysis,
        )
        assert replace(theirs, name=mine.name, base=mine.base) == mine
        assert theirs.base.reading == mine.base.reading
        pd.testing.assert_frame_equal(theirs.base.table, mine.base.table)

    @invariant()
    def results_are_those_of_the_controls(self):
        work = self.work
        self.stay()
        if not self.on_a_model():
            return
        assert self.test.text_input(key="formula").value == work.spec.formula
        assert work.spec.family in model_pages()[work.current_page].families
        if not self.test.error:
            model = work.spec.fit(prepare(work.analysis.base.table, work.model.after(work.analysis.steps)))
            np.testing.assert_array_equal(work.shown.model.fit.estimates, model.fit.estimates)
            figures = " ".join(f"{f.label} {f.value} {f.note}" for f in headline_figures(model, rows_left_out(model)))
            assert " ".join(figures.split()) in text_of(self.test)


Visit.TestCase.settings = settings(
    max_examples=max(int(os.environ.get("GLM_EXPLORER_WALK", 0)) // 25, 6),
    stateful_step_count=25,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
TestVisit = Visit.TestCase
