"""The Walkthroughs and Quizzes pages: a card for each lesson, and a way to open one's own."""

import streamlit as st

from glmcore.errors import InputError, counted
from glmcore.lessons.glossary import LESSON_FOLDER
from glmcore.ui.components.escaping import tag
from glmcore.ui.controls.files import data_uploader, file_box
from glmcore.ui.controls.history import draw_notices
from glmcore.ui.session.workspace import workspace
from glmcore.ui.teaching import page_frame
from glmcore.ui.teaching.open_lesson import OpenLesson, open_bundled_lessons
from glmcore.ui.teaching.player import draw_lesson
from glmcore.ui.teaching.reader_state import reader_state

OWN = "own"


def draw(kind: str, unit: str, about: str) -> None:
    own = reader_state().files.get(kind)
    lessons = open_bundled_lessons(kind) | ({OWN: own} if own else {})
    name = st.query_params.get("lesson")
    if name in lessons:
        draw_lesson(lessons[name], kind.capitalize(), shareable=name != OWN)
        return
    page_frame.draw_heading(kind.capitalize(), about)
    if name is not None:
        st.info("That link's lesson is not here. A lesson from a file stays in the tab in which it was opened.")
    page_frame.draw_cards([_lesson_card(number, key, lessons[key], unit) for number, key in enumerate(lessons, 1)])
    _draw_upload_section(kind)


def _lesson_card(number: int, key: str, open_lesson: OpenLesson, unit: str) -> tuple[str, str, str, dict[str, str]]:
    lesson, reached = open_lesson.lesson, reader_state().progress_in(open_lesson).step_index + 1
    resumes = 1 < reached < len(lesson.steps)
    label = f"Go on from {unit} {reached}" if resumes else counted(len(lesson.steps), unit)
    return f"{number}. {lesson.title}", lesson.about, label, {"lesson": key, "step": str(reached if resumes else 1)}


def _draw_upload_section(kind: str) -> None:
    work = workspace()

    def load_file(name: str, content: bytes) -> None:
        try:
            open_lesson = OpenLesson.of_file(content)
            open_lesson.dry_run(open_lesson.own_table(work.uploads()))
        except InputError as error:
            work.notify(f"{name} could not be opened. {error}")
        else:
            reader_state().keep_file(kind, open_lesson)
            work.notice = None
            page_frame.set_url(lesson=OWN, step=1)

    st.html(tag("h2.question", "Write your own"))
    draw_notices(work)
    words, lesson, data = st.columns(3, gap="medium")
    with words:
        about = "A lesson is a plain text file, and needs no Python. Start from this one, which explains itself."
        st.html(tag("p.quiet", about))
        template, icon = (LESSON_FOLDER / "template.md").read_bytes(), ":material/download:"
        st.download_button("Template", template, "lesson.md", "text/markdown", icon=icon, on_click="ignore")
    with lesson:
        file_box("Open a lesson", "lesson-file", ["md", "txt"], load_file, megabytes=1)
    with data:
        data_uploader(work, "Its data, if it says data = own")
