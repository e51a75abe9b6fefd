"""Open a table, look it over, and prepare it."""

from glmcore.ui.app import shell
from glmcore.ui.app.page import Page
from glmcore.ui.data.screen import draw

PAGE = Page(title="Data", icon="table", group="", order=1, draw=draw)

if __name__ == "__main__":
    shell.run()
