"""The Data page, where a table is opened, looked over and prepared."""

from glmcore.ui.app import shell
from glmcore.ui.app.page import Page
from glmcore.ui.data.screen import draw

PAGE = Page(title="Data", icon="table", group="", order=1, draw=draw)

if __name__ == "__main__":
    shell.run()
