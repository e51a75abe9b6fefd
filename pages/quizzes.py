"""The Quizzes page, with questions and worked exercises for each lecture."""

from glmcore.ui.app import shell

# isort: split
from functools import partial

from glmcore.ui.app.page import Page
from glmcore.ui.teaching import library

ABOUT = "Questions and exercises for each lecture. Every answer is worked through, and the sums can be drawn afresh."
draw = partial(library.draw, "quizzes", "question", ABOUT)
PAGE = Page(title="Quizzes", icon="quiz", group="Learn", order=82, draw=draw)

if __name__ == "__main__":
    shell.run()
