"""Fixtures for the tests that drive the app: a server on loopback, and the system's Chromium."""

import gc
import os
import shutil

import pytest
from driving import Visitor, serve

os.environ["GLM_EXPLORER_DEBUG"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the workers, R and the servers, which already fill the cores


def pytest_collection_finish():
    # Otherwise each full collection walks every library and every test, and they add up to a tenth of the run.
    gc.freeze()
    gc.set_threshold(10_000)


@pytest.fixture(scope="session")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no Chromium on PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])
        yield launched
        launched.close()


@pytest.fixture(scope="session")
def server(browser):
    with serve() as address:
        yield address


@pytest.fixture
def visit(browser, server):
    """Opens a path as a new visitor."""
    visitors = []

    def open_path(path="", address=server, **context):
        visitors.append(Visitor(browser, f"{address}/{path}", **context))
        return visitors[-1]

    yield open_path
    for visitor in visitors:
        visitor.page.context.close()
    assert not {error for visitor in visitors for error in visitor.errors}, "The browser's console shows errors."
