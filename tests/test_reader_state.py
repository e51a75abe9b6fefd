"""A reader's lesson, data and score last as long as their other work."""

import pandas as pd
from driving import app, go, said, text_of, upload, work_of
from reading_lessons import TEMPLATE

from glmcore.ui.session.workspace import Workspace
from glmcore.ui.teaching.open_lesson import OpenLesson
from glmcore.ui.teaching.reader_state import ReaderState

LESSON = b"""# Mine
verison: 2
```table built_in
x,y
0,0
1,11
2,20
```
## Built in
model a: y ~ x; data = built_in
The slope is {coef x}.
## Own
model b: y ~ x; data = own
The slope is {coef x}.
"""


def test_a_lesson_keeps_the_lecturers_data_whatever_else_is_opened():
    test = upload(app("walkthroughs"), "mine.csv", pd.DataFrame({"x": [0, 1, 2], "y": [0, 3, 4]}))
    next(box for box in test.file_uploader if box.key.startswith("lesson")).set_value(
        ("a.md", LESSON, "text/plain")
    ).run()
    assert "Line 2" in said(test) and "The slope is 10.0" in text_of(test)
    next(button for button in test.button if button.label == "Open in the workbench").click().run()
    assert work_of(test).analysis.name == "From a lesson: built_in"
    upload(go(test, "walkthroughs"), "other.csv", pd.DataFrame({"a": [1, 2, 4], "b": [2, 1, 3]}))
    test.query_params.update(lesson="own", step="2")
    assert "The slope is 2.00" in text_of(test.run()) and "Line 2" not in said(test)


def test_a_second_tab_has_its_own_score_and_idle_work_holds_no_tables():
    state, lesson = ReaderState(), OpenLesson.of_file(TEMPLATE)
    work = Workspace(learning=state)
    state.progress_in(lesson).slide(2)
    assert not work.has_work
    state.keep_file("quizzes", lesson)
    state.progress_in(lesson).slide(2).respond(0)
    work.drop_caches()
    assert work.has_work and not lesson.lesson.tables
    other = work.copy().learning.progress_in(lesson)
    other.slide(3).respond(
        f"{[3.40, 5.10, 7.64, 11.4, 17.1][int(other.slide(3).settings['fertiliser']) - 1]}"
    )  # R's glm
    assert (state.progress_in(lesson).score, other.score) == ("1 of 1 right", "2 of 2 right")
