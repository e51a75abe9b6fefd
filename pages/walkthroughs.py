"""The Walkthroughs page, which gives lectures one step at a time."""

from glmcore.ui.app import shell

# isort: split
from functools import partial

from glmcore.ui.app.page import Page
from glmcore.ui.teaching import library

ABOUT = "Lectures, one idea at a time. Every number comes from a live fit, and every step can go on a projector."
draw = partial(library.draw, "walkthroughs", "step", ABOUT)
PAGE = Page(title="Walkthroughs", icon="school", group="Learn", order=80, draw=draw)

if __name__ == "__main__":
    shell.run()
