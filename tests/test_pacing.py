"""Turns among visitors, and fits that are stopped part way."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from driving import app, text_of
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.runtime.app_session import AppSession
from streamlit.runtime.forward_msg_queue import ForwardMsgQueue

import glmcore
from glmcore.support.interruption import checkpoint, interruptible
from glmcore.support.lazy import cached_property
from glmcore.ui.panels import results
from glmcore.ui.panels.busy import BUSY
from glmcore.ui.server import message_delivery, rerun_scheduler
from glmcore.ui.server.internals import guard_against_quick_input
from glmcore.ui.session import table_cache


def test_quick_reruns_do_not_overlap(monkeypatch):
    monkeypatch.setattr(rerun_scheduler, "PATIENCE", 60)
    turns, inside, seen = rerun_scheduler.RerunQueue(), [], []

    def rerun(visitor):
        with turns.take(), turns.take():
            inside.append(visitor)
            threading.Event().wait(0.002)
            seen.append(len(inside))
            inside.remove(visitor)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(rerun, range(40)))
    assert seen == [1] * 40


def test_a_heavy_rerun_lets_the_next_one_through():
    turns, served = rerun_scheduler.RerunQueue(), threading.Event()

    def light():
        with turns.take():
            served.set()

    with turns.take():
        threading.Thread(target=light).start()
        assert served.wait(30)


def test_one_visitors_lazy_value_does_not_wait_for_anothers():
    both_inside = threading.Barrier(2)

    class Slow:
        @cached_property
        def value(self):
            return both_inside.wait(30)

    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(lambda slow: slow.value, [Slow(), Slow()])) == {0, 1}


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "hurdle_poisson", "ordinal"])
def test_a_fit_can_be_abandoned(family):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=99), "y": rng.poisson(1, 99)})

    def stop():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), interruptible(stop):
        glmcore.fit("y ~ x", data, family)
    assert glmcore.fit("y ~ x", data, family).converged


def test_background_checks_stop_when_another_model_takes_over(monkeypatch):
    started, stopped = threading.Event(), threading.Event()

    def endless(model, brief, study):
        started.set()
        try:
            while not stopped.wait(0.001):
                checkpoint()
        finally:
            stopped.set()

    def stop():
        raise KeyboardInterrupt

    result = table_cache.Source("t", pd.DataFrame({"x": range(9), "y": [1, 3, 2] * 3})).fit(glmcore.ModelSpec("y ~ x"))
    with monkeypatch.context() as patch:
        patch.setattr(table_cache, "findings", endless)
        result.start_checks(glmcore.Study())
        assert started.wait(30)
        with pytest.raises(KeyboardInterrupt), interruptible(stop):  # the page stops waiting
            result.findings()
        result.stop_checks()
        assert stopped.wait(30)
    assert result.findings()


def test_elements_leave_together_and_in_order(monkeypatch):
    monkeypatch.setattr(rerun_scheduler, "PATIENCE", 60)
    batch = rerun_scheduler._MessageBatch((sent := []).append)
    for group in ("ab", "cd"):
        before = list(sent)
        for element in group:
            batch(element)
        assert sent == before
        batch.release()
    assert sent == list("abcd")


def test_a_batch_wakes_the_event_loop_once_even_if_its_rerun_is_stopped():
    wakes, done = [], []
    session = SimpleNamespace(_event_loop=SimpleNamespace(call_soon_threadsafe=wakes.append))
    with pytest.raises(StopAsyncIteration), message_delivery.delivered_together():
        for element in "abc":
            message_delivery._call_soon_or_hold(session, partial(done.append, element))
        raise StopAsyncIteration
    (wake,) = wakes
    wake()
    assert done == list("abc")


def test_no_element_waits_for_slow_work_after_it():
    sent = threading.Semaphore(0)
    batch = rerun_scheduler._MessageBatch(lambda element: sent.release())
    for element in "ab":
        batch(element)
        assert sent.acquire(timeout=30)


def test_slow_intervals_do_not_hold_up_the_table(monkeypatch):
    drawn, draw = [], results.coefficient_panel
    monkeypatch.setattr(results, "if_quick", lambda work: None)
    monkeypatch.setattr(results, "coefficient_panel", lambda *given: drawn.append(given[4]) or draw(*given))
    test = app("logistic", data="endometrial", formula="HG ~ PI + EH", method="firth")
    assert drawn == [True, False] and "penalised profile likelihood" in text_of(test)


def test_a_fragments_rerun_leaves_no_unsent_element_without_its_container():
    guard_against_quick_input()
    session = SimpleNamespace(_browser_queue=ForwardMsgQueue())
    for path, fragment in (([0, 1], "outer"), ([0, 1, 0], "inner")):
        message = ForwardMsg(metadata={"delta_path": path}, delta={"add_block": {}, "fragment_id": fragment})
        session._browser_queue.enqueue(message)
    AppSession._clear_queue(session, ["outer"])
    assert [message.delta.fragment_id for message in session._browser_queue.flush()] == ["outer", "inner"]


def test_only_a_rerun_that_waited_long_with_others_behind_it_is_behind(monkeypatch):
    monkeypatch.setattr(rerun_scheduler, "PATIENCE", 60)
    monkeypatch.setattr(rerun_scheduler, "LONG_WAIT", 0)
    turns, seen = rerun_scheduler.RerunQueue(), []

    def rerun():
        with turns.take():
            seen.append(turns.is_behind)

    waiting = [threading.Thread(target=rerun) for _ in range(3)]
    with turns.take():
        for thread in waiting:
            last = turns._last
            thread.start()
            while turns._last is last:
                threading.Event().wait(0.001)
    for thread in waiting:
        thread.join()
    assert seen == [True, True, False] and not turns.is_behind


def test_a_server_that_is_behind_draws_the_table_and_later_the_rest(monkeypatch):
    test = app("poisson")
    with monkeypatch.context() as patched:
        patched.setattr(rerun_scheduler.RerunQueue, "is_behind", True)
        test.run()
        assert not test.exception and BUSY in text_of(test) and "petrol" in text_of(test) and not test.tabs
    test.run()
    assert not test.exception and BUSY not in text_of(test) and test.tabs
