"""The Compare page, which sets several models side by side."""

from glmcore.ui.app import shell
from glmcore.ui.app.page import Page
from glmcore.ui.compare.screen import draw

PAGE = Page(title="Compare", icon="compare_arrows", group="", order=2, draw=draw)

if __name__ == "__main__":
    shell.run()
