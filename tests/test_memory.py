"""The memory budget: what it counts, who gives way, and what a refusal leaves."""

import gc
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from driving import ROOT, app, serve, slow, text_of, upload, work_of

import glmcore
import glmcore.ui.app.shell  # which lets files be opened
from glmcore.export.files import table_file
from glmcore.limits import HOSTED, LOCAL, MEMORY_SETTING, hosted_limits
from glmcore.models.model import ModelSpec
from glmcore.preparation.reshaping import Lengthen
from glmcore.preparation.steps import Derive
from glmcore.reading import read_bytes
from glmcore.support import memory
from glmcore.support.memory import MB, Budget, carried, claim, resident_bytes
from glmcore.ui.app import tabs
from glmcore.ui.data import files
from glmcore.ui.server import internals, memory_eviction
from glmcore.ui.session import file_opening, store, table_cache
from glmcore.ui.session.table_cache import Source
from glmcore.ui.session.workspace import Workspace

pytestmark = pytest.mark.skipif(not memory.CAN_MEASURE, reason="The budget is kept on Linux.")


@pytest.fixture(autouse=True)
def hosted(monkeypatch):
    monkeypatch.delenv("GLM_EXPLORER_LOCAL", raising=False)
    monkeypatch.setattr(store, "_KEPT", {})
    monkeypatch.setattr(files, "_HELD", weakref.WeakSet())
    monkeypatch.setattr(internals, "is_connected", lambda session: session.startswith("here"))


def with_room(megabytes, *release):
    """A budget that leaves so much for heavy work, whatever this process holds already."""
    gc.collect()
    memory.trim_heap()
    return Budget(resident_bytes() + memory.UNSEEN + memory.FOR_LIGHT_WORK + megabytes * MB, *release)


def array(megabytes):
    return np.empty(megabytes * MB, np.uint8)


def counts(rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"y": rng.poisson(2, rows), "x": rng.normal(size=rows).round(3), "g": np.arange(rows) % 50})


@pytest.mark.parametrize("make", [np.empty, np.zeros])
def test_arrays_count_before_they_are_written_to(make):
    held = []
    with with_room(100).job(), pytest.raises(MemoryError):
        while len(held) < 10:
            held.append(make(40 * MB, np.uint8))
    assert len(held) == 2
    assert array(200).nbytes  # outside a job nothing is refused


@pytest.mark.parametrize("make", [np.empty, np.zeros])
def test_small_arrays_count_too_and_may_use_what_heavy_work_may_not(make):
    held = []
    with with_room(10).job(), pytest.raises(MemoryError):
        while len(held) < 3000:
            held.append(make(50_000, np.uint8))
            held[-1].fill(1)
    assert 35 * MB < 50_000 * len(held) < 70 * MB


def test_an_array_that_grows_in_place_counts():
    with with_room(100).job():
        growing = array(1)
        growing.resize(60 * MB, refcheck=False)
        with pytest.raises(MemoryError):
            growing.resize(200 * MB, refcheck=False)


@pytest.mark.parametrize("solver", ["qr", "svd", "pinv"])
def test_the_copies_that_lapack_works_on_count(solver):
    tall = np.random.default_rng(0).random((500_000, 10))  # 40 MB
    with with_room(60).job(), pytest.raises(MemoryError):
        getattr(np.linalg, solver)(tall, **{"qr": {"mode": "r"}, "svd": {"compute_uv": False}}.get(solver, {}))


def test_an_array_at_the_recursion_limit_is_an_error_and_no_crash(monkeypatch):
    monkeypatch.setattr(sys, "unraisablehook", id)

    def deeper():
        np.empty(3)
        deeper()

    with with_room(50).job(), pytest.raises((MemoryError, RecursionError)):
        deeper()


def test_no_more_is_let_go_than_is_needed_and_nothing_for_a_hopeless_request():
    def release(shortage):
        while held:
            held.pop()
            yield

    with with_room(150, release).job():
        held = [array(40) for _ in range(3)]
        with pytest.raises(MemoryError):
            array(200)
        assert len(held) == 3
        array(50)
        assert len(held) == 2


def test_two_jobs_that_each_fit_alone_take_turns():
    budget, started = with_room(100), threading.Barrier(2)

    def job(_):
        started.wait()
        with budget.job():
            return sum(len(each) for each in [array(35), threading.Event().wait(0.05) or array(35)])

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(job, range(2))) == [70 * MB] * 2


def test_an_estimate_holds_its_room_against_other_threads_until_the_job_ends():
    budget = with_room(100)
    with ThreadPoolExecutor(1) as pool, budget.job():
        ask = carried(array)
        claim(80 * MB)
        assert isinstance(pool.submit(ask, 50).exception(), MemoryError)
    with budget.job():
        claim(80 * MB)


def accented(rows):
    return pd.DataFrame({"a": "Zoë-" + pd.Series(range(rows)).astype(str), "x": 1}).to_csv(index=False).encode()


@pytest.mark.parametrize(
    "heavy",
    [
        lambda table: glmcore.fit("y ~ poly(x, 50)", table),
        lambda table: glmcore.fit("y ~ x + (x | g)", table, "poisson"),
        lambda table: glmcore.checks(glmcore.fit("y ~ x", table, "zero_inflated_poisson")),
        lambda table: glmcore.fit("y ~ ns(x, df = 20)", table, cluster="g").inference,
        lambda table: table_file(table.iloc[:100_000], "xlsx"),
        lambda table: read_bytes(accented(150_000), "a.csv"),
    ],
)
def test_heavy_work_of_any_kind_is_refused(heavy):
    table = counts(300_000)
    with with_room(30).job(), pytest.raises(MemoryError):
        heavy(table)


def test_a_fit_that_was_let_go_comes_back_the_same():
    result = Source("t", counts(500)).fit(ModelSpec("y ~ x", "poisson"))
    before, checks, model = result.coefficients(0.95), result.findings(), weakref.ref(result.model)
    result.inputs.predictors  # noqa: B018
    result.rest()
    gc.collect()
    assert model() is None
    pd.testing.assert_frame_equal(result.coefficients(0.95), before)
    assert [finding.message for finding in result.findings()] == [finding.message for finding in checks]


def test_no_tab_keeps_a_model_that_was_let_go():
    test = upload(app("poisson"), "a.csv", counts(300))
    views = [(tab, view) for tab, of in tabs.TABS.items() for view in of(work_of(test), work_of(test).shown)]
    for tab, view in views:
        test.session_state["tab"], test.session_state[f"{tab.lower()}-view"] = tab, view
        model = weakref.ref(work_of(test.run()).shown.model)
        work_of(test).shown.rest()
        gc.collect()
        assert model() is None, view


def test_a_computation_takes_the_room_of_others_fits_and_never_of_their_work(monkeypatch):
    works = {name: Workspace() for name in ("here", "away")}
    for name, work in works.items():
        file_opening.open_file(work, "a.csv", counts(200_000).to_csv(index=False).encode())
        store.keep(name, work, name)
    fits = [weakref.ref(work.rows.fit(ModelSpec("y ~ poly(x, 12)")).model) for work in works.values()]
    works["here"].fits["validation"] = array(1)
    with with_room(120, memory_eviction._free_memory).job(), pytest.raises(MemoryError):
        [array(40) for _ in range(9)]
    assert [fit() for fit in fits] == [None, None] and not works["here"].fits
    assert [len(store.claim_workspace(name, name)[1].rows.table) for name in works] == [200_000] * 2


def test_tables_made_from_an_example_are_let_go_and_made_again():
    steps = (Derive("z", "art + 1"), Lengthen((("v", ("art", "z")),), "visit", ("1", "2")))
    work = Workspace()
    store.keep("here", work, "here")
    long = work.table_after(table_cache.example_source("articles"), steps)
    before, table = long.table.copy(), weakref.ref(long.table)
    list(memory_eviction._free_memory(100 * MB))
    gc.collect()
    assert table() is None
    pd.testing.assert_frame_equal(long.table, before)


@pytest.fixture
def small_share(monkeypatch):
    """Room for two of the files that it gives, and for small ones."""
    monkeypatch.setattr(files, "bytes_for_tables", lambda budget: 5 * MB)
    return lambda seed, rows=55_000: counts(rows, seed).add_suffix(str(seed)).to_csv(index=False).encode()


def visitor(session, *contents):
    store.keep(session, work := Workspace(), session)
    for place, content in enumerate(contents):
        file_opening.open_file(work, f"{session}{place}.csv", content)
    return work


def test_a_server_full_of_large_tables_takes_a_small_one_and_names_the_setting(small_share):
    assert visitor("here1", small_share(1)).rows and visitor("here2", small_share(2)).rows
    assert MEMORY_SETTING in visitor("here3", small_share(3)).notice.text
    assert visitor("here4", small_share(4, 20)).rows


def test_idle_work_goes_only_where_that_is_enough(small_share):
    visitor("away", small_share(1))
    visitor("here1", small_share(2))
    assert visitor("here2", small_share(3, 110_000)).rows is None and "away" in store._KEPT
    assert visitor("here3", small_share(4)).rows and "away" not in store._KEPT


def test_one_visitors_many_files_displace_their_own_and_they_are_told(small_share, monkeypatch):
    monkeypatch.setattr(file_opening, "MUCH_TO_SPARE", MB)
    visitor("away", small_share(0, 15_000))
    work = visitor("here", *(small_share(seed, 33_000) for seed in range(1, 9)))
    assert "away" in store._KEPT and work.analysis.name == "here7.csv"
    assert "were let go" in work.loss + (work.notice.text if work.notice else "")


def test_the_bytes_of_refused_files_count(small_share):
    broken = b"a,b\n" + b"1,2\n" * 400_000 + b"1,2,3\n"
    works = [visitor(f"here{place}", broken + bytes([48 + place])) for place in range(4)]
    assert [work.waiting is not None for work in works] == [True, True, False, False]
    assert "3 cells" in works[-1].notice.text


def test_a_departed_visitors_table_is_freed_by_the_clock_alone(small_share):
    table = weakref.ref(visitor("away", small_share(1, 20)).rows)
    store._KEPT["away"].seen -= 3601 * store.HOSTED_HOURS
    store.sweep()
    assert table() is None


@pytest.mark.parametrize(("text", "megabytes"), [("", 650), ("2000", 2000), ("2 GB", 650), ("10", 650), ("²", 650)])
def test_the_setting(monkeypatch, text, megabytes):
    monkeypatch.setenv(MEMORY_SETTING, text)
    assert table_cache.memory_budget.__wrapped__() == megabytes


def test_the_limits_grow_with_the_budget_up_to_the_local_ones():
    assert hosted_limits(650) == hosted_limits(450) == HOSTED
    assert (hosted_limits(950).cells, hosted_limits(950).coefficients) == (2 * HOSTED.cells, HOSTED.coefficients)
    assert hosted_limits(10**8).rows == LOCAL.rows
    with pytest.raises(glmcore.InputError, match=MEMORY_SETTING):
        read_bytes(b"x\n" + b"1\n" * 1_100_000, "a.csv", limits=HOSTED)


def test_a_refused_model_leaves_the_page_and_undo(monkeypatch):
    test = upload(app("poisson"), "a.csv", counts(150_000))
    monkeypatch.setattr(internals, "is_server", lambda: True)
    monkeypatch.setattr(memory_eviction, "budget", lambda budget=with_room(60): budget)  # noqa: B008
    test.text_input(key="formula").set_value("y ~ poly(x, 39)").run()
    assert MEMORY_SETTING in test.error[0].value.replace("\\", "") and not test.exception
    monkeypatch.undo()
    assert "Coefficients" in text_of(test.button(key="undo").click().run())


def test_a_refused_callback_leaves_the_page(monkeypatch):
    test = app("poisson")
    monkeypatch.setattr(file_opening, "_open_analysis", Mock(side_effect=MemoryError))
    test.selectbox(key="data").set_value("sprays").run()
    assert MEMORY_SETTING in test.toast[0].value.replace("\\", "")
    assert "Coefficients" in text_of(test) and work_of(test).analysis.name == "vans"


WALK = """
import random, sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
import numpy as np, pandas as pd
import glmcore
from glmcore.export.files import table_file
from glmcore.models.model import ModelSpec
from glmcore.ui.server import internals, memory_eviction, process_settings
from glmcore.ui.session import file_opening, store
from glmcore.ui.session.workspace import Workspace

SPECS = [
    ModelSpec("y ~ x", "poisson"), ModelSpec("y ~ poly(x, 18)"), ModelSpec("y ~ x", "hurdle_poisson"),
    ModelSpec("y ~ x + (1 | g)"), ModelSpec("y ~ x", cluster="g"), ModelSpec("y ~ poly(x, 50) + ns(x, df = 50)"),
]
process_settings.tune_process(False)
internals.protect_visitors()
rng = np.random.default_rng(0)
table = pd.DataFrame({"y": rng.poisson(2, 300_000), "x": rng.normal(size=300_000), "g": np.arange(300_000) % 3000})
contents = [table.iloc[:rows].to_parquet() for rows in (100_000, 300_000)]

def visit(seed):
    rng, work, outcomes = random.Random(seed), Workspace(), []
    store.keep(str(seed), work, "")
    for step in range(6):
        with suppress(MemoryError, glmcore.InputError), memory_eviction.budget().job():
            outcomes.append("refused")
            if step == 0 or work.rows is None:
                file_opening.open_file(work, "a.parquet", rng.choice(contents))
            elif rng.random() < 0.8:
                work.shown = work.rows.fit(rng.choice(SPECS))
                work.shown.coefficients(0.95)
            else:
                table_file(work.rows.table, "csv")
            outcomes[-1] = "served" if work.rows else "refused"
    return outcomes

with ThreadPoolExecutor(4) as pool:
    outcomes = sum(pool.map(visit, range(4)), [])
peak = open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]
print(int(peak) * 1024 // 10**6, outcomes.count("served"), outcomes.count("refused"))
"""


def test_a_seeded_walk_by_four_visitors_at_once_stays_under_the_budget(monkeypatch):
    monkeypatch.setenv(MEMORY_SETTING, "450")
    done = subprocess.run([sys.executable, "-c", WALK], cwd=ROOT, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    peak, served, refused = map(int, done.stdout.split())
    assert peak < 450 and served >= 12 and refused >= 1, done.stdout


NO_ROOM = """
import sys
from glmcore.export import pictures
from glmcore.ui.server import middleware
from glmcore.ui.server.launch import serve

pictures.WORKER_BYTES, middleware._has_room = 10**10, lambda size: False
serve(["run", "app.py", "--server.headless=true", "--server.address=127.0.0.1", *sys.argv[1:]])
"""


@slow
def test_a_refused_upload_or_download_says_why(visit):
    with serve([sys.executable, "-c", NO_ROOM]) as address:
        guest = visit("poisson", address)
        guest.page.get_by_role("tab", name="Paper").click()
        guest.press("HTML report")
        guest.shows(MEMORY_SETTING)
        guest.upload("large.csv", b"x,y\n" + b"1,2\n" * 900_000)
        guest.shows("large.csv was not opened. This needs more memory")
        guest.shows("Coefficients")
        guest.page.close()


SLOW_READER = """
import sys, time
from glmcore.ui.data import files
from glmcore.ui.server.launch import serve

read = files._load
files._load = lambda *given: time.sleep(2) or read(*given)
serve(["run", "app.py", "--server.headless=true", "--server.address=127.0.0.1", *sys.argv[1:]])
"""


@slow
def test_a_click_while_a_file_is_read_does_not_lose_the_file(visit):
    with serve([sys.executable, "-c", SLOW_READER]) as address:
        guest = visit("poisson", address)
        guest.upload("slow.csv", counts(60).rename(columns={"x": "dose"}).to_csv(index=False).encode())
        guest.page.locator("[data-test-script-state=running]").wait_for(state="attached")
        guest.page.wait_for_timeout(500)
        guest.page.locator(".st-key-fold-view summary").click()
        guest.shows("Range of dose")
        guest.page.close()
