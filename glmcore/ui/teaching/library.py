"""The Walkthroughs and Quizzes pages: a shelf of lessons, and a way to open one's own."""

import streamlit as st

from glmcore.errors import InputError, counted
from glmcore.lessons.glossary import FOLDER
from glmcore.lessons.parser import read_lesson
from glmcore.ui.components.escaping import tag
from glmcore.ui.controls.files import file_box, uploader
from glmcore.ui.controls.history import notices
from glmcore.ui.session.workspace import workspace
from glmcore.ui.teaching import page_frame
from glmcore.ui.teaching.open_lesson import OpenLesson, shipped_decks
from glmcore.ui.teaching.player import play
from glmcore.ui.teaching.reader_progress import forget, sitting_of

OWN = "own"


def draw(kind: str, unit: str, about: str) -> None:
    own = st.session_state.get(f"own-{kind}")
    decks = shipped_decks(kind) | ({OWN: own} if own else {})
    name = st.query_params.get("lesson")
    if name in decks:
        play(decks[name], kind.capitalize(), shareable=name != OWN)
        return
    page_frame.heading(kind.capitalize(), about)
    if name is not None:
        st.info("That link's lesson is not here. A lesson from a file has to be opened again in each visit.")
    page_frame.shelf([_card(number, key, deck, unit) for number, (key, deck) in enumerate(decks.items(), 1)])
    _own_file(kind)


def _card(number: int, key: str, deck: OpenLesson, unit: str) -> tuple[str, str, str, dict[str, str]]:
    lesson, reached = deck.lesson, sitting_of(deck).reached + 1
    resumes = 1 < reached < len(lesson.steps)
    label = f"Go on from {unit} {reached}" if resumes else counted(len(lesson.steps), unit)
    return f"{number}. {lesson.title}", lesson.about, label, {"lesson": key, "step": str(reached if resumes else 1)}


def _own_file(kind: str) -> None:
    work = workspace()

    def opened(name: str, content: bytes) -> None:
        try:
            deck = OpenLesson(read_lesson(content))
            deck.rehearse(work.upload)
        except InputError as error:
            work.say(f"{name} could not be opened. {error}")
        else:
            if (earlier := st.session_state.get(f"own-{kind}")) is not None:
                forget(earlier)
            st.session_state[f"own-{kind}"], work.notice = deck, None
            page_frame.go(lesson=OWN, step=1)

    st.html(tag("h2.question", "Write your own"))
    notices(work)
    words, lesson, data = st.columns(3, gap="medium")
    with words:
        st.html(
            tag(
                "p.quiet",
                "A lesson is a plain text file, and needs no Python. Start from this one, which explains itself.",
            )
        )
        st.download_button(
            "Template",
            (FOLDER / "template.md").read_bytes(),
            "lesson.md",
            "text/markdown",
            icon=":material/download:",
            on_click="ignore",
        )
    with lesson:
        file_box("Open a lesson", "lesson-file", ["md", "txt"], opened, megabytes=1)
    with data:
        uploader(work, "Its data, if it says data = own")
