"""What a server that strangers share must hold to."""

import asyncio
import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from driving import ROOT, STREAMLIT, app, serve, slow, text_of, upload, work_of
from starlette.formparsers import MultiPartParser
from starlette.requests import Request
from streamlit.runtime import memory_media_file_storage
from streamlit.runtime.media_file_storage import MediaFileKind
from streamlit.runtime.memory_media_file_storage import MemoryMediaFileStorage

import glmcore.ui.app.shell  # noqa: F401  (importing it is what changes the server's defaults)
from glmcore.errors import InputError
from glmcore.limits import HOSTED
from glmcore.reading import read_bytes
from glmcore.saving.analyses import SavedAnalysis, save_analysis
from glmcore.support.cores import usable_cores
from glmcore.ui.data import files
from glmcore.ui.server import internals
from glmcore.ui.session import store
from glmcore.ui.session.table_cache import example_source

FILES = Path(__file__).parent / "files"


@pytest.fixture(autouse=True)
def hosted(monkeypatch):
    monkeypatch.delenv("GLM_EXPLORER_LOCAL", raising=False)


def test_a_large_upload_is_never_spooled_to_disk(monkeypatch):
    content = b"1,2\n" * 2_000_000
    body = b'--b\r\nContent-Disposition: form-data; name="f"; filename="f.csv"\r\n\r\n%b\r\n--b--\r\n' % content

    async def receive():
        return {"type": "http.request", "body": body}

    async def send():
        scope = {"type": "http", "headers": [(b"content-type", b"multipart/form-data; boundary=b")]}
        async with Request(scope, receive).form() as form:
            return await form["f"].read()

    monkeypatch.setattr(tempfile, "TemporaryFile", lambda *_, **__: pytest.fail("A temporary file was made."))
    with ThreadPoolExecutor() as pool:  # Playwright may hold this thread's event loop
        assert pool.submit(asyncio.run, send()).result() == content


def test_downloads_that_differ_in_one_byte_are_kept_apart():
    storage, mine = MemoryMediaFileStorage("/media"), bytes(3_000_000)
    yours = mine[:500_000] + b"1" + mine[500_001:]
    names = [storage.load_and_get_id(data, "text/csv", MediaFileKind.DOWNLOADABLE, "a.csv") for data in (mine, yours)]
    assert [storage.get_file(name).content == data for name, data in zip(names, (mine, yours), strict=True)] == [
        True
    ] * 2


def test_no_path_is_opened(monkeypatch):
    path = ROOT / "data" / "sprays.csv"
    monkeypatch.setenv("GLM_EXPLORER_OPEN", json.dumps({"file": str(path), "formula": None}))
    assert "Open your data" in text_of(app("data"))
    for name in (str(path), "../data/sprays"):
        test = app("data", data=name)
        assert "no example called" in test.warning[0].value
        assert "Open your data" in text_of(test)


def test_a_saved_file_cannot_pass_its_own_data_off_as_an_example():
    table = example_source("sprays").original
    sources = [
        files.load("a.glmx", save_analysis(SavedAnalysis("t", "sprays"), t)).source for t in (table, table.iloc[1:])
    ]
    assert [source.example_name for source in sources] == ["sprays", None]


@pytest.mark.parametrize(
    "undone",
    [(MultiPartParser, "spool_max_size", 1 << 20), (memory_media_file_storage, "_calculate_file_id", lambda *_: "a")],
)
def test_uploads_are_refused_where_a_change_for_privacy_has_no_effect(monkeypatch, request, undone):
    assert internals.visitors_are_protected()
    monkeypatch.setattr(*undone)
    internals.visitors_are_protected.cache_clear()
    request.addfinalizer(internals.visitors_are_protected.cache_clear)
    test = app("poisson")
    assert "opens no files" in test.error[0].value and not test.file_uploader and "Coefficients" in text_of(test)
    assert "opens no files" in files.load("a.csv", b"x,y\n1,2\n").error


def test_idle_work_lasts_for_the_stated_time_and_locally_for_good(monkeypatch):
    monkeypatch.setattr(store, "_KEPT", {})
    monkeypatch.setattr(internals, "is_connected", lambda session: session == "here")
    work = work_of(upload(app("data"), "a.csv", b"x,y\n1,2\n3,5\n"))
    for session, hours in (("here", 9), ("dozing", store.HOSTED_HOURS - 0.1), ("gone", store.HOSTED_HOURS + 0.1)):
        store.keep(session, work, session)
        store._KEPT[session].seen -= 3600 * hours
    for local, left in (("1", ["here", "dozing", "gone"]), ("", ["here", "dozing"])):
        monkeypatch.setenv("GLM_EXPLORER_LOCAL", local)
        store.sweep()
        assert list(store._KEPT) == left
    assert (store.claim_workspace("gone", "new"), store.claim_workspace("dozing", "new")) == (None, ("dozing", work))


SMALL_SERVER = """
import sys
from glmcore.ui.data import files
from glmcore.ui.server.launch import serve

files.bytes_for_tables = lambda budget: 2000
serve(["run", "app.py", "--server.headless=true", "--server.address=127.0.0.1", *sys.argv[1:]])
"""


@slow
def test_on_a_full_server_idle_work_makes_room_and_then_a_visitors_own(visit):
    def opens(visitor, name, words):
        visitor.upload(f"{name}.csv", f"{name},{name}2\n".encode() + b"1,2\n3,5\n4,3\n" * 10)
        visitor.shows(words)

    with serve([sys.executable, "-c", SMALL_SERVER]) as address:
        away, staying, late = (visit(page, address) for page in ("linear", "linear", "data"))
        opens(away, "first", "Range of first")
        opens(staying, "second", "Range of second")
        opens(late, "third", "no room")
        away.page.goto("about:blank")
        opens(late, "third", "third.csv · 30 rows")
        away.page.goto(f"{address}/data")
        away.shows("Your earlier work in this tab is gone")
        staying.page.reload()
        staying.shows("Range of second")
        late.page.goto("about:blank")
        opens(staying, "fourth", "Range of fourth")
        opens(staying, "fifth", "your other tables")
        staying.shows("Range of fifth")
        for visitor in (away, staying):
            visitor.page.close()


def test_small_xls_and_r_files_that_hold_a_lot_are_refused(monkeypatch):
    assert read_bytes((FILES / "long_texts.xls").read_bytes(), "a.xls").table.shape == (20, 2)
    monkeypatch.setattr("rdata.parser.parse_data", None)
    for name, limits, cause in [
        ("far_corner.xls", HOSTED, "the limit"),
        # Ten cells of 9,000 characters, and ten of 5,000.
        ("long_texts.xls", replace(HOSTED, unpacked_bytes=100_000), "unpacks to more"),
        ("sequence.rds", replace(HOSTED, cells=99), "more than 99 cells"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_bytes((FILES / name).read_bytes(), name, limits=limits)


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "7800 100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ({}, 64),
    ],
)
def test_cores_follow_a_containers_quota(tmp_path, monkeypatch, files, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(64)), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == cores


def test_no_traceback_shows_under_community_clouds_setting(browser, tmp_path):
    (script := tmp_path / "broken.py").write_text("import glmcore.ui\nraise KeyError('a visitor\\'s cell')\n")
    command = [str(script) if word == "app.py" else word for word in STREAMLIT]
    with serve([*command, "--client.showErrorDetails=false"]) as address, browser.new_page() as page:
        page.goto(address)
        shown = page.get_by_test_id("stException").inner_text()
    assert "encountered an error" in shown
    assert not any(word in shown for word in ("Traceback", "broken.py", "KeyError", "visitor"))
