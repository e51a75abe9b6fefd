"""Open a table, look it over, and prepare it."""

from glmcore.ui import shell
from glmcore.ui.data.screen import draw
from glmcore.ui.page import Page

PAGE = Page(title="Data", icon="table", group="", order=1, draw=draw)

if __name__ == "__main__":
    shell.run()
