"""The Glossary page, which defines every term in one sentence."""

from glmcore.ui.app import shell
from glmcore.ui.app.page import Page
from glmcore.ui.teaching import glossary

PAGE = Page(title="Glossary", icon="menu_book", group="Learn", order=83, draw=glossary.draw)

if __name__ == "__main__":
    shell.run()
