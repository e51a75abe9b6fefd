"""The Labs page, with teaching experiments that sliders drive."""

from glmcore.ui.app import shell
from glmcore.ui.app.page import Page
from glmcore.ui.teaching import labs

PAGE = Page(title="Labs", icon="science", group="Learn", order=81, draw=labs.draw)

if __name__ == "__main__":
    shell.run()
