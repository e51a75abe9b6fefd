"""Several models at once."""

from glmcore.ui import shell
from glmcore.ui.compare.screen import draw
from glmcore.ui.page import Page

PAGE = Page(title="Compare", icon="compare_arrows", group="", order=2, draw=draw)

if __name__ == "__main__":
    shell.run()
